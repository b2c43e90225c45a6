//! The first pass: what happened to a pool that its blocks' lives do not tell.

use std::collections::BTreeMap;

use memtrace_format::collections::FewMap;
use memtrace_format::{Alloc, DriverPool, Memory, Nanos, OUT_OF_MEMORY, Record, StackId};
use serde::Serialize;

use super::deferrals::Deferrals;
use super::failures::{Failures, Unrecorded};
use super::rules::{DevicePool, RulesOf};
use crate::input::foreign::{AT_OWN_LIMIT, DEVICE_FREE};
use crate::replay::{Account, Block, Event, Flag, Replay, Side, Trace, WorkKind};
use crate::symbols::Marks;

/// A rise through this much of the device is a pressure event.
const PRESSURE_PERCENT: u128 = 85;

#[derive(Default)]
pub(crate) struct PoolEvents {
    pub failures: Failures,
    pub deferrals: Deferrals,
    devices: FewMap<u32, DeviceEvents>,
    /// The record at which each stream capture began.
    pub captures: Vec<u64>,
    /// A snapshot's facts about the failure that follows.
    device_free: Option<u64>,
    at_own_limit: bool,
}

#[derive(Clone, Default)]
pub(crate) struct DeviceEvents {
    /// The device's size. From a snapshot, only as much as the pool could have had.
    pub capacity: Option<u64>,
    /// Bytes that no recorded call explains, by the latest reading.
    pub unrecorded: Option<u64>,
    /// The lowest total of recorded bytes that the driver would not allow.
    pub least_refused: Option<u64>,
    pub refusals: u64,
    pub pressure_rises: u64,
    /// The record of each request for which the pool had to release its cache and try again.
    pub retries: Vec<u64>,
    /// The record of each request that the pool gave up on.
    pub give_ups: Vec<u64>,
    /// Releases of the cache that no refusal caused. After `finish`, those the program asked for.
    pub flushes: Vec<(u64, StackId)>,
    /// The pool released its cache, or gave up, at a limit of its own.
    pub hit_own_limit: bool,
    /// Time in the driver's calls that released segments.
    pub flush_ns: Nanos,
    pub driver_pools: BTreeMap<u64, DriverPoolUse>,
    last_pooled: StackId,
    pooled_bytes: u64,
    is_flushing: bool,
    is_pressed: bool,
}

/// One of the driver's stream-ordered pools.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct DriverPoolUse {
    pub reserved_bytes: Option<u64>,
    pub peak_reserved_bytes: Option<u64>,
    pub peak_used_bytes: Option<u64>,
    pub release_threshold: Option<u64>,
    /// How often it gave memory back and then took more.
    pub refills: u64,
    pub released_bytes: u64,
    /// The last stream-ordered allocation before it grew.
    #[serde(skip)]
    pub stack: StackId,
    #[serde(skip)]
    has_shrunk: bool,
}

impl PoolEvents {
    pub fn of(&self, dev: u32) -> &DeviceEvents {
        static NONE: std::sync::LazyLock<DeviceEvents> = std::sync::LazyLock::new(Default::default);
        self.devices.get(&dev).unwrap_or(&NONE)
    }

    pub fn devices(&self) -> impl Iterator<Item = (u32, &DeviceEvents)> {
        self.devices.iter().map(|(&dev, events)| (dev, events))
    }

    #[inline]
    pub(super) fn observe(&mut self, event: &Event, replay: &Replay) {
        match *event {
            Event::Record(record) => self.record(record, replay),
            _ if !replay.in_stretch() => {}
            // A copy to the host does not show that the program survived a failure: it may be
            // saving a checkpoint before it exits.
            Event::Op(op) => match op.work.kind {
                WorkKind::Copy { to: Side::Pinned | Side::Pageable, .. } => {}
                WorkKind::Launch { .. } | WorkKind::Graph => {
                    self.failures.launched(replay);
                    self.failures.worked(op.work.dev, replay);
                }
                _ => self.failures.worked(op.work.dev, replay),
            },
            Event::ScopeClosed(call) => self.failures.called(call),
            Event::Allocated { block, .. } => self.allocated(block, replay),
            Event::Freed { block, .. } if block.has(Flag::Tensor) => self.deferrals.freed(block),
            Event::Freed { block, record } => self.freed(block, record, replay),
            _ => {}
        }
    }

    fn device(&mut self, dev: u32) -> &mut DeviceEvents {
        self.devices.get_or_default(dev)
    }

    fn allocated(&mut self, block: &Block, replay: &Replay) {
        self.device(block.dev).is_flushing = false;
        if !block.has(Flag::Tensor) {
            self.failures.granted(block.size, replay);
            self.check_pressure(block.dev, replay);
            if block.kind() == Memory::Pooled {
                self.device(block.dev).add_pooled(block);
            }
        } else if self.failures.served(replay) {
            self.device(block.dev).retries.push(replay.now().seq);
        }
        if block.account().is_some_and(|account| account != Account::Pinned) {
            self.failures.worked(block.dev, replay);
        }
    }

    fn freed(&mut self, block: &Block, record: &Record, replay: &Replay) {
        self.check_pressure(block.dev, replay);
        if block.kind() == Memory::Pooled {
            let device = self.device(block.dev);
            device.pooled_bytes = device.pooled_bytes.saturating_sub(block.size);
        }
        let Record::Free(free) = record else { return };
        if block.has(Flag::Segment) && block.address().is_some() && !block.has(Flag::Slept) {
            let is_retrying = self.failures.is_retrying(replay);
            let device = self.device(block.dev);
            device.flush_ns = device.flush_ns.saturating_add(free.dur);
            if !is_retrying && !std::mem::replace(&mut device.is_flushing, true) {
                device.flushes.push((replay.now().seq, block.free_stack()));
            }
        }
    }

    fn check_pressure(&mut self, dev: u32, replay: &Replay) {
        let Some(total) = replay.totals.capacity(dev) else { return };
        let device = self.device(dev);
        let used = recorded_bytes(dev, replay).saturating_add(device.unrecorded.unwrap_or(0));
        let is_pressed = 100 * u128::from(used) > PRESSURE_PERCENT * u128::from(total);
        device.pressure_rises += u64::from(is_pressed && !device.is_pressed);
        device.is_pressed = is_pressed;
    }

    fn record(&mut self, record: &Record, replay: &Replay) {
        match record {
            Record::Capture(capture) if capture.open => self.captures.push(replay.now().seq),
            Record::Fact(fact) if fact.key == DEVICE_FREE => {
                self.device_free = fact.value.parse().ok()
            }
            Record::Fact(fact) if fact.key == AT_OWN_LIMIT => self.at_own_limit = true,
            Record::Reading(reading) => {
                let used = reading.total.saturating_sub(reading.free);
                let unrecorded = used.saturating_sub(recorded_bytes(reading.dev, replay));
                let device = self.device(reading.dev);
                (device.capacity, device.unrecorded) = (Some(reading.total), Some(unrecorded));
                self.failures.read(reading.dev, unrecorded, replay);
            }
            _ if !replay.in_stretch() => {}
            Record::Order(order) => self.deferrals.ordered(order, replay.now().seq),
            Record::Alloc(alloc) if alloc.status == OUT_OF_MEMORY => self.refused(alloc, replay),
            Record::TensorOom(oom) => {
                let device_free = self.device_free.take();
                let at_own_limit = std::mem::take(&mut self.at_own_limit);
                let was_refused = self.failures.is_retrying(replay);
                let device = self.device(oom.dev);
                if let Some(free) = device_free {
                    (device.capacity, device.unrecorded) =
                        (free.checked_add(oom.reserved), Some(0));
                    device.hit_own_limit |= at_own_limit;
                } else {
                    device.hit_own_limit |= !was_refused && !replay.coverage.is_snapshot();
                }
                // A snapshot shows no refusals, but a flush just before a failure was caused by
                // one.
                if std::mem::take(&mut device.is_flushing) && !was_refused {
                    device.flushes.pop();
                }
                device.retries.extend((!replay.is_capturing()).then_some(replay.now().seq));
                device.give_ups.push(replay.now().seq);
                let unrecorded = device.unrecorded_now();
                self.failures.pool_gave_up(oom, unrecorded, replay);
            }
            Record::CallOom(oom) => {
                self.failures.call_failed(oom, self.of(oom.dev).unrecorded_now(), replay)
            }
            Record::DriverPool(pool) => {
                let device = self.device(pool.dev);
                device
                    .driver_pools
                    .entry(pool.pool.0)
                    .or_default()
                    .update(pool, device.last_pooled);
            }
            // A page's `unmap` has no device, and precedes its `free`.
            Record::Unmap(unmap) => {
                let is_expandable = |dev| {
                    replay
                        .accounts()
                        .device(dev)
                        .is_some_and(|it| it.pools.values().any(|pool| pool.expandable))
                };
                if let Some((_, device)) =
                    self.devices.iter_mut().find(|(dev, _)| is_expandable(**dev))
                {
                    device.flush_ns = device.flush_ns.saturating_add(unmap.dur);
                }
            }
            _ => {}
        }
    }

    fn refused(&mut self, alloc: &Alloc, replay: &Replay) {
        if Account::of(alloc.kind, alloc.dev) == Some(Account::Device(alloc.dev)) {
            let wanted = recorded_bytes(alloc.dev, replay).saturating_add(alloc.size);
            let device = self.device(alloc.dev);
            device.refusals += 1;
            device.least_refused =
                Some(device.least_refused.map_or(wanted, |least| least.min(wanted)));
        }
        self.failures.refused(alloc, self.of(alloc.dev).unrecorded_now(), replay);
    }

    pub(super) fn finish(&mut self, trace: &Trace, rules: RulesOf) {
        self.failures.finish(trace, rules);
        self.deferrals.finish();
        for &dev in trace.totals.devices.keys() {
            self.device(dev).capacity = trace.totals.capacity(dev).or(self.of(dev).capacity);
        }
        for (&dev, device) in self.devices.iter_mut() {
            let collects_garbage =
                (rules(trace, DevicePool::main(trace, dev).id).collects_garbage)(trace);
            let is_inside_a_request = |(_, stack): &mut (u64, StackId)| {
                trace.stacks.has_mark(*stack, Marks::POOL_REQUEST)
            };
            let own: Vec<_> = device.flushes.extract_if(.., is_inside_a_request).collect();
            device.hit_own_limit |= !own.is_empty() && !trace.coverage.is_snapshot();
            if !collects_garbage {
                device.retries.extend(own.iter().map(|(seq, _)| seq));
                device.retries.sort_unstable();
            }
        }
    }
}

impl DeviceEvents {
    fn unrecorded_now(&self) -> Unrecorded {
        let reserves = self.driver_pools.values().filter_map(|pool| pool.reserved_bytes);
        let in_driver_pools =
            reserves.fold(0, u64::saturating_add).saturating_sub(self.pooled_bytes);
        Unrecorded { all: self.unrecorded, in_driver_pools }
    }

    /// The log gives a pool's used bytes only when its reserve changes, and not which pool a block
    /// came from. So each pool is credited with all such blocks, as far as it has room.
    fn add_pooled(&mut self, block: &Block) {
        self.last_pooled = block.stack();
        self.pooled_bytes = self.pooled_bytes.saturating_add(block.size);
        for pool in self.driver_pools.values_mut() {
            let used = pool.reserved_bytes.map(|reserved| reserved.min(self.pooled_bytes));
            pool.peak_used_bytes = pool.peak_used_bytes.max(used);
        }
    }
}

impl DriverPoolUse {
    fn update(&mut self, record: &DriverPool, stack: StackId) {
        if record.reserved > self.reserved_bytes {
            self.stack = stack;
        }
        if let (Some(before), Some(now)) = (self.reserved_bytes, record.reserved) {
            self.released_bytes = self.released_bytes.saturating_add(before.saturating_sub(now));
            self.refills += u64::from(self.has_shrunk && now > before);
            self.has_shrunk = now < before || (self.has_shrunk && now == before);
        }
        self.reserved_bytes = record.reserved.or(self.reserved_bytes);
        self.peak_reserved_bytes = self.peak_reserved_bytes.max(record.reserved);
        self.peak_used_bytes = self.peak_used_bytes.max(record.used);
        self.release_threshold = record.release_threshold.map(|it| it.0).or(self.release_threshold);
    }
}

fn recorded_bytes(dev: u32, replay: &Replay) -> u64 {
    replay.accounts().device(dev).map_or(0, |totals| totals.driver.live)
}
