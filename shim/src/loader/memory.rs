//! Reads the loader's tables. With no lock held, another thread may unmap one at any moment, by
//! `dlclose` or by a `dlopen` that fails. So the kernel does the reading, and reports a bad address.

use std::mem::MaybeUninit;

use crate::host;

const SMALLEST_PAGE: usize = 4096;
const BATCH: usize = 512;

/// # Safety
/// Any bytes are a valid value.
pub(crate) unsafe trait Plain: Copy {}

macro_rules! plain {
    ($($type:ty),*) => {$(
        // SAFETY: it holds only integers.
        unsafe impl $crate::loader::memory::Plain for $type {}
    )*};
}
pub(super) use plain;

plain!(u8, u16, u32, usize, [u32; 4], [usize; 2], libc::Elf64_Phdr, libc::Elf64_Sym);

/// A way to read memory that another thread may free.
#[derive(Clone, Copy)]
pub(crate) struct Memory {
    /// The thread that the kernel reads for. With none, reads are plain loads.
    thread: Option<u32>,
}

impl Memory {
    /// Safe at any address, for a system call each.
    pub(crate) fn checked() -> Self {
        Self { thread: Some(host::thread_id()) }
    }

    /// # Safety
    /// No object that is looked at through it is unloaded meanwhile.
    pub(crate) const unsafe fn direct() -> Self {
        Self { thread: None }
    }

    pub(super) fn is_checked(self) -> bool {
        self.thread.is_some()
    }

    #[inline]
    pub(crate) fn copy(self, address: usize, into: &mut [u8]) -> Option<()> {
        if address == 0 {
            return None;
        }
        if let Some(thread) = self.thread {
            let last = address.checked_add(into.len() - 1)?;
            // A sandbox or an emulator may lack the call. Asking first is then the best there is.
            let is_readable = |at: usize| host::is_readable(at - at % size_of::<usize>());
            let by_kernel =
                host::keeping_errno(|| match host::read_memory_as(thread, address, into) {
                    Ok(()) => Some(true),
                    Err(error) if error.raw_os_error() == Some(libc::EFAULT) => None,
                    Err(_) => (is_readable(address) && is_readable(last)).then_some(false),
                })?;
            if by_kernel {
                return Some(());
            }
        }
        // SAFETY: the address is from the tables of an object that stays loaded, or is readable.
        unsafe { into.as_mut_ptr().copy_from_nonoverlapping(address as *const u8, into.len()) };
        Some(())
    }

    #[inline]
    pub(crate) fn read<T: Plain>(self, address: usize) -> Option<T> {
        let mut value = MaybeUninit::<T>::zeroed();
        // SAFETY: the bytes are those of `value`, and are initialised.
        let bytes =
            unsafe { std::slice::from_raw_parts_mut(value.as_mut_ptr().cast(), size_of::<T>()) };
        self.copy(address, bytes)?;
        // SAFETY: `T` is plain.
        Some(unsafe { value.assume_init() })
    }

    /// The items of an array, until the caller stops or one cannot be read.
    pub(crate) fn items<T: Plain>(self, mut address: usize) -> impl Iterator<Item = T> {
        let (mut batch, mut held, size) = ([0; BATCH], 0..0, size_of::<T>());
        std::iter::from_fn(move || {
            let at = address;
            address = address.checked_add(size)?;
            if !self.is_checked() {
                return self.read(at);
            }
            if held.len() < size {
                // The next page may be beyond the array, and unmapped.
                held = 0..(SMALLEST_PAGE - at % SMALLEST_PAGE).clamp(size, BATCH);
                self.copy(at, &mut batch[held.clone()])?;
            }
            let bytes = &batch[held.start..][..size];
            held.start += size;
            // SAFETY: `T` is plain, and these are enough bytes.
            Some(unsafe { bytes.as_ptr().cast::<T>().read_unaligned() })
        })
    }

    /// The bytes of a C string.
    pub(crate) fn text(self, address: usize) -> impl Iterator<Item = u8> {
        self.items(address).take_while(|&byte| byte != 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn checked_reading_stops_where_the_mapping_does() {
        let (access, flags) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        const SIZE: usize = 64 << 10;
        // SAFETY: a new mapping, of which the second half is then made unreadable.
        let end = unsafe {
            let start = libc::mmap(std::ptr::null_mut(), 2 * SIZE, access, flags, -1, 0);
            start.write_bytes(7, SIZE);
            assert_eq!(libc::mprotect(start.byte_add(SIZE), SIZE, libc::PROT_NONE), 0);
            start.addr() + SIZE
        };
        let memory = Memory::checked();
        assert_eq!(memory.text(end - 5000).count(), 5000);
        assert_eq!(memory.items::<libc::Elf64_Sym>(end - 24 * 200 - 1).count(), 200);
        assert_eq!(memory.read::<u16>(end - 2), Some(0x707));
        assert_eq!(memory.read::<u16>(end - 1), None);
    }
}
