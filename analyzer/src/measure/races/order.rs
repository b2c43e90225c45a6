//! Which work is known to come before which: vector clocks over streams, events and the host.
//!
//! Only accesses advance a clock, so only streams that make them take up a place in one.

use memtrace_format::{Handle, Stream};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// Streams with accesses that the host has not waited for. Beyond this, the oldest count as done.
const MAX_SLOTS: usize = 512;

/// A stream, told apart from others that have the same handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Queue {
    Legacy { device: u32 },
    PerThread { device: u32, thread: u32 },
    Created { device: u32, handle: Stream },
}

impl Queue {
    pub fn new(handle: Stream, device: u32, thread: u32) -> Self {
        match handle {
            Stream::LEGACY => Self::Legacy { device },
            Stream::PER_THREAD => Self::PerThread { device, thread },
            _ => Self::Created { device, handle },
        }
    }

    fn device(self) -> u32 {
        let (Self::Legacy { device }
        | Self::PerThread { device, .. }
        | Self::Created { device, .. }) = self;
        device
    }

    /// A created stream is the same whichever device is current when it is named.
    fn key(self) -> Self {
        match self {
            Self::Created { handle, .. } => Self::Created { device: 0, handle },
            other => other,
        }
    }
}

/// One access's place in the order of its stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Epoch {
    slot: usize,
    /// Counts the accesses of all streams, so a slot can pass from one stream to another.
    pub tick: u64,
}

/// For each slot, the last access that is known to come earlier.
#[derive(Clone, Debug, Default)]
pub(super) struct Clock(SmallVec<[u64; 4]>);

impl Clock {
    pub fn covers(&self, epoch: Epoch) -> bool {
        self.0.get(epoch.slot).is_some_and(|tick| *tick >= epoch.tick)
    }

    fn join(&mut self, other: &Self) {
        if self.0.len() < other.0.len() {
            self.0.resize(other.0.len(), 0);
        }
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own = (*own).max(*other));
    }

    fn include(&mut self, epoch: Epoch) {
        if self.0.len() <= epoch.slot {
            self.0.resize(epoch.slot + 1, 0);
        }
        self.0[epoch.slot] = self.0[epoch.slot].max(epoch.tick);
    }
}

#[derive(Default)]
struct StreamState {
    device: u32,
    clock: Clock,
    /// A stream whose creation was not seen is taken to be blocking, which can only hide a race.
    non_blocking: bool,
    last: Option<Epoch>,
}

#[derive(Default)]
struct DeviceState {
    /// The work put on the legacy stream; on it or any blocking stream; and on any stream.
    legacy: Clock,
    blocking: Clock,
    all: Clock,
}

#[derive(Default)]
pub(crate) struct Order {
    /// What some thread has waited for. How threads order each other is unseen, so all share it.
    host: Clock,
    streams: FxHashMap<Queue, StreamState>,
    devices: FxHashMap<u32, DeviceState>,
    events: FxHashMap<Handle, Clock>,
    /// The latest access made through each slot.
    slots: Vec<u64>,
    ticks: u64,
    /// Most launches follow one on the same stream, and order nothing new.
    just_submitted: Option<Queue>,
    /// Streams that were counted as done to stay within `MAX_SLOTS`.
    pub(super) forgotten: u64,
}

impl Order {
    pub fn create(&mut self, queue: Queue, non_blocking: bool) {
        let state = StreamState { device: queue.device(), non_blocking, ..Default::default() };
        self.streams.insert(queue.key(), state);
        self.just_submitted = None;
    }

    /// Its work goes on, and a later wait for the device still covers it.
    pub fn destroy(&mut self, queue: Queue) {
        self.streams.remove(&queue.key());
    }

    /// Work with no known accesses. On or around the legacy stream, it still orders other work.
    #[inline]
    pub fn submit(&mut self, queue: Queue) {
        if self.just_submitted != Some(queue) {
            self.enqueue(queue, |_| {});
            self.just_submitted = Some(queue);
        }
    }

    pub fn record(&mut self, event: Handle, queue: Queue) {
        let clock = self.enqueue(queue, |_| {}).clone();
        self.events.insert(event, clock);
    }

    pub fn forget_event(&mut self, event: Handle) {
        self.events.remove(&event);
    }

    pub fn stream_waits(&mut self, queue: Queue, event: Handle) {
        let recorded = self.events.get(&event).cloned().unwrap_or_default();
        self.enqueue(queue, |stream| stream.clock.join(&recorded));
    }

    pub fn host_waits_for_event(&mut self, event: Handle) {
        if let Some(recorded) = self.events.get(&event) {
            self.host.join(recorded);
        }
    }

    pub fn host_waits_for_stream(&mut self, queue: Queue) {
        let clock = self.enqueue(queue, |_| {}).clone();
        self.host.join(&clock);
    }

    pub fn host_waits_for_device(&mut self, device: u32) {
        if let Some(device) = self.devices.get(&device) {
            self.host.join(&device.all);
        }
    }

    /// Whether two streams ever had accesses in flight at once.
    pub fn had_several_streams(&self) -> bool {
        self.slots.len() > 1
    }

    /// Whether no later access can race with this one.
    pub(super) fn is_done(&self, epoch: Epoch) -> bool {
        self.host.covers(epoch)
    }

    /// Work with accesses: its epoch, and all that comes before it.
    pub(super) fn access(&mut self, queue: Queue) -> (Epoch, &Clock) {
        let last = self.streams.get(&queue.key()).and_then(|stream| stream.last);
        let kept = last.filter(|last| self.slots[last.slot] == last.tick);
        let slot = kept.map_or_else(|| self.free_slot(), |last| last.slot);
        self.ticks += 1;
        self.slots[slot] = self.ticks;
        let epoch = Epoch { slot, tick: self.ticks };
        let clock = self.enqueue(queue, |stream| {
            stream.last = Some(epoch);
            stream.clock.include(epoch);
        });
        (epoch, clock)
    }

    /// A slot is free once the host has waited for all its accesses: they precede every later one.
    fn free_slot(&mut self) -> usize {
        let epochs = || self.slots.iter().enumerate().map(|(slot, &tick)| Epoch { slot, tick });
        if let Some(done) = epochs().find(|epoch| self.host.covers(*epoch)) {
            return done.slot;
        }
        match epochs().min_by_key(|epoch| epoch.tick) {
            Some(oldest) if self.slots.len() >= MAX_SLOTS => {
                self.host.include(oldest);
                self.forgotten += 1;
                oldest.slot
            }
            _ => {
                self.slots.push(0);
                self.slots.len() - 1
            }
        }
    }

    fn enqueue(&mut self, queue: Queue, change: impl FnOnce(&mut StreamState)) -> &Clock {
        self.just_submitted = None;
        let new = || StreamState { device: queue.device(), ..Default::default() };
        let stream = self.streams.entry(queue.key()).or_insert_with(new);
        let device = self.devices.entry(stream.device).or_default();
        let is_legacy = matches!(queue, Queue::Legacy { .. });
        stream.clock.join(&self.host);
        if !stream.non_blocking {
            stream.clock.join(if is_legacy { &device.blocking } else { &device.legacy });
        }
        change(stream);
        if is_legacy {
            device.legacy.join(&stream.clock);
        }
        if !stream.non_blocking {
            device.blocking.join(&stream.clock);
        }
        device.all.join(&stream.clock);
        &stream.clock
    }
}
