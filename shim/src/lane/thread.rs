//! Lends each thread a lane, and hands it on when the thread exits.

use std::cell::Cell;
use std::ffi::c_void;
use std::panic::{self, AssertUnwindSafe};
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use memtrace_format::{Nanos, Teardown};

use super::Lane;
use crate::stack::python;
use crate::sync::{PerProcess, RaceCell, lock};
use crate::{clock, host, log};

/// Has no destructor, so that it still works while the program's own are running.
struct Thread {
    lane: Cell<*mut Lane>,
    busy: Cell<bool>,
}

thread_local! {
    static THREAD: Thread =
        const { Thread { lane: Cell::new(ptr::null_mut()), busy: Cell::new(false) } };
}

/// The lanes of threads that have exited.
#[allow(clippy::vec_box, reason = "a thread holds its lane by address")]
static IDLE: PerProcess<Mutex<Vec<Box<Lane>>>> = PerProcess::new();

/// The time for a record.
#[inline]
pub(crate) fn now() -> Nanos {
    // The lane comes first, so that its last holder's records are all older than this time.
    if THREAD.with(|thread| thread.lane.get().is_null()) {
        with_if_open(|_| ());
    }
    clock::elapsed()
}

/// Runs `work` with the thread's lane, opening the log on first use. It keeps `errno`, and stops a
/// panic. `None` if the thread is already inside, or nothing can be recorded.
#[inline]
pub(crate) fn with<R>(work: impl FnOnce(&mut Lane) -> R) -> Option<R> {
    THREAD.with(|thread| {
        if thread.busy.replace(true) {
            return None;
        }
        let work = AssertUnwindSafe(|| {
            if thread.lane.get().is_null() {
                thread.lane.set(borrow()?);
            }
            // SAFETY: only this thread has the lane, and `busy` keeps it to one borrow.
            let lane = unsafe { &mut *thread.lane.get() };
            if lane.log.is_stopped() {
                return None;
            }
            if python::is_finalizing() {
                mark_teardown(lane);
            }
            Some(work(lane))
        });
        let result = host::keeping_errno(|| panic::catch_unwind(work).unwrap_or_else(report_panic));
        thread.busy.set(false);
        result
    })
}

/// As `with`, for calls that do not prove that the process uses a GPU: it never opens the log.
#[inline]
pub(crate) fn with_if_open<R>(work: impl FnOnce(&mut Lane) -> R) -> Option<R> {
    if log::is_open() { with(work) } else { None }
}

#[cold]
fn report_panic<R>(panic: Box<dyn std::any::Any + Send>) -> Option<R> {
    let message = panic.downcast_ref::<String>().map(String::as_str);
    let message = message.or(panic.downcast_ref::<&str>().copied());
    log::stop_for_bug(message.unwrap_or("a panic").into());
    None
}

#[cold]
fn mark_teardown(lane: &mut Lane) {
    static MARKED: PerProcess<AtomicBool> = PerProcess::new();
    if !MARKED.swap(true, Ordering::Relaxed) {
        lane.write(&Teardown { t: clock::elapsed() });
    }
}

#[cold]
fn borrow() -> Option<*mut Lane> {
    // A time that was taken before the log was open may be of any age.
    let since = if log::is_open() { clock::elapsed() } else { 0 };
    let key = *exit_key();
    if !log::open() {
        return None;
    }
    let idle = lock(&IDLE).pop();
    let mut lane = idle.or_else(|| Lane::new(since).map(Box::new))?;
    lane.change_thread();
    let lane = Box::into_raw(lane);
    if let Some(key) = key {
        // A destructor that records after ours has run borrows again, and ours is then run again.
        // SAFETY: the key was created, and is never deleted.
        unsafe { libc::pthread_setspecific(key, lane.cast()) };
    }
    Some(lane)
}

/// `None` if the program has used up every key. Lanes are then not handed on.
fn exit_key() -> &'static Option<libc::pthread_key_t> {
    static KEY: RaceCell<Option<libc::pthread_key_t>> = RaceCell::new();
    KEY.get_or_init(|| {
        // `report_panic` speaks instead, since descriptor 2 may no longer be stderr. The program's
        // own Rust code has another copy of this setting.
        panic::set_hook(Box::new(|_| ()));
        let mut key = 0;
        // SAFETY: `key` is valid for writing, and the shim is never unloaded.
        (unsafe { libc::pthread_key_create(&mut key, Some(give_back)) } == 0).then_some(key)
    })
}

extern "C" fn give_back(_: *mut c_void) {
    THREAD.with(|thread| {
        let lane = thread.lane.replace(ptr::null_mut());
        if !lane.is_null() && !thread.busy.get() {
            // SAFETY: the pointer came from a box, and the thread has let go of it.
            lock(&IDLE).push(unsafe { Box::from_raw(lane) });
        }
    });
}

/// The forking thread's lane writes to the parent's log.
pub(crate) fn forget_after_fork() {
    THREAD.with(|thread| thread.lane.set(ptr::null_mut()));
}
