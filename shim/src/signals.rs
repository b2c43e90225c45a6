//! Holds signals back while the shim has a lock, its own or `malloc`'s.
//!
//! A handler could otherwise wait for that lock, or jump away and leave other threads waiting.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ffi::c_int;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ptr;

thread_local! {
    /// How many `Held` the thread has, and its own mask from before the first.
    static HOLDS: Cell<u32> = const { Cell::new(0) };
    static MASK: Cell<MaybeUninit<libc::sigset_t>> = const { Cell::new(MaybeUninit::zeroed()) };
}

/// Signals wait until the thread's last one is dropped. Only its first costs system calls.
pub(crate) struct Held(PhantomData<*const ()>);

impl Held {
    #[inline]
    pub(crate) fn new() -> Self {
        if HOLDS.get() == 0 {
            block();
        }
        HOLDS.set(HOLDS.get() + 1);
        Self(PhantomData)
    }
}

impl Drop for Held {
    #[inline]
    fn drop(&mut self) {
        HOLDS.set(HOLDS.get() - 1);
        if HOLDS.get() == 0 {
            // SAFETY: `block` has stored the mask.
            unsafe {
                libc::pthread_sigmask(libc::SIG_SETMASK, MASK.get().as_ptr(), ptr::null_mut())
            };
        }
    }
}

fn block() {
    use libc::{SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
    let (mut before, mut blocked) = (set_of(&[]), set_of(&[]));
    // SAFETY: both sets are initialised. A fault that is blocked would kill the process.
    unsafe {
        libc::sigfillset(&mut blocked);
        for fault in [SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP] {
            libc::sigdelset(&mut blocked, fault);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut before);
    }
    MASK.set(MaybeUninit::new(before));
}

#[inline]
pub(crate) fn without_signals<R>(work: impl FnOnce() -> R) -> R {
    let _held = Held::new();
    work()
}

pub(crate) fn set_of(signals: &[c_int]) -> libc::sigset_t {
    let mut set = MaybeUninit::zeroed();
    // SAFETY: all zeros is the empty set.
    unsafe {
        for &signal in signals {
            libc::sigaddset(set.as_mut_ptr(), signal);
        }
        set.assume_init()
    }
}

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

// SAFETY: each function is the system allocator's, with its caller's own arguments.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        without_signals(|| unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        without_signals(|| unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        without_signals(|| unsafe { System.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        without_signals(|| unsafe { System.dealloc(block, layout) });
    }
}
