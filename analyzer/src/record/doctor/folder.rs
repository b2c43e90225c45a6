//! The folder that logs will go to, and its file system.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::diagnosis::Check;

const NAME: &str = "log folder";

/// Holds the test's logs: inside the user's folder if that can be written, else in the system's.
pub(super) struct Scratch {
    held: TempDir,
    wanted: PathBuf,
    refusal: Option<io::Error>,
}

impl Scratch {
    pub fn new(folder: &Path) -> Result<Self> {
        let wanted = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
        let (held, refusal) = match TempDir::with_prefix_in(".memtrace-doctor-", &wanted) {
            Ok(held) => (held, None),
            Err(error) => (TempDir::new().context("cannot make a temporary folder")?, Some(error)),
        };
        Ok(Self { held, wanted, refusal })
    }

    pub fn path(&self) -> &Path {
        self.held.path()
    }

    /// `buffered` is how the shim wrote its log here, if it wrote one.
    pub fn check(&self, buffered: Option<bool>) -> Check {
        let folder = self.wanted.display();
        if let Some(error) = &self.refusal {
            return Check::failed(
                NAME,
                format!(
                    "cannot write in {folder} ({}); set MEMTRACE_OUTPUT to another place",
                    error.kind()
                ),
            );
        }
        let mounts = std::fs::read_to_string("/proc/self/mounts").unwrap_or_default();
        let system = file_system(&mounts, &self.wanted).unwrap_or("an unknown file system");
        let place = format!("{folder} is on {system}");
        match buffered {
            None => Check::ok(NAME, format!("{place}, and can be written")),
            Some(false) => Check::ok(NAME, format!("{place}: a kill loses no event")),
            Some(true) => Check::limited(
                NAME,
                format!("{place}: logs are buffered, so a kill may lose the last events"),
            ),
        }
    }
}

/// The type of the deepest mount that holds the path. A later mount hides an earlier one.
fn file_system<'a>(mounts: &'a str, path: &Path) -> Option<&'a str> {
    let holders = mounts.lines().filter_map(|line| {
        let mut fields = line.split(' ').skip(1);
        let (point, kind) = (fields.next()?.replace("\\040", " "), fields.next()?);
        path.starts_with(&point).then_some((point.len(), kind))
    });
    holders.max_by_key(|(depth, _)| *depth).map(|(_, kind)| kind)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_deepest_and_latest_mount_wins() {
        let mounts = "/dev/sda / ext4 rw 0 0\nauto /my\\040home autofs rw 0 0\n\
                      filer:/x /my\\040home nfs4 rw 0 0\ntmpfs /my\\040home2 tmpfs rw 0 0\n";
        assert_eq!(file_system(mounts, Path::new("/my home/runs")), Some("nfs4"));
        assert_eq!(file_system(mounts, Path::new("/my homework")), Some("ext4"));
    }
}
