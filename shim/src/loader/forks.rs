//! Keeps `fork` apart from the shim's use of libgcc's unwinder. That has a lock which a child
//! inherits as it is, so a fork at the wrong moment would hang the child's next exception.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};

use memtrace_format::Nanos;

use crate::{clock, host};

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

thread_local! {
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

impl Gate {
    fn is_shut(&self) -> bool {
        self.forking.load(SeqCst) > 0 && clock::elapsed() < self.deadline.load(SeqCst)
    }
}

/// Runs `work`, which calls libgcc's unwinder, at a time when no thread forks.
pub(crate) fn in_system_unwinder<R>(work: impl FnOnce() -> R) -> R {
    GATE.inside.fetch_add(1, SeqCst);
    while GATE.is_shut() {
        GATE.inside.fetch_sub(1, SeqCst);
        host::pause();
        GATE.inside.fetch_add(1, SeqCst);
    }
    let was_inside = IS_INSIDE.replace(true);
    let result = work();
    IS_INSIDE.set(was_inside);
    GATE.inside.fetch_sub(1, SeqCst);
    result
}

pub(crate) fn is_in_system_unwinder() -> bool {
    // The count comes first: a thread-local may allocate, and the caller may be an allocator.
    GATE.inside.load(SeqCst) > 0 && IS_INSIDE.get()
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
