//! `MEMTRACE_GPU_TIME`: a pair of events around each piece of work, read once the device is past
//! it.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use memtrace_format::{GpuTime, Handle, Nanos, Stream};
use rustc_hash::FxHashMap;

use super::{DeviceContext, capture};
use crate::hooks::abi::*;
use crate::hooks::queries::{Answer, Api, get};
use crate::host::guarded;
use crate::lane::{self, Lane};
use crate::sync::{PerProcess, lock};

/// Beyond this, work goes untimed until the device catches up.
const MOST_PENDING: usize = 8192;
/// Elapsed times are 32-bit milliseconds, good to 0.1 µs over this long.
const LONGEST_SPAN: Nanos = 1_000_000_000;
/// The device's clock may gain on the host's by one part in this many.
const DRIFT: u64 = 10_000;

/// Events belong to a context, so each has its own.
type ByContext = FxHashMap<(Api, DeviceContext), Arc<Timers>>;

static ALL: PerProcess<Mutex<ByContext>> = PerProcess::new();
static LAST_ID: PerProcess<AtomicU32> = PerProcess::new();

/// No driver call is made under `unused` or `pending`, so one that blocks holds up no other thread.
struct Timers {
    api: Api,
    unused: Mutex<Vec<Handle>>,
    pending: Mutex<VecDeque<Pending>>,
    /// Held by the one thread that is collecting.
    anchor: Mutex<Option<Anchor>>,
}

/// Work whose first event has been recorded.
pub(in crate::hooks) struct Timer {
    timers: Arc<Timers>,
    events: [Handle; 2],
    submitted: Nanos,
}

struct Pending {
    id: u32,
    events: [Handle; 2],
    submitted: Nanos,
}

/// An event that has happened, and when on the log's clock.
///
/// Nothing reads the device's clock without waiting. But no work starts before it is submitted, and
/// work on an idle device starts at once, so the latest time that this forces on the anchor is
/// close.
struct Anchor {
    event: Handle,
    t: Nanos,
}

impl Timers {
    fn event(&self) -> Option<Handle> {
        let unused = lock(&self.unused).pop();
        unused.or_else(|| get(|event| self.api.create_event(event, 0)))
    }

    fn elapsed(&self, from: Handle, to: Handle) -> Option<i64> {
        let milliseconds = get(|elapsed| self.api.elapsed(elapsed, from, to))?;
        Some((f64::from(milliseconds) * 1e6).round() as i64)
    }

    /// `hipEventQuery` is avoided: from 6.2 it reads the event's stream, even a destroyed one.
    fn check_finished(&self, &Pending { events: [first, last], .. }: &Pending) -> Answer {
        match self.api {
            Api::Cuda => self.api.query_event(last),
            Api::Hip => self.api.elapsed(&mut 0.0, first, last),
        }
    }

    /// Logs finished work, oldest first, and gives up after `patience` that are not.
    fn collect(&self, lane: &mut Lane, patience: usize) {
        let Ok(mut anchor) = self.anchor.try_lock() else { return };
        let mut unfinished = Vec::new();
        while unfinished.len() < patience
            && let Some(_pass) = capture::pass()
        {
            let Some(work) = lock(&self.pending).pop_front() else { break };
            match self.check_finished(&work) {
                Ok(()) => self.log(work, &mut anchor, lane),
                Err(CUDA_ERROR_NOT_READY) => unfinished.push(work),
                Err(_) => lock(&self.unused).extend(work.events),
            }
        }
        let mut pending = lock(&self.pending);
        unfinished.into_iter().rev().for_each(|work| pending.push_front(work));
    }

    fn log(&self, work: Pending, anchor: &mut Option<Anchor>, lane: &mut Lane) {
        let [first, last] = work.events;
        let (Some(dur), t) = (self.elapsed(first, last), lane::now()) else {
            return lock(&self.unused).extend(work.events);
        };
        let dur = dur.max(0) as Nanos;
        let placed = anchor.as_mut().and_then(|anchor| {
            let since = self.elapsed(anchor.event, first)?;
            anchor.t = anchor.t.max(work.submitted.saturating_add_signed(-since));
            Some((anchor.t.saturating_add_signed(since), since.unsigned_abs()))
        });
        let (start, span) = placed.unwrap_or((work.submitted, Nanos::MAX));
        lane.write(&GpuTime { t, timer: work.id, start: Some(start), dur });
        let retired = if span < LONGEST_SPAN {
            Some(first)
        } else {
            let overshoot = (start + dur).saturating_sub(t).min(span / DRIFT);
            let t = start.saturating_sub(overshoot).max(work.submitted);
            anchor.replace(Anchor { event: first, t }).map(|old| old.event)
        };
        lock(&self.unused).extend(retired.into_iter().chain([last]));
    }
}

impl Timer {
    /// `is_captured` tells whether the stream's work goes into a graph.
    #[cold]
    pub(in crate::hooks) fn start(
        api: Api,
        place: DeviceContext,
        stream: Stream,
        is_captured: impl FnOnce() -> bool,
        lane: &mut Lane,
    ) -> Option<Self> {
        let timers = place.has_context.then(|| timers_of(api, place))?;
        timers.collect(lane, 1);
        let Some(_pass) = capture::pass() else {
            if !is_captured() {
                lane.note(
                    "some device times",
                    "work that ran during a graph capture was not timed",
                );
            }
            return None;
        };
        if lock(&timers.pending).len() >= MOST_PENDING {
            lane.note(
                "some device times",
                "the device was too far behind for all work to be timed",
            );
            return None;
        }
        // Recording there would fail, and replace an error that HIP 7 holds for the program.
        if api.is_elsewhere(stream, place.dev) {
            lane.note("some device times", "work on another device's stream was not timed");
            return None;
        }
        let events = [timers.event()?, timers.event()?];
        let submitted = lane::now();
        if api.record_event(events[0], stream).is_err() {
            lock(&timers.unused).extend(events);
            return None;
        }
        Some(Self { timers, events, submitted })
    }

    /// The number of the `gpu_time` record that will follow, or 0.
    pub(in crate::hooks) fn stop(self, stream: Stream) -> u32 {
        let pass = capture::pass();
        if pass.is_none() || self.timers.api.record_event(self.events[1], stream).is_err() {
            self.discard();
            return 0;
        }
        let Self { timers, events, submitted } = self;
        let id = LAST_ID.fetch_add(1, Relaxed) % u32::MAX + 1;
        lock(&timers.pending).push_back(Pending { id, events, submitted });
        id
    }

    pub(in crate::hooks) fn discard(self) {
        lock(&self.timers.unused).extend(self.events);
    }
}

fn timers_of(api: Api, place: DeviceContext) -> Arc<Timers> {
    static REGISTERED: AtomicBool = AtomicBool::new(false);
    extern "C" fn at_exit() {
        guarded(collect_all);
    }
    // Registered after the library has started, so it runs before the library's own handlers.
    if !REGISTERED.swap(true, Relaxed) {
        // SAFETY: the shim is never unloaded.
        unsafe { libc::atexit(at_exit) };
    }
    let new = || {
        let (unused, pending, anchor) = Default::default();
        Arc::new(Timers { api, unused, pending, anchor })
    };
    Arc::clone(lock(&ALL).entry((api, place)).or_insert_with(new))
}

pub(in crate::hooks) fn collect_after_wait(api: Api, place: DeviceContext, lane: &mut Lane) {
    if let Some(timers) = ALL.if_used().and_then(|all| lock(all).get(&(api, place)).cloned()) {
        timers.collect(lane, 8);
    }
}

/// The last chance before events go. It does not wait for work that is still running.
pub(in crate::hooks) fn collect_all() {
    let Some(all) = ALL.if_used() else { return };
    let all: Vec<_> = lock(all).values().cloned().collect();
    lane::with(|lane| all.iter().for_each(|timers| timers.collect(lane, MOST_PENDING)));
}

/// The context's events have gone with it.
pub(in crate::hooks) fn forget(api: Api, place: DeviceContext) {
    ALL.if_used().map(|all| lock(all).remove(&(api, place)));
}
