//! The second pass: a pool's hits and misses, and its highest points.

use memtrace_format::collections::FewMap;
use memtrace_format::{Memory, StackId};
use rustc_hash::FxHashMap;

use super::rules::DevicePool;
use crate::replay::{Block, Flag, Point, Trace};
use crate::symbols::SiteId;

/// The run is cut into this many stretches of equal work, and each keeps its highest point.
const WINDOWS: u64 = 12;

#[derive(Default)]
pub(crate) struct PoolStats {
    pools: FewMap<DevicePool, PoolUse>,
    /// The record from which hits and misses count.
    warm_from: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Reading {
    pub at: Point,
    pub allocated: u64,
    pub requested: u64,
    pub reserved: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Requests {
    pub count: u64,
    pub bytes: u64,
    /// The pool took memory from the driver.
    pub misses: u64,
    /// Misses while the pool had at least the request in free bytes.
    pub avoidable_misses: u64,
}

/// The requests of one site that forced a new segment after the first step.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Misses {
    pub count: u64,
    pub avoidable: u64,
    pub segment_bytes: u64,
    pub smallest: u64,
    pub largest: u64,
    pub stack: StackId,
}

#[derive(Default)]
pub(crate) struct PoolUse {
    pub all: Requests,
    /// Without the first step, in which every pool is cold.
    pub warm: Requests,
    /// When allocated bytes first peaked.
    pub peak: Reading,
    pub peak_requested: u64,
    /// The most that tensors have had of the device's own memory.
    pub peak_on_device: u64,
    on_device: u64,
    pub window_peaks: [Option<Reading>; WINDOWS as usize],
    misses: FxHashMap<SiteId, Misses>,
    now: Reading,
    /// The stretch that `now` is in, and the record at which the next begins.
    window: usize,
    window_end: u64,
    /// Bytes of segments taken since the last tensor.
    growth: u64,
    last_segment: Option<u64>,
    /// Segments that lay below the one before, less those that lay above.
    descents: i64,
}

/// A segment that could hold tensors. The pages of a failed attempt to grow never could.
pub(crate) fn is_usable_segment(block: &Block) -> bool {
    block.has(Flag::Segment) && block.address().is_some()
}

/// A pool may also lie in managed, host or imported memory.
fn bytes_on_device(tensor: &Block) -> u64 {
    if tensor.kind() == Memory::Device { tensor.size } else { 0 }
}

impl PoolStats {
    pub(super) fn new(trace: &Trace) -> Self {
        let first_step = trace.steps.span(1).filter(|_| trace.steps.count() > 1);
        let warm_from = first_step.map_or(0, |step| step.end.seq).max(trace.start.seq + 1);
        Self { pools: FewMap::default(), warm_from }
    }

    pub fn of(&self, pool: DevicePool) -> Option<&PoolUse> {
        self.pools.get(&pool)
    }

    pub fn pools(&self) -> impl Iterator<Item = DevicePool> {
        self.pools.keys().copied()
    }

    #[inline]
    pub(super) fn on_alloc(&mut self, block: &Block, trace: &Trace) {
        if block.has(Flag::Tensor) {
            self.pools.get_or_default(DevicePool::of(block)).add_tensor(
                block,
                self.warm_from,
                trace,
            );
        } else if is_usable_segment(block) {
            self.pools.get_or_default(DevicePool::of(block)).add_segment(block, trace);
        }
    }

    #[inline]
    pub(super) fn on_free(&mut self, block: &Block) {
        let Some(PoolUse { now, on_device, .. }) = self.pools.get_mut(&DevicePool::of(block))
        else {
            return;
        };
        if block.has(Flag::Tensor) {
            *on_device = on_device.saturating_sub(bytes_on_device(block));
            now.allocated = now.allocated.saturating_sub(block.size);
            now.requested = now.requested.saturating_sub(block.requested);
        } else if is_usable_segment(block) {
            now.reserved = now.reserved.saturating_sub(block.size);
        }
    }
}

impl PoolUse {
    /// The sites that forced new segments, by the bytes of those.
    pub fn misses(&self) -> Vec<(SiteId, Misses)> {
        let mut sites: Vec<_> = self.misses.iter().map(|(&site, &misses)| (site, misses)).collect();
        sites.sort_by_key(|(site, misses)| (std::cmp::Reverse(misses.segment_bytes), *site));
        sites
    }

    /// Whether the driver mostly put a new segment below the one before.
    pub fn is_descending(&self) -> bool {
        self.descents > 0
    }

    fn add_segment(&mut self, block: &Block, trace: &Trace) {
        self.now.reserved = self.now.reserved.saturating_add(block.size);
        if block.born.seq <= trace.start.seq {
            return self.note_level(trace.start, trace);
        }
        self.growth = self.growth.saturating_add(block.size);
        let address = block.address().filter(|at| *at == block.ptr()).map(|at| at.0);
        if let Some((last, address)) =
            std::mem::replace(&mut self.last_segment, address).zip(address)
        {
            self.descents += if address < last { 1 } else { -1 };
        }
    }

    fn add_tensor(&mut self, block: &Block, warm_from: u64, trace: &Trace) {
        let growth = std::mem::take(&mut self.growth);
        let was_free = self.now.reserved.saturating_sub(growth).saturating_sub(self.now.allocated);
        let is_avoidable = growth > 0 && was_free >= block.size;
        let count = |requests: &mut Requests| {
            requests.count += 1;
            requests.bytes = requests.bytes.saturating_add(block.size);
            requests.misses += u64::from(growth > 0);
            requests.avoidable_misses += u64::from(is_avoidable);
        };
        let is_request = !block.has(Flag::Woken);
        if is_request && block.born.seq > trace.start.seq {
            count(&mut self.all);
        }
        if is_request && block.born.seq >= warm_from {
            count(&mut self.warm);
            // A tensor in another owner's memory has no site.
            if growth > 0 && block.account().is_some() {
                let fresh = Misses { smallest: block.size, ..Misses::default() };
                let misses = self.misses.entry(trace.site_of(block)).or_insert(fresh);
                misses.count += 1;
                misses.avoidable += u64::from(is_avoidable);
                misses.segment_bytes = misses.segment_bytes.saturating_add(growth);
                misses.smallest = misses.smallest.min(block.size);
                (misses.largest, misses.stack) = (misses.largest.max(block.size), block.stack());
            }
        }
        self.now.allocated = self.now.allocated.saturating_add(block.size);
        self.now.requested = self.now.requested.saturating_add(block.requested);
        self.on_device = self.on_device.saturating_add(bytes_on_device(block));
        self.peak_on_device = self.peak_on_device.max(self.on_device);
        self.peak_requested = self.peak_requested.max(self.now.requested);
        self.note_level(block.born.max(trace.start), trace);
    }

    fn note_level(&mut self, at: Point, trace: &Trace) {
        self.now.at = at;
        let is_higher = |old: &Reading| self.now.allocated > old.allocated || at == trace.start;
        if at.seq >= self.window_end {
            let length = (trace.end.seq - trace.start.seq).div_ceil(WINDOWS).max(1);
            let window = ((at.seq - trace.start.seq) / length).min(WINDOWS - 1);
            self.window = window as usize;
            self.window_end = trace.start.seq.saturating_add((window + 1) * length);
        }
        if self.window_peaks[self.window].as_ref().is_none_or(is_higher) {
            self.window_peaks[self.window] = Some(self.now);
        }
        if is_higher(&self.peak) {
            self.peak = self.now;
        }
    }
}
