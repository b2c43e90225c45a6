//! Lends each thread a lane, and hands it on when the thread exits.

use std::cell::Cell;
use std::ffi::c_void;
use std::panic::{self, AssertUnwindSafe};
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use memtrace_format::{Nanos, Teardown};
use once_cell::race::OnceBox;

use super::Lane;
use crate::log::Stamp;
use crate::signals::without_signals;
use crate::stack::python;
use crate::sync::{PerProcess, keep_reachable, lock};
use crate::{clock, host, log};

/// Has no destructor, so that it still works while the program's own are running.
struct Thread {
    lane: Cell<*mut Lane>,
    /// The lane's, which `now` reaches even while the lane is in use.
    stamp: Cell<Option<&'static Stamp>>,
    busy: Cell<bool>,
}

impl Thread {
    fn let_go(&self) -> *mut Lane {
        self.stamp.set(None);
        self.lane.replace(ptr::null_mut())
    }
}

thread_local! {
    static THREAD: Thread =
        const { Thread { lane: Cell::new(ptr::null_mut()), stamp: Cell::new(None), busy: Cell::new(false) } };
}

/// `LocalKey::with` around a whole hook is not inlined, and would add frames to every stack.
#[inline(always)]
fn this_thread<'a>() -> &'a Thread {
    // SAFETY: it lives as long as the thread, and no caller keeps it beyond its own return.
    unsafe { &*THREAD.with(ptr::from_ref) }
}

/// The lanes of threads that have exited.
#[allow(clippy::vec_box, reason = "a thread holds its lane by address")]
static IDLE: PerProcess<Mutex<Vec<Box<Lane>>>> = PerProcess::new();

/// The time for a record.
#[inline]
pub(crate) fn now() -> Nanos {
    // The lane comes first, so that its last holder's records are all older than this time.
    let stamp = this_thread().stamp.get().or_else(borrow_early);
    let t = clock::elapsed();
    if let Some(stamp) = stamp {
        stamp.set(t);
    }
    t
}

/// Says that no record will follow for the times taken so far, which the folding would wait for.
#[inline]
pub(crate) fn done() {
    if let Some(stamp) = this_thread().stamp.get() {
        stamp.clear();
    }
}

#[cold]
fn borrow_early() -> Option<&'static Stamp> {
    with_if_open(|lane| lane.log.stamp())
}

/// Runs `work` with the thread's lane, opening the log on first use. It keeps `errno`, and stops a
/// panic. `None` if the thread is already inside, or nothing can be recorded.
#[inline]
pub(crate) fn with<R>(work: impl FnOnce(&mut Lane) -> R) -> Option<R> {
    let thread = this_thread();
    if thread.busy.replace(true) {
        return interrupted();
    }
    let work = AssertUnwindSafe(|| {
        if thread.lane.get().is_null() {
            without_signals(|| borrow(thread))?;
        }
        // SAFETY: only this thread has the lane, and `busy` keeps it to one borrow.
        let lane = unsafe { &mut *thread.lane.get() };
        if lane.log.is_stopped() {
            return None;
        }
        if python::is_finalizing() {
            mark_teardown(lane);
        }
        let result = work(lane);
        lane.log.finish();
        Some(result)
    });
    let result = host::invisibly(|| panic::catch_unwind(work).unwrap_or_else(report_panic));
    thread.busy.set(false);
    result
}

/// As `with`, for calls that do not prove that the process uses a GPU: it never opens the log.
#[inline]
pub(crate) fn with_if_open<R>(work: impl FnOnce(&mut Lane) -> R) -> Option<R> {
    if log::is_open() { with(work) } else { None }
}

/// The thread is in a signal handler that has interrupted its own recording, or has jumped out of it.
#[cold]
fn interrupted<R>() -> Option<R> {
    let why = format_args!("a signal handler interrupted the recording of a call");
    host::invisibly(|| log::missed_call(why));
    None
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
fn borrow(thread: &Thread) -> Option<()> {
    // A time that was taken before the log was open may be of any age.
    let since = if log::is_open() { clock::elapsed() } else { 0 };
    let key = *exit_key();
    if !log::open() {
        return None;
    }
    let idle = lock(&IDLE).pop();
    // A forked child has no other pointer to its parent's lanes.
    let new = || Lane::new(since).map(Box::new).inspect(|lane| keep_reachable(&**lane));
    let mut lane = idle.or_else(new)?;
    lane.change_thread();
    thread.stamp.set(Some(lane.log.stamp()));
    thread.lane.set(Box::into_raw(lane));
    if let Some(key) = key {
        // A destructor that records after ours has run borrows again, and ours is then run again.
        // SAFETY: the key was created, and is never deleted.
        unsafe { libc::pthread_setspecific(key, thread.lane.get().cast()) };
    }
    Some(())
}

/// `None` if the program has used up every key. Lanes are then not handed on.
fn exit_key() -> &'static Option<libc::pthread_key_t> {
    static KEY: OnceBox<Option<libc::pthread_key_t>> = OnceBox::new();
    KEY.get_or_init(|| {
        // `report_panic` speaks instead, since descriptor 2 may no longer be stderr. The program's
        // own Rust code has another copy of this setting.
        panic::set_hook(Box::new(|_| ()));
        let mut key = 0;
        // SAFETY: `key` is valid for writing, and the shim is never unloaded.
        (unsafe { libc::pthread_key_create(&mut key, Some(give_back)) } == 0).then_some(key).into()
    })
}

extern "C" fn give_back(_: *mut c_void) {
    let thread = this_thread();
    let lane = thread.let_go();
    if !lane.is_null() && !thread.busy.get() {
        // SAFETY: the pointer came from a box, and the thread has let go of it.
        let lane = unsafe { Box::from_raw(lane) };
        lane.log.stamp().clear();
        host::invisibly(|| lock(&IDLE).push(lane));
    }
}

/// The forking thread's lane writes to the parent's log.
pub(crate) fn forget_after_fork() {
    this_thread().let_go();
}
