//! How much of each device's memory a process's recorded allocations explain, moment by moment.

use std::collections::BTreeMap;

use memtrace_format::collections::FewMap;
use memtrace_format::{Handle, Memory, Nanos, Reading, Record};

use super::bounds::{Bounds, Course};
use crate::replay::{Block, Event, Observer, Replay, Topics};

const PAGE: u64 = 2 << 20;

/// What the driver adds to a block that gets whole pages. It packs those of up to half a page.
pub(crate) fn page_rounding(size: u64) -> Option<u64> {
    (size > PAGE / 2).then(|| size.wrapping_neg() % PAGE)
}

/// A stream-ordered pool grows by this much at a time.
const POOL_STEP: u64 = 32 << 20;
/// No record says how long a context takes to give its memory back.
const CONTEXT_END: Nanos = 1_000_000_000;
const MAX_READINGS: usize = 1 << 14;

#[derive(Debug, Default)]
pub(crate) struct Footprint {
    /// From the bytes that were asked for, to what the driver may well hold for them.
    pub explained: Course,
    pub readings: Vec<Reading>,
    /// When the process first used the device.
    pub since: Option<Nanos>,
    pub most_contexts: u32,
    contexts: u32,
    asked: u64,
    /// Rounding, and managed memory, which may or may not be on the device.
    perhaps: u64,
    pooled: u64,
    most_pooled: u64,
    /// Each pool's reserve as it was last stated, and their sum.
    pools: BTreeMap<Handle, u64>,
    stated: u64,
    /// Readings closer together than this are dropped.
    reading_gap: Nanos,
}

impl Footprint {
    fn count(&mut self, block: &Block, change: fn(u64, u64) -> u64) {
        let size = block.size;
        match block.kind() {
            Memory::Device | Memory::Array | Memory::Physical => {
                self.asked = change(self.asked, size);
                let rounding = page_rounding(size).unwrap_or(size.wrapping_neg() % 512);
                self.perhaps = change(self.perhaps, rounding);
            }
            Memory::Pooled | Memory::Graph => self.pooled = change(self.pooled, size),
            Memory::Managed => self.perhaps = change(self.perhaps, size),
            Memory::Pinned | Memory::Registered | Memory::Imported => {}
        }
        self.most_pooled = self.most_pooled.max(self.pooled);
    }

    fn changed(&mut self, from: Nanos, until: Nanos) {
        self.since.get_or_insert(from);
        // A pool keeps what was freed, and the log has its reserve only now and then.
        let reserve =
            self.stated.max(self.most_pooled.div_ceil(POOL_STEP).saturating_mul(POOL_STEP));
        let signed = |bytes: u64| i64::try_from(bytes).unwrap_or(i64::MAX);
        let low = signed(self.asked.saturating_add(self.pooled));
        let high = signed(self.asked.saturating_add(self.perhaps).saturating_add(reserve));
        self.explained.change(from, until, Bounds { low, high });
    }

    fn read(&mut self, reading: &Reading) {
        if self
            .readings
            .last()
            .is_none_or(|last| reading.t.saturating_sub(last.t) >= self.reading_gap)
        {
            self.readings.push(reading.clone());
        }
        if self.readings.len() > MAX_READINGS {
            let gap = reading.t.saturating_sub(self.readings[0].t) / (MAX_READINGS as u64 / 2) + 1;
            self.readings.dedup_by_key(|reading| reading.t / gap);
            self.reading_gap = gap;
        }
    }
}

/// By device.
#[derive(Debug, Default)]
pub(crate) struct Footprints(pub FewMap<u32, Footprint>);

impl Observer for Footprints {
    fn topics(&self) -> Topics {
        Topics::DRIVER_BLOCKS | Topics::RECORDS
    }

    fn observe(&mut self, event: &Event, replay: &Replay) {
        let now = replay.now().t;
        match *event {
            Event::Allocated { block, record: Record::Alloc(call) } => {
                let device = self.0.get_or_default(block.dev);
                device.count(block, u64::saturating_add);
                device.changed(now.saturating_sub(call.dur), now);
            }
            Event::Freed { block, record } => {
                let dur = match record {
                    Record::Free(call) => call.dur,
                    Record::Unmap(call) => call.dur,
                    _ => CONTEXT_END,
                };
                let device = self.0.get_or_default(block.dev);
                device.count(block, u64::saturating_sub);
                device.changed(
                    now.saturating_sub(if dur == CONTEXT_END { dur } else { 0 }),
                    now.saturating_add(dur),
                );
            }
            Event::Record(Record::DriverPool(pool)) => {
                let device = self.0.get_or_default(pool.dev);
                device.pools.extend(pool.reserved.map(|reserved| (pool.pool, reserved)));
                device.pools.retain(|_, reserved| *reserved > 0);
                device.stated = device.pools.values().copied().fold(0, u64::saturating_add);
                device.changed(now, now);
            }
            Event::Record(Record::Context(context)) => {
                let device = self.0.get_or_default(context.dev);
                device.since.get_or_insert(now);
                device.contexts =
                    device.contexts.saturating_add_signed(if context.open { 1 } else { -1 });
                device.most_contexts = device.most_contexts.max(device.contexts);
            }
            Event::Record(Record::Reading(reading)) if replay.in_stretch() => {
                self.0.get_or_default(reading.dev).read(reading);
            }
            _ => {}
        }
    }
}
