//! The hidden file in which the lanes keep their buffers. `memtrace_format::tail` describes it.

use std::ffi::CString;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

use memtrace_format::tail::SLOT;

use super::file::LogFile;
use super::mapping::Mapping;

pub(super) struct Tail {
    file: LogFile,
    /// Made in advance, since a signal handler may be the one to remove the file.
    path: CString,
    end: AtomicU64,
}

impl Tail {
    pub(super) fn create(path: PathBuf, log_mode: u32) -> io::Result<Self> {
        // Read-only, so that a script which truncates every file in the folder is refused.
        let file = File::options()
            .read(true)
            .write(true)
            .create_new(true)
            .mode(log_mode & 0o444)
            .open(&path)?;
        let c_path = CString::new(path.as_os_str().as_bytes())?;
        Ok(Self { file: LogFile::new(file, path)?, path: c_path, end: 0.into() })
    }

    /// `None` if the disk, or the process's address space, has no room.
    pub(super) fn new_slot(&self) -> Option<Mapping> {
        let offset = self.end.fetch_add(SLOT as u64, Ordering::Relaxed);
        // Writing every byte now is what takes the room on the disk.
        self.file.write([(offset, &vec![0; SLOT][..])]).ok()?;
        self.file.map(offset, SLOT)
    }

    /// The slots stay mapped, and can still be used. Never allocates.
    pub(super) fn remove(&self) {
        // SAFETY: the path is a C string.
        unsafe { libc::unlink(self.path.as_ptr()) };
    }
}
