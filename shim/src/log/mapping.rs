//! A stretch of a file in memory that the kernel shares: what is stored there survives a kill.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::ptr;

pub(super) struct Mapping {
    start: *mut u8,
    length: usize,
}

impl Mapping {
    /// `offset` is a multiple of the page size.
    pub(super) fn new(file: &File, offset: u64, length: usize) -> io::Result<Self> {
        let (access, fd) = (libc::PROT_READ | libc::PROT_WRITE, file.as_raw_fd());
        // SAFETY: a new mapping, at an address of the kernel's choice.
        match unsafe {
            libc::mmap(ptr::null_mut(), length, access, libc::MAP_SHARED, fd, offset as _)
        } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            start => Ok(Self { start: start.cast(), length }),
        }
    }

    pub(super) fn bytes(&self) -> *mut [u8] {
        ptr::slice_from_raw_parts_mut(self.start, self.length)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is the one that `new` mapped, and nothing points into it.
        unsafe { libc::munmap(self.start.cast(), self.length) };
    }
}
