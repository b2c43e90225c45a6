//! The only memory that the unwinder reads while it walks.

use std::mem::MaybeUninit;

use crate::signals::Held;

use crate::host::is_readable;

const WORD: usize = size_of::<usize>();

/// A stretch of the calling thread's stack.
pub(super) struct ThreadStack {
    low: usize,
    /// How many addresses from `low` on start a word that lies within the stretch.
    starts: usize,
}

impl ThreadStack {
    /// The whole stack, which is empty if the C library cannot tell where it is.
    #[cold]
    pub(super) fn current() -> Self {
        let mut attributes = MaybeUninit::uninit();
        let (mut low, mut size) = (std::ptr::null_mut(), 0);
        // The C library takes a lock and allocates here.
        let _signals = Held::new();
        // SAFETY: the attributes are read and destroyed only after they were filled in.
        unsafe {
            if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
                libc::pthread_attr_getstack(attributes.as_ptr(), &mut low, &mut size);
                libc::pthread_attr_destroy(attributes.as_mut_ptr());
            }
        }
        Self { low: low as usize, starts: size.saturating_sub(WORD - 1) }
    }

    /// The part that is in use, and so mapped. `None` on a coroutine's or a signal handler's stack.
    #[inline(always)]
    pub(super) fn above(&self, sp: usize) -> Option<Self> {
        Some(Self { low: sp, starts: self.starts.checked_sub(sp.checked_sub(self.low)?)? })
    }

    pub(super) fn low(&self) -> usize {
        self.low
    }

    pub(super) fn length(&self) -> usize {
        self.starts
    }

    #[inline(always)]
    pub(super) fn read(&self, address: usize) -> Option<usize> {
        // SAFETY: the word lies between this thread's stack pointer and the top of its stack.
        (address.wrapping_sub(self.low) < self.starts)
            .then(|| unsafe { (address as *const usize).read_unaligned() })
    }
}

/// A stack whose bounds are not known, such as a coroutine's. The kernel is asked about each page.
#[derive(Default)]
pub(super) struct OtherStack {
    readable_page: Option<usize>,
}

impl OtherStack {
    pub(super) fn read(&mut self, address: usize) -> Option<usize> {
        const SMALLEST_PAGE: usize = 4096;
        let page =
            (address != 0 && address.is_multiple_of(WORD)).then_some(address / SMALLEST_PAGE)?;
        if self.readable_page != Some(page) {
            self.readable_page = Some(is_readable(address).then_some(page)?);
        }
        // SAFETY: the word is aligned, and its page is readable.
        Some(unsafe { (address as *const usize).read_volatile() })
    }
}
