//! A thread's way into the log.

use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use memtrace_format::{Line, Nanos, StackId};

use crate::log::{self, Writer};
use crate::stack::Stacks;

/// A chunk of the log, with the tables that say which definitions it has written.
pub(crate) struct Lane {
    log: Writer,
    stacks: Stacks,
    slots: Vec<Box<dyn Any + Send>>,
}

impl Lane {
    pub(crate) fn write(&mut self, record: &impl Line) {
        self.log.write(record);
    }

    /// The calling thread's stack, without the shim's own frames.
    pub(crate) fn stack(&mut self) -> StackId {
        self.stacks.current(&mut self.log)
    }

    pub(crate) fn note(&mut self, what: &str, why: &str) {
        self.log.note(what, why);
    }

    pub(crate) fn fact(&mut self, key: &str, value: &str) {
        self.log.fact(key, value);
    }

    /// Puts every lane's buffered records on disk, for when the program may be about to die.
    pub(crate) fn flush(&mut self) {
        self.log.flush();
    }

    /// Runs `work` with this lane's own `T`, such as a cache of the ids that it has defined.
    pub(crate) fn with_slot<T: Any + Default + Send, R>(
        &mut self,
        work: impl FnOnce(&mut T, &mut Self) -> R,
    ) -> R {
        let found = self.slots.iter().position(|slot| slot.is::<T>());
        let slot = found.and_then(|index| self.slots.swap_remove(index).downcast().ok());
        let mut slot: Box<T> = slot.unwrap_or_default();
        let result = work(&mut slot, self);
        self.slots.push(slot);
        result
    }
}

thread_local! {
    static LANE: Cell<*mut Lane> = const { Cell::new(std::ptr::null_mut()) };
    static BUSY: Cell<bool> = const { Cell::new(false) };
}

/// The time for a record.
pub(crate) fn now() -> Nanos {
    crate::clock::elapsed()
}

/// Runs `work` with the thread's lane, opening the log on first use. It keeps `errno`, and stops a
/// panic. `None` if the thread is already inside, or nothing can be recorded.
pub(crate) fn with<R>(work: impl FnOnce(&mut Lane) -> R) -> Option<R> {
    if BUSY.replace(true) {
        return None;
    }
    // SAFETY: the thread's `errno` is always valid.
    let errno = unsafe { *libc::__errno_location() };
    let result = catch_unwind(AssertUnwindSafe(|| {
        if LANE.get().is_null() {
            let lane = Lane { log: Writer::new()?, stacks: Stacks::default(), slots: Vec::new() };
            LANE.set(Box::into_raw(Box::new(lane)));
        }
        // SAFETY: only this thread has the lane, and `BUSY` keeps it to one borrow.
        Some(work(unsafe { &mut *LANE.get() }))
    }));
    // SAFETY: as above.
    unsafe { *libc::__errno_location() = errno };
    BUSY.set(false);
    result.ok().flatten()
}

/// As `with`, for calls that do not prove that the process uses a GPU: it never opens the log.
pub(crate) fn with_if_open<R>(work: impl FnOnce(&mut Lane) -> R) -> Option<R> {
    if log::is_open() { with(work) } else { None }
}

pub(crate) fn forget_after_fork() {
    LANE.set(std::ptr::null_mut());
}
