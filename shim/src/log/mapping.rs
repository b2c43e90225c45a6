//! A stretch of the log in memory that the kernel shares: what is stored there survives a kill.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::ptr;
use std::sync::atomic::{Ordering, fence};

pub(super) struct Mapping {
    pages: *mut u8,
    /// From the start of the first page to the start of the stretch.
    lead: usize,
    length: usize,
}

// SAFETY: the mapping belongs to the process, and is written only through `&mut self`.
unsafe impl Send for Mapping {}

impl Mapping {
    pub(super) fn new(file: &File, offset: u64, length: usize) -> io::Result<Self> {
        // SAFETY: the call only reads a constant.
        let lead = (offset % unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64) as usize;
        let (start, size) = (offset as libc::off_t - lead as libc::off_t, lead + length);
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: a new mapping, at an address of the kernel's choice.
        let pages = unsafe {
            libc::mmap(ptr::null_mut(), size, access, libc::MAP_SHARED, file.as_raw_fd(), start)
        };
        if pages == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        // One call is cheaper than a fault for each page. Kernels before 5.14 refuse it.
        // SAFETY: the range is the new mapping, and its contents do not change.
        unsafe { libc::madvise(pages, size, libc::MADV_POPULATE_WRITE) };
        Ok(Self { pages: pages.cast(), lead, length })
    }

    /// Stores a line break and then `line`. Its opening brace comes last, so that neither a reader
    /// nor a kill can take half a line for a whole one.
    #[inline]
    pub(super) fn put_line(&mut self, at: usize, line: &[u8]) {
        let [brace, rest @ ..] = line else { return };
        assert!(at + line.len() < self.length);
        // SAFETY: the bytes are within the mapping, as just checked.
        unsafe {
            let start = self.pages.add(self.lead + at);
            start.write_volatile(b'\n');
            fence(Ordering::Release);
            start.add(2).copy_from_nonoverlapping(rest.as_ptr(), rest.len());
            fence(Ordering::Release);
            start.add(1).write_volatile(*brace);
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is the one that `new` mapped, and nothing points into it.
        unsafe { libc::munmap(self.pages.cast(), self.lead + self.length) };
    }
}
