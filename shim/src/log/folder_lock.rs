//! Lets one process at a time decide who has the log's name. An exclusive create is the one lock
//! that works between hosts on every shared file system.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// A lock that stays the same for this long was left by a process that died.
const ABANDONED_AFTER: Duration = Duration::from_secs(10);
const LONGEST_NAP: Duration = Duration::from_millis(16);

pub(super) struct FolderLock(PathBuf);

impl FolderLock {
    /// Waits for the lock. Returns `None` instead as soon as `is_needless` says so.
    pub(super) fn take(first: &Path, is_needless: impl Fn() -> bool) -> io::Result<Option<Self>> {
        let mut name = OsString::from(".");
        name.extend([first.file_name().unwrap_or_default(), ".lock".as_ref()]);
        let path = first.with_file_name(name);
        let (mut holder, mut since, mut nap) = (None, Instant::now(), LONGEST_NAP / 32);
        loop {
            match File::create_new(&path) {
                Ok(_) => return Ok(Some(Self(path))),
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
                Err(_) if is_needless() => return Ok(None),
                Err(_) => {}
            }
            // Timed by our own clock, since the file server's may differ.
            let found = fs::symlink_metadata(&path).ok();
            let found = found.map(|lock| (lock.ino(), lock.mtime(), lock.mtime_nsec()));
            if found != holder {
                (holder, since) = (found, Instant::now());
            } else if since.elapsed() > ABANDONED_AFTER {
                fs::remove_file(&path).or_else(|error| match error.kind() {
                    ErrorKind::NotFound => Ok(()),
                    _ => Err(error),
                })?;
            }
            std::thread::sleep(nap);
            nap = LONGEST_NAP.min(2 * nap);
        }
    }
}

impl Drop for FolderLock {
    fn drop(&mut self) {
        // If it stays, the next process takes it for abandoned.
        let _ = fs::remove_file(&self.0);
    }
}
