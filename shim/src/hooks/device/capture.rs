//! Stream capture, and the gate that keeps the shim's own calls away from it.
//!
//! While a capture is open, an event query or a memory reading from any thread may invalidate it.
//! So those need a `Pass`, and a capture begins only once every pass has been given back.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use memtrace_format::{Capture, Nanos, Stream};

use super::DeviceContext;
use crate::hooks::queries::Api;
use crate::sync::{PerProcess, lock};
use crate::{host, lane};

/// The holder of a pass may be blocked in the driver by work that the waiting thread has yet to
/// submit, and a hang would be worse than a failed capture.
const LONGEST_WAIT: Nanos = 2_000_000_000;

#[derive(Default)]
struct Gate {
    /// Open captures, and calls in progress that begin one or end a context.
    shut_by: AtomicU32,
    passes: AtomicU32,
    captures: Mutex<Vec<Open>>,
}

struct Open {
    api: Api,
    place: Option<DeviceContext>,
    stream: Stream,
    /// Tells one per-thread stream from another.
    thread: u32,
}

static GATE: PerProcess<Gate> = PerProcess::new();

pub(in crate::hooks) struct Pass(&'static Gate);

impl Drop for Pass {
    fn drop(&mut self) {
        self.0.passes.fetch_sub(1, SeqCst);
    }
}

pub(in crate::hooks) fn pass() -> Option<Pass> {
    let pass = Pass(&GATE);
    pass.0.passes.fetch_add(1, SeqCst);
    (pass.0.shut_by.load(SeqCst) == 0).then_some(pass)
}

pub(in crate::hooks) fn shut() {
    GATE.shut_by.fetch_add(1, SeqCst);
    let deadline = lane::now() + LONGEST_WAIT;
    while GATE.passes.load(SeqCst) > 0 && lane::now() < deadline {
        host::pause();
    }
}

pub(in crate::hooks) fn reopen() {
    GATE.shut_by.fetch_sub(1, SeqCst);
}

/// Ends the captures of a context that has gone.
pub(in crate::hooks) fn forget(api: Api, place: DeviceContext, t: Nanos) {
    close(t, |open| open.api == api && open.place == Some(place));
}

fn close(t: Nanos, matches: impl Fn(&Open) -> bool) {
    let closed: Vec<_> = lock(&GATE.captures).extract_if(.., |open| matches(open)).collect();
    for Open { place, stream, .. } in closed {
        let dev = place.map_or(0, |place| place.dev);
        lane::with(|lane| lane.write(&Capture { t, dev, stream, open: false }));
        reopen();
    }
}

fn owner(stream: Stream) -> u32 {
    if stream == Stream::PER_THREAD { host::thread_id() } else { 0 }
}

/// `shut` must have come before the call that began it.
pub(in crate::hooks) fn opened(api: Api, place: Option<DeviceContext>, stream: Stream) {
    lock(&GATE.captures).push(Open { api, place, stream, thread: owner(stream) });
}

pub(in crate::hooks) fn ended(api: Api, stream: Stream, t: Nanos) {
    if is_shut() {
        let key = (api, stream, owner(stream));
        close(t, |open| (open.api, open.stream, open.thread) == key);
    }
}

#[inline]
pub(in crate::hooks) fn is_shut() -> bool {
    GATE.shut_by.load(SeqCst) > 0
}
