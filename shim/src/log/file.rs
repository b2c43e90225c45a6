//! The log's file or its tail, through a descriptor that the program may close or reuse at any time.

use std::fs::{self, File};
use std::mem::{ManuallyDrop, MaybeUninit};
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd, RawFd};
use std::os::unix::fs::{DirEntryExt, FileExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicI32, AtomicU64, Ordering};
use std::{io, iter};

use super::failure::Failure;
use super::mapping::Mapping;
use crate::host::{self, FileStatus};

/// Far from the numbers that programs expect from `open` or pick for `dup2`, and under the usual
/// limit of 1024.
const PREFERRED_FD: RawFd = 900;

pub(super) struct LogFile {
    fd: AtomicI32,
    path: PathBuf,
    identity: (u64, u64),
    /// Some file systems give every file no links.
    counts_links: bool,
    /// The file is at least this long, unless someone has truncated it.
    length: AtomicU64,
}

impl LogFile {
    pub(super) fn new(file: File, path: PathBuf) -> io::Result<Self> {
        let status = FileStatus::of(file.as_raw_fd()).ok_or_else(io::Error::last_os_error)?;
        let fd = out_of_the_way(&file)?.into_raw_fd().into();
        Ok(Self {
            fd,
            path,
            identity: status.identity,
            counts_links: status.links > 0,
            length: status.size.into(),
        })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// Runs `work` with the file, once it is known to be still ours and whole.
    fn with<T>(&self, work: impl FnOnce(&File) -> io::Result<T>) -> Result<T, Failure> {
        host::uncancelled(|| {
            let length = self.length.load(Ordering::Acquire);
            let (fd, status) = self.descriptor()?;
            // On a network the quick answer may be out of date.
            if self.harm(status, length).is_some()
                && let Some(harm) = FileStatus::by_fstat(fd).and_then(|now| self.harm(now, length))
            {
                return Err(harm);
            }
            // SAFETY: the descriptor is open, and this handle never closes it.
            Ok(work(&ManuallyDrop::new(unsafe { File::from_raw_fd(fd) }))?)
        })
    }

    fn harm(&self, status: FileStatus, length: u64) -> Option<Failure> {
        let deleted = (self.counts_links && status.links == 0).then_some(Failure::Deleted);
        deleted.or((status.size < length).then_some(Failure::Truncated))
    }

    fn status_if_ours(&self, fd: RawFd) -> Option<FileStatus> {
        FileStatus::of(fd).filter(|status| status.identity == self.identity)
    }

    fn descriptor(&self) -> Result<(RawFd, FileStatus), Failure> {
        loop {
            let fd = self.fd.load(Ordering::Acquire);
            if let Some(status) = self.status_if_ours(fd) {
                return Ok((fd, status));
            }
            let file = self.reopen().ok_or(Failure::Closed)?;
            let new = file.as_raw_fd();
            if self.fd.compare_exchange(fd, new, Ordering::AcqRel, Ordering::Acquire).is_ok() {
                std::mem::forget(file);
            }
        }
    }

    /// Looks through the folder too, since a later run may have renamed the file.
    #[cold]
    fn reopen(&self) -> Option<File> {
        let neighbours = self.path.parent().into_iter().flat_map(fs::read_dir).flatten().flatten();
        let renamed = neighbours.filter(|entry| entry.ino() == self.identity.1);
        iter::once(self.path.clone()).chain(renamed.map(|entry| entry.path())).find_map(|path| {
            let file = File::options().read(true).write(true).open(path).ok()?;
            self.status_if_ours(file.as_raw_fd())?;
            out_of_the_way(&file).ok()
        })
    }

    /// Writes each piece at its offset, in order.
    pub(super) fn write<'a>(
        &self,
        pieces: impl IntoIterator<Item = (u64, &'a [u8])>,
    ) -> Result<(), Failure> {
        self.with(|file| {
            host::without_write_signals(|| {
                pieces.into_iter().try_for_each(|(offset, bytes)| {
                    file.write_all_at(bytes, offset)?;
                    self.length.fetch_max(offset + bytes.len() as u64, Ordering::Release);
                    Ok(())
                })
            })
        })
    }

    pub(super) fn read(&self, offset: u64, bytes: &mut [u8]) -> Result<(), Failure> {
        self.with(|file| file.read_exact_at(bytes, offset))
    }

    /// The range must have been written, so that the disk has room for it.
    pub(super) fn map(&self, offset: u64, length: usize) -> Option<Mapping> {
        self.with(|file| Mapping::new(file, offset, length)).ok()
    }
}

fn out_of_the_way(file: &File) -> io::Result<File> {
    let copy = [PREFERRED_FD, libc::STDERR_FILENO + 1].into_iter().find_map(|lowest| {
        // SAFETY: the descriptor is open.
        let fd = unsafe { libc::fcntl(file.as_raw_fd(), libc::F_DUPFD_CLOEXEC, lowest) };
        // SAFETY: the new descriptor is ours alone.
        (fd >= 0).then(|| unsafe { File::from_raw_fd(fd) })
    });
    copy.ok_or_else(io::Error::last_os_error)
}

/// Whether a page that has been written once can be written again without fail. A failure in a
/// mapping is `SIGBUS`, and network and copy-on-write file systems make no such promise.
pub(super) fn is_safe_to_map(file: &File) -> bool {
    let in_place = [
        libc::EXT4_SUPER_MAGIC,
        libc::XFS_SUPER_MAGIC,
        libc::TMPFS_MAGIC,
        libc::OVERLAYFS_SUPER_MAGIC,
    ];
    let mut system = MaybeUninit::uninit();
    // SAFETY: the descriptor is open, and `system` is read only after the call has filled it in.
    unsafe {
        libc::fstatfs(file.as_raw_fd(), system.as_mut_ptr()) == 0
            && in_place.contains(&system.assume_init().f_type)
            // An overlay may lie on anything.
            && libc::fallocate(file.as_raw_fd(), libc::FALLOC_FL_KEEP_SIZE, 0, 1) == 0
    }
}
