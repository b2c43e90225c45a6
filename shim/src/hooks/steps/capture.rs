//! Stream capture, and the gate that keeps the shim's own calls away from it.
//!
//! While a capture is open, an event query or a memory reading from any thread may invalidate it.
//! So those need a `Pass`, and a capture begins only once every pass has been given back.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use memtrace_format::{Capture, Handle, INVALID_VALUE, Nanos, OUT_OF_MEMORY, Stream};

use super::Site;
use crate::hooks::abi::*;
use crate::hooks::call::Call;
use crate::hooks::queries::{Api, get};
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
    site: Option<Site>,
    stream: Stream,
    /// Tells one per-thread stream from another.
    thread: u32,
}

static GATE: PerProcess<Gate> = PerProcess::new();

pub(super) struct Pass(&'static Gate);

impl Drop for Pass {
    fn drop(&mut self) {
        self.0.passes.fetch_sub(1, SeqCst);
    }
}

pub(super) fn pass() -> Option<Pass> {
    let pass = Pass(&GATE);
    pass.0.passes.fetch_add(1, SeqCst);
    (pass.0.shut_by.load(SeqCst) == 0).then_some(pass)
}

pub(super) fn shut() {
    GATE.shut_by.fetch_add(1, SeqCst);
    let deadline = lane::now() + LONGEST_WAIT;
    while GATE.passes.load(SeqCst) > 0 && lane::now() < deadline {
        host::pause();
    }
}

pub(super) fn reopen() {
    GATE.shut_by.fetch_sub(1, SeqCst);
}

/// Ends the captures of a context that has gone.
pub(super) fn forget(api: Api, site: Site, t: Nanos) {
    close(t, |open| open.api == api && open.site == Some(site));
}

fn close(t: Nanos, matches: impl Fn(&Open) -> bool) {
    let closed: Vec<_> = lock(&GATE.captures).extract_if(.., |open| matches(open)).collect();
    for Open { site, stream, .. } in closed {
        let dev = site.map_or(0, |site| site.dev);
        lane::with(|lane| lane.write(&Capture { t, dev, stream, open: false }));
        reopen();
    }
}

fn owner(stream: Stream) -> u32 {
    if stream == Stream::PER_THREAD { host::thread_id() } else { 0 }
}

impl Call {
    pub(in crate::hooks) fn prepare_capture(&mut self) {
        shut();
    }

    pub(in crate::hooks) fn begin_capture(&mut self, stream: RawStream) {
        if !self.succeeded() {
            return reopen();
        }
        let stream = self.normalise(stream);
        self.close_capture(stream);
        self.record(|call, lane, Site { dev, .. }| {
            lane.write(&Capture { t: call.start, dev, stream, open: true });
        });
        let open = Open { api: self.api, site: self.site, stream, thread: owner(stream) };
        lock(&GATE.captures).push(open);
    }

    pub(in crate::hooks) fn end_capture(&mut self, stream: RawStream) {
        match self.status {
            // The wrong stream or thread. Any other failure still ends the capture.
            Some(
                INVALID_VALUE
                | CUDA_ERROR_STREAM_CAPTURE_UNMATCHED
                | CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD,
            ) => return,
            Some(OUT_OF_MEMORY) => self.out_of_memory(),
            _ => {}
        }
        self.close_capture(self.normalise(stream));
    }

    pub(super) fn close_capture(&mut self, stream: Stream) {
        if GATE.shut_by.load(SeqCst) > 0 {
            let key = (self.api, stream, owner(stream));
            close(self.start, |open| (open.api, open.stream, open.thread) == key);
        }
    }

    /// Whether work on this stream goes into a graph. Any stream may have joined a capture, so the
    /// driver is asked, but only while one is open.
    #[inline]
    pub(super) fn captures(&self, stream: Stream) -> bool {
        stream != Stream::LEGACY
            && GATE.shut_by.load(SeqCst) > 0
            && get(|status| self.api.is_capturing(stream, status)).is_some_and(|status| status != 0)
    }

    pub(super) fn captured_graph(&self, stream: Stream) -> Handle {
        let last = &mut Nodes::default();
        get(|graph| self.api.capture_info(stream, &mut 0, &mut 0, graph, last, &mut 0))
            .unwrap_or_default()
    }
}
