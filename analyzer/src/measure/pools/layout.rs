//! All that was live on a device at one moment, and how its pool was laid out.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use memtrace_format::{Memory, PoolId, StackId};
use serde::Serialize;

use super::rules::{PoolRules, RulesOf};
use super::stats::is_usable_segment;
use crate::base::units::share;
use crate::measure::holders::{self, Holder};
use crate::replay::{Account, Amount, Block, Flag, Point, Trace};
use crate::symbols::SiteId;

pub(crate) struct PoolLayout {
    pub at: Point,
    pub dev: u32,
    /// By address.
    pub segments: Vec<Segment>,
    /// Tensors, and the driver's blocks outside the pool, in allocation order.
    pub blocks: Vec<Block>,
}

/// One driver block of a pool, or a run of mapped pages.
pub(crate) struct Segment {
    pub address: u64,
    pub size: u64,
    pub expandable: bool,
    pub kind: SegmentKind,
    /// By address.
    pub tensors: Vec<Block>,
    rules: &'static PoolRules,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum SegmentKind {
    Large,
    /// For blocks of up to 1 MiB.
    Small,
    /// Part of a CUDA graph's private pool.
    Graph,
}

/// A site whose tensors keep segments from being released.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pinner {
    pub site: SiteId,
    pub stack: StackId,
    pub amount: Amount,
    /// Its share of the free bytes in those segments.
    pub pinned_bytes: u64,
}

/// A pool's reserved bytes, in parts that add up to them.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct Split {
    pub reserved_bytes: u64,
    pub allocated_bytes: u64,
    /// Free, in segments that also hold a tensor.
    pub fragment_bytes: u64,
    /// Free, and pinned by no tensor.
    pub cache_bytes: u64,
    /// Free, but held for a CUDA graph's replays.
    pub graph_pool_bytes: u64,
    pub largest_free_block_bytes: u64,
    pub free_blocks: u64,
}

impl Split {
    pub fn ratio(&self) -> f64 {
        share(self.fragment_bytes, self.reserved_bytes)
    }
}

impl Segment {
    pub fn used(&self) -> u64 {
        self.tensors
            .iter()
            .fold(0, |sum: u64, tensor| sum.saturating_add(tensor.size))
            .min(self.size)
    }

    /// The address and size of each free block.
    pub fn gaps(&self) -> impl Iterator<Item = (u64, u64)> {
        let starts = std::iter::once(self.address).chain(self.tensors.iter().map(|it| it.end().0));
        let ends = self
            .tensors
            .iter()
            .map(|it| it.ptr().0)
            .chain([self.address.saturating_add(self.size)]);
        starts.zip(ends).filter(|(start, end)| start < end).map(|(start, end)| (start, end - start))
    }

    /// Free bytes that no tensor pins: whole pages, or all past the last tensor of a preallocation.
    fn unpinned(&self) -> u64 {
        if self.rules.preallocates {
            let used_up_to = self.tensors.last().map_or(self.address, |last| last.end().0);
            return self.address.saturating_add(self.size).saturating_sub(used_up_to);
        }
        if !self.expandable {
            return 0;
        }
        let page = (self.rules.page)(self.kind == SegmentKind::Small);
        let whole = |(address, size): (u64, u64)| {
            let start = address.saturating_sub(self.address);
            (start.saturating_add(size) / page).saturating_sub(start.div_ceil(page)) * page
        };
        self.gaps().map(whole).fold(0, u64::saturating_add)
    }
}

impl PoolLayout {
    /// `pool` is as for `visit`.
    pub fn at(
        trace: &Trace,
        rules: RulesOf,
        dev: u32,
        pool: Option<PoolId>,
        at: Point,
    ) -> Result<Self> {
        let mut found = Self { at, dev, segments: Vec::new(), blocks: Vec::new() };
        Self::visit(trace, rules, Account::Device(dev), pool, &[at], |layout| found = layout)?;
        Ok(found)
    }

    /// Hands over the layout at each of the rising `points`, in one pass over the blocks. With
    /// `pool`, it leaves out the tensors and segments of the others.
    pub fn visit(
        trace: &Trace,
        rules: RulesOf,
        account: Account,
        pool: Option<PoolId>,
        points: &[Point],
        mut visit: impl FnMut(Self),
    ) -> Result<()> {
        let (mut live, mut points) = (Vec::<Block>::new(), points.iter().copied().peekable());
        let mut hand_over = |live: &mut Vec<Block>, at: Point| {
            live.retain(|block| block.is_live_at(at.seq));
            visit(Self::new(account.device().unwrap_or(0), at, live, |pool| rules(trace, pool)));
        };
        trace.each_block(|block| {
            while let Some(at) = points.next_if(|at| at.seq < block.born.seq) {
                hand_over(&mut live, at);
            }
            let is_wanted = points.peek().is_some_and(|next| block.is_live_at(next.seq));
            let is_pooled = block.has(Flag::Tensor) || block.has(Flag::Segment);
            let is_other = is_pooled && pool.is_some_and(|pool| pool != block.pool());
            if is_wanted && !is_other && block.home() == Some(account) {
                live.push(*block);
            }
        })?;
        points.for_each(|at| hand_over(&mut live, at));
        Ok(())
    }

    fn new(
        dev: u32,
        at: Point,
        live: &[Block],
        rules: impl Fn(PoolId) -> &'static PoolRules,
    ) -> Self {
        let mut pieces: Vec<_> = live.iter().filter(|block| is_usable_segment(block)).collect();
        pieces.sort_by_key(|piece| piece.address());
        let mut segments = Vec::<Segment>::new();
        for piece in pieces {
            let address = piece.address().unwrap_or_default().0;
            let expandable = piece.kind() == Memory::Physical;
            let rules = rules(piece.pool());
            let kind = match piece.size {
                _ if piece.has(Flag::BornInCapture) => SegmentKind::Graph,
                size if size == rules.small_segment => SegmentKind::Small,
                _ => SegmentKind::Large,
            };
            match segments.last_mut() {
                Some(run)
                    if expandable
                        && run.expandable
                        && run.address.checked_add(run.size) == Some(address) =>
                {
                    run.size = run.size.saturating_add(piece.size);
                }
                _ => segments.push(Segment {
                    address,
                    size: piece.size,
                    expandable,
                    kind,
                    tensors: Vec::new(),
                    rules,
                }),
            }
        }
        for tensor in live.iter().filter(|block| block.has(Flag::Tensor)) {
            let below = segments.partition_point(|segment| segment.address <= tensor.ptr().0);
            let home = below.checked_sub(1).map(|index| &mut segments[index]);
            if let Some(home) = home.filter(|home| tensor.ptr().0 - home.address < home.size) {
                home.tensors.push(*tensor);
                if home.kind == SegmentKind::Large && tensor.size <= home.rules.small_block {
                    home.kind = SegmentKind::Small;
                }
            }
        }
        segments.iter_mut().for_each(|segment| segment.tensors.sort_by_key(Block::ptr));
        let blocks = live.iter().filter(|block| !block.has(Flag::Segment)).copied().collect();
        Self { at, dev, segments, blocks }
    }

    pub fn split(&self) -> Split {
        let mut split = Split::default();
        for segment in &self.segments {
            let (used, free) = (segment.used(), segment.size - segment.used());
            split.reserved_bytes = split.reserved_bytes.saturating_add(segment.size);
            split.allocated_bytes = split.allocated_bytes.saturating_add(used);
            let part = match segment.kind {
                SegmentKind::Graph => &mut split.graph_pool_bytes,
                _ if used == 0 => &mut split.cache_bytes,
                _ => &mut split.fragment_bytes,
            };
            *part = part.saturating_add(free);
            if used > 0 && segment.kind != SegmentKind::Graph {
                let releasable = segment.unpinned().min(free);
                split.fragment_bytes -= releasable;
                split.cache_bytes = split.cache_bytes.saturating_add(releasable);
            }
        }
        for size in self.free_blocks() {
            split.free_blocks += 1;
            split.largest_free_block_bytes = split.largest_free_block_bytes.max(size);
        }
        split
    }

    /// The size of each free block that an ordinary request could get.
    pub fn free_blocks(&self) -> impl Iterator<Item = u64> {
        let ordinary = self.segments.iter().filter(|segment| segment.kind != SegmentKind::Graph);
        ordinary.flat_map(Segment::gaps).map(|(_, size)| size)
    }

    /// Device bytes that the process took from the driver by other means than the pool.
    pub fn outside_bytes(&self) -> u64 {
        let outside = self.blocks.iter().filter(|block| !block.has(Flag::Tensor));
        outside.fold(0, |sum, block| sum.saturating_add(block.size))
    }

    /// The most bytes first.
    pub fn holders(&self, trace: &Trace) -> Vec<Holder> {
        holders::of_blocks(trace, &self.blocks)
    }

    /// The sites whose lasting tensors keep free bytes from going back to the driver, the most
    /// first. A segment's free bytes are shared by size among the tensors from earlier steps.
    pub fn pinners(&self, trace: &Trace) -> Vec<Pinner> {
        let step = trace.steps.of(self.at.seq);
        let lasts = |tensor: &&Block| step <= 1 || trace.steps.of(tensor.born.seq) < step;
        let mut shares = Vec::new();
        for segment in self.segments.iter().filter(|it| it.kind != SegmentKind::Graph) {
            let free = (segment.size - segment.used()).saturating_sub(segment.unpinned());
            let lasting = segment.tensors.iter().filter(lasts).filter(|_| free > 0);
            let whole = lasting.clone().fold(0, |sum: u64, it| sum.saturating_add(it.size));
            shares.extend(lasting.map(|it| (it, (free as f64 * share(it.size, whole)) as u64)));
        }
        let mut pinned = BTreeMap::<SiteId, u64>::new();
        for (tensor, bytes) in &shares {
            let sum = pinned.entry(trace.sites.of(tensor.stack())).or_default();
            *sum = sum.saturating_add(*bytes);
        }
        let pinner = |Holder { site, stack, amount, .. }| Pinner {
            site,
            stack,
            amount,
            pinned_bytes: pinned[&site],
        };
        let holders = holders::of_blocks(trace, shares.iter().map(|&(tensor, _)| tensor));
        let mut pinners: Vec<_> = holders.into_iter().map(pinner).collect();
        pinners.sort_by_key(|holder| Reverse(holder.pinned_bytes));
        pinners
    }
}
