//! The rules of PyTorch's caching allocator, for one device.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashSet;

use super::addresses::{Addresses, Recorded};
use super::blocks::{BlockId, Blocks, PoolKey, State};
use super::settings::{SMALL_BLOCK, Settings};

/// Stands for the size of a device that is not known, where only addresses depend on it.
const AMPLE: u64 = 1 << 44;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Card {
    /// With none, the driver never refuses.
    pub total: Option<u64>,
    /// Bytes that no recorded call took: the context, and other processes.
    pub overhead: u64,
    /// A limit on reserved bytes that the program set for itself.
    pub limit: Option<u64>,
    /// The driver hands out lower and lower addresses.
    pub descending: bool,
}

impl Card {
    /// The same card with another size. A limit stays the same share of it.
    pub fn resized(self, total: Option<u64>) -> Self {
        let scale = total.zip(self.total).map_or(1.0, |(new, old)| new as f64 / old.max(1) as f64);
        let limit = self.limit.map(|limit| (limit as f64 * scale) as u64);
        Self { total: total.or(self.total), limit, ..self }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Request {
    pub size: u64,
    pub stream: u64,
    /// The private pool of a graph or of a `MemPool`, or 0.
    pub private: u32,
    pub in_capture: bool,
    /// The segment that the recorded run took for it.
    pub recorded: Option<Recorded>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Stats {
    pub allocated: u64,
    pub reserved: u64,
    pub peak_allocated: u64,
    pub peak_reserved: u64,
    /// Requests that no free block served.
    pub misses: u64,
    /// PyTorch's `num_alloc_retries`: each empties the cache and stalls the device.
    pub retries: u64,
}

pub(crate) struct Model {
    settings: Settings,
    card: Card,
    blocks: Blocks,
    addresses: Addresses,
    /// Private pools whose graphs are gone, so that a flush may release their segments.
    abandoned: FxHashSet<u32>,
    /// Freed blocks that another stream still uses, by when it is done.
    awaiting: BinaryHeap<Reverse<(u64, BlockId)>>,
    /// Device memory that the process holds outside the pool.
    outside: u64,
    stats: Stats,
}

impl Model {
    pub fn new(settings: Settings, mut card: Card) -> Self {
        let share = settings.memory_fraction.zip(card.total);
        card.limit = share.map(|(share, total)| (share * total as f64) as u64).or(card.limit);
        Self {
            settings,
            card,
            blocks: Blocks::default(),
            addresses: Addresses::new(card.descending),
            abandoned: FxHashSet::default(),
            awaiting: BinaryHeap::new(),
            outside: 0,
            stats: Stats::default(),
        }
    }

    pub fn stats(&self) -> Stats {
        self.stats
    }

    /// Returns nothing when PyTorch would raise its out-of-memory error.
    pub fn allocate(&mut self, request: &Request) -> Option<BlockId> {
        let size = self.settings.round(request.size);
        let Request { stream, private, .. } = *request;
        let key = PoolKey { stream, private, small: size <= SMALL_BLOCK };
        let pool = self.blocks.pool(key);
        self.blocks.searches += u64::from(!key.small && private == 0);
        let found = self.best_fit(pool, size).or_else(|| self.miss(pool, size, request))?;
        let whole = self.blocks[found].size;
        let taken = if self.settings.splits(whole, size) { size } else { whole };
        Some(self.occupy(found, 0, taken))
    }

    /// Whether a pool of whole segments with this many bytes could have arisen here.
    pub fn could_hold(&self, reserved: u64) -> bool {
        let is_allowed = self.card.limit.is_none_or(|limit| reserved <= limit);
        !self.settings.expandable && is_allowed && self.device_has(reserved)
    }

    /// Takes over a segment from before the replay, with its blocks as rising offsets and sizes.
    /// Returns their ids, up to the first that does not lie in what is left of it.
    pub fn adopt(
        &mut self,
        segment: Recorded,
        key: PoolKey,
        blocks: &[(u64, u64)],
    ) -> Vec<BlockId> {
        let Some(()) = self.reserve(segment.size) else { return Vec::new() };
        let (pool, address) =
            (self.blocks.pool(key), self.addresses.take(segment.size, Some(segment)));
        let mut rest = Some(self.blocks.add_segment(pool, address, segment.size, State::Free));
        let place = |&(offset, size): &(u64, u64)| {
            let free = rest?;
            let skip = offset.checked_sub(self.blocks[free].offset)?;
            self.blocks[free].size.checked_sub(skip)?.checked_sub(size).filter(|_| size > 0)?;
            let id = self.occupy(free, skip, size);
            rest = self.blocks[id].next;
            Some(id)
        };
        blocks.iter().map_while(place).collect()
    }

    fn occupy(&mut self, free: BlockId, skip: u64, size: u64) -> BlockId {
        self.stats.allocated += size;
        self.stats.peak_allocated = self.stats.peak_allocated.max(self.stats.allocated);
        self.blocks.turn(free, skip, size, State::Used)
    }

    pub fn free(&mut self, id: BlockId) {
        let size = self.blocks[id].size;
        self.stats.allocated -= size;
        self.blocks.turn(id, 0, size, State::Free);
    }

    /// A free after `record_stream`: the block serves again from `time`, or after a flush.
    pub fn free_at(&mut self, id: BlockId, time: u64) {
        self.stats.allocated -= self.blocks[id].size;
        self.awaiting.push(Reverse((time, id)));
    }

    pub fn advance(&mut self, now: u64) {
        while let Some(&Reverse((_, id))) = self.awaiting.peek().filter(|next| next.0.0 <= now) {
            self.awaiting.pop();
            self.blocks.turn(id, 0, self.blocks[id].size, State::Free);
        }
    }

    /// Returns whether the device has room. PyTorch does not flush its cache for another library.
    pub fn set_outside(&mut self, bytes: u64) -> bool {
        let shrinks = bytes <= self.outside;
        self.outside = bytes;
        shrinks || self.device_has(0)
    }

    pub fn abandon(&mut self, private: u32) {
        self.abandoned.insert(private);
    }

    /// `torch.cuda.empty_cache()`.
    pub fn flush(&mut self) {
        self.advance(u64::MAX);
        let releasable = |key: PoolKey| key.private == 0 || self.abandoned.contains(&key.private);
        for id in self.blocks.free_in(releasable) {
            if self.settings.expandable {
                self.unmap_whole_pages(id);
            } else if self.blocks[id].is_whole_segment() {
                self.release(id);
            }
        }
    }

    fn best_fit(&self, pool: usize, size: u64) -> Option<BlockId> {
        let reach = |id: BlockId| {
            let next = self.blocks[id].next.map(|next| &self.blocks[next]);
            let unmapped = next.filter(|next| next.state == State::Unmapped);
            self.blocks[id].size + unmapped.map_or(0, |next| next.size)
        };
        let mut candidates = self.blocks.free_from(pool, size);
        let mut best = candidates.next()?;
        if self.settings.expandable {
            while let Some(next) = candidates.next().filter(|&next| reach(next) < reach(best)) {
                best = next;
            }
        }
        self.settings.may_serve(self.blocks[best].size, size).then_some(best)
    }

    fn miss(&mut self, pool: usize, size: u64, request: &Request) -> Option<BlockId> {
        self.stats.misses += 1;
        self.collect_garbage();
        if let Some(id) = self.grow(pool, size, request) {
            return Some(id);
        }
        if self.release_oversize(pool, size)
            && let Some(id) = self.grow(pool, size, request)
        {
            return Some(id);
        }
        // A flush synchronises, which a capture forbids.
        if request.in_capture {
            return None;
        }
        self.flush();
        self.stats.retries += 1;
        self.grow(pool, size, request)
    }

    fn grow(&mut self, pool: usize, size: u64, request: &Request) -> Option<BlockId> {
        let segment = self.settings.segment_for(size);
        if self.card.limit.is_some_and(|limit| self.stats.reserved + segment > limit) {
            return None;
        }
        if self.settings.expandable {
            return self.expand(pool, size);
        }
        self.reserve(segment)?;
        let address = self.addresses.take(segment, request.recorded);
        Some(self.blocks.add_segment(pool, address, segment, State::Free))
    }

    /// Maps pages until a free block of `size` exists. On a failure, those mapped so far stay.
    fn expand(&mut self, pool: usize, size: u64) -> Option<BlockId> {
        let page = self.settings.page(self.blocks.key(pool).small);
        let mut block = self.room_to_expand(pool, size).or_else(|| {
            let total = self.card.total.unwrap_or(AMPLE).min(AMPLE);
            let span = (total + total / 8).next_multiple_of(page);
            (size <= span).then(|| {
                let base = self.addresses.take(span, None);
                self.blocks.add_segment(pool, base, span, State::Unmapped)
            })
        })?;
        loop {
            let (unmapped, missing) = match self.blocks[block] {
                free if free.state == State::Free && free.size >= size => return Some(block),
                free if free.state == State::Free => (free.next?, size - free.size),
                _ => (block, size),
            };
            let bytes = missing.next_multiple_of(page).min(self.blocks[unmapped].size);
            self.reserve(bytes)?;
            block = self.blocks.turn(unmapped, 0, bytes, State::Free);
        }
    }

    /// The start of the lowest run of free and unmapped blocks that spans `size`.
    fn room_to_expand(&self, pool: usize, size: u64) -> Option<BlockId> {
        let unused = |id: &BlockId| self.blocks[*id].state != State::Used;
        let start = |id| self.blocks[id].previous.filter(unused).unwrap_or(id);
        self.blocks.unmapped(pool).map(start).find(|&first| {
            let run = std::iter::successors(Some(first), |&id| self.blocks[id].next.filter(unused));
            run.map(|id| self.blocks[id].size).sum::<u64>() >= size
        })
    }

    fn unmap_whole_pages(&mut self, id: BlockId) {
        let block = self.blocks[id];
        let page = self.settings.page(self.blocks.key(block.pool).small);
        let start = block.offset.next_multiple_of(page);
        let end = (block.offset + block.size) / page * page;
        if start < end {
            self.stats.reserved -= end - start;
            let hole = self.blocks.turn(id, start - block.offset, end - start, State::Unmapped);
            if self.blocks[hole].is_whole_segment() {
                self.addresses.give_back(block.base, self.blocks[hole].size);
                self.blocks.remove_segment(hole);
            }
        }
    }

    /// Releases unsplittable free blocks of this pool. Returns whether they make up the request.
    fn release_oversize(&mut self, pool: usize, size: u64) -> bool {
        let Some(limit) = self.settings.max_split.filter(|_| !self.settings.expandable) else {
            return false;
        };
        let wanted = size.max(limit);
        let whole = |id: &BlockId| self.blocks[*id].is_whole_segment();
        let candidates: Vec<_> = match self.blocks.free_from(pool, wanted).find(whole) {
            Some(enough) => vec![enough],
            None => self.blocks.free_from(pool, limit).rev().filter(whole).collect(),
        };
        let mut released = 0;
        candidates.into_iter().any(|id| {
            released += self.release(id);
            released >= wanted
        })
    }

    fn collect_garbage(&mut self) {
        let Some((share, limit)) = self.settings.gc_threshold.zip(self.card.limit) else { return };
        let threshold = (share * limit as f64) as u64;
        if self.settings.expandable || self.stats.reserved <= threshold {
            return;
        }
        let mut idle = self.blocks.free_in(|key| !key.small && key.private == 0);
        idle.retain(|&id| self.blocks[id].is_whole_segment());
        let age = |blocks: &Blocks, id| blocks.searches - blocks[id].idle_since;
        while self.stats.reserved > threshold && !idle.is_empty() {
            let total: u64 = idle.iter().map(|&id| age(&self.blocks, id)).sum();
            let mean = total.div_ceil(idle.len() as u64);
            let old: Vec<_> = idle.extract_if(.., |id| age(&self.blocks, *id) >= mean).collect();
            for id in old {
                self.release(id);
            }
        }
    }

    fn release(&mut self, id: BlockId) -> u64 {
        let block = self.blocks[id];
        self.blocks.remove_segment(id);
        self.addresses.give_back(block.base, block.size);
        self.stats.reserved -= block.size;
        block.size
    }

    fn device_has(&self, bytes: u64) -> bool {
        let parts = [self.card.overhead, self.outside, self.stats.reserved, bytes];
        parts.into_iter().fold(0, u64::saturating_add) <= self.card.total.unwrap_or(1 << 60)
    }

    fn reserve(&mut self, bytes: u64) -> Option<()> {
        self.device_has(bytes).then(|| {
            self.stats.reserved += bytes;
            self.stats.peak_reserved = self.stats.peak_reserved.max(self.stats.reserved);
        })
    }
}

#[cfg(test)]
mod tests;
