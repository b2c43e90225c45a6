//! Lets one process at a time decide who has the log's name. An exclusive create is the one lock
//! that works between hosts on every shared file system.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

/// A lock that stays the same for this long was left by a process that died.
const ABANDONED_AFTER: Duration = Duration::from_secs(10);
/// A lock this old was abandoned too: no file server's clock is wrong by so much.
const LONG_AGO: Duration = Duration::from_secs(3600);
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const LONGEST_NAP: Duration = Duration::from_millis(16);

pub(super) struct FolderLock(PathBuf);

fn made_at(path: &Path) -> Option<SystemTime> {
    fs::symlink_metadata(path).ok()?.modified().ok()
}

impl FolderLock {
    /// Waits for the lock. Returns `None` instead as soon as `is_needless` says so.
    pub(super) fn take(first: &Path, is_needless: impl Fn() -> bool) -> io::Result<Option<Self>> {
        let mut name = OsString::from(".");
        name.extend([first.file_name().unwrap_or_default(), ".lock".as_ref()]);
        let (path, start) = (first.with_file_name(name), Instant::now());
        let (mut holder, mut since, mut nap) = (None, start, LONGEST_NAP / 32);
        while start.elapsed() < LONGEST_WAIT {
            let lock = Self::try_take(path.clone())?;
            if lock.is_some() || is_needless() {
                return Ok(lock);
            }
            let made = made_at(&path);
            if made != holder {
                (holder, since) = (made, Instant::now());
            }
            let is_old = made.and_then(|at| at.elapsed().ok()).is_some_and(|age| age > LONG_AGO);
            // Only one process may remove it, or a second could remove the next owner's lock.
            if (is_old || since.elapsed() > ABANDONED_AFTER)
                && let Some(_only_remover) = Self::try_take(path.with_extension("unlock"))?
                && made.is_some_and(|made| Some(made) == made_at(&path))
            {
                fs::remove_file(&path)?;
            }
            std::thread::sleep(nap);
            nap = LONGEST_NAP.min(2 * nap);
        }
        Err(io::Error::other(format!("{} stays locked", path.display())))
    }

    fn try_take(path: PathBuf) -> io::Result<Option<Self>> {
        match File::create_new(&path) {
            Ok(_) => Ok(Some(Self(path))),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(None),
            Err(error) => Err(error),
        }
    }
}

impl Drop for FolderLock {
    fn drop(&mut self) {
        // If it stays, the next process takes it for abandoned.
        let _ = fs::remove_file(&self.0);
    }
}
