//! Asking the dynamic loader what is loaded, safely across `fork` and `dlclose`.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};

use libc::dl_phdr_info;
use memtrace_format::Nanos;

use crate::{clock, host};

static UNLOADS: AtomicU64 = AtomicU64::new(0);

/// Changes whenever a library may have been unloaded, so that cached code addresses are stale.
#[inline]
pub(crate) fn unloads() -> u64 {
    UNLOADS.load(SeqCst)
}

pub(crate) fn note_unload() {
    UNLOADS.fetch_add(1, SeqCst);
}

/// Keeps `fork` and our use of the loader apart. The loader's list has a lock that a child inherits
/// as it is, so a fork at the wrong moment would hang the child's next `dlopen`.
struct Gate {
    inside: AtomicU32,
    forking: AtomicU32,
    /// Nobody waits beyond this time: the other side may itself be waiting for a lock of theirs.
    deadline: AtomicU64,
}

const LONGEST_WAIT: Nanos = 500_000_000;

/// Not on the heap: during `fork` the program's allocator may be locked.
static GATE: Gate =
    Gate { inside: AtomicU32::new(0), forking: AtomicU32::new(0), deadline: AtomicU64::new(0) };

impl Gate {
    fn is_shut(&self) -> bool {
        self.forking.load(SeqCst) > 0 && clock::elapsed() < self.deadline.load(SeqCst)
    }
}

/// Runs `work`, which may take the loader's locks, at a time when no thread forks.
pub(crate) fn apart_from_fork<R>(work: impl FnOnce() -> R) -> R {
    GATE.inside.fetch_add(1, SeqCst);
    while GATE.is_shut() {
        GATE.inside.fetch_sub(1, SeqCst);
        host::pause();
        GATE.inside.fetch_add(1, SeqCst);
    }
    let result = work();
    GATE.inside.fetch_sub(1, SeqCst);
    result
}

pub(crate) fn before_fork() {
    GATE.deadline.store(clock::elapsed() + LONGEST_WAIT, SeqCst);
    GATE.forking.fetch_add(1, SeqCst);
    while GATE.inside.load(SeqCst) > 0 && GATE.is_shut() {
        host::pause();
    }
}

pub(crate) fn after_fork_in_parent() {
    GATE.forking.fetch_sub(1, SeqCst);
}

pub(crate) fn after_fork_in_child() {
    GATE.forking.store(0, SeqCst);
    GATE.inside.store(0, SeqCst);
}

/// Calls `visit` with each loaded binary until it returns true.
pub(crate) fn search(mut visit: &mut dyn FnMut(&dl_phdr_info) -> bool) {
    unsafe extern "C" fn call(info: *mut dl_phdr_info, _size: usize, visit: *mut c_void) -> c_int {
        // SAFETY: `visit` is the closure below, and the loader passes a valid `info`.
        unsafe { (*visit.cast::<&mut dyn FnMut(&dl_phdr_info) -> bool>())(&*info).into() }
    }
    // SAFETY: the closure outlives the call.
    apart_from_fork(|| unsafe { libc::dl_iterate_phdr(Some(call), (&raw mut visit).cast()) });
}
