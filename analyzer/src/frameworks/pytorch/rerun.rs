//! Feeds a device's recorded requests to models of the allocator, all in one pass.

use std::collections::BTreeMap;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::allocator::{BlockId, Model, PoolKey, Recorded, Request, Stats};
use crate::measure::pools::is_usable_segment;
use crate::measure::pools::{Deferrals, DevicePool, Failure, PoolLayout, PoolWatch, SegmentKind};
use crate::replay::{Account, Block, Flag, Observer, Topics, Trace};

/// How one model fared.
#[derive(Clone, Copy, Debug)]
pub(super) struct Outcome {
    pub stats: Stats,
    /// The record and size of the request at which it ran out of memory, and stopped.
    pub failure: Option<(u64, u64)>,
}

pub(super) fn rerun(
    trace: &Trace,
    pool: DevicePool,
    watch: &PoolWatch,
    models: Vec<Model>,
) -> Result<Vec<Outcome>> {
    let (dev, events) = (pool.dev, &watch.events);
    let flushes = events.of(dev).flushes.iter().map(|&(seq, _)| (seq, Interlude::Flush));
    let failures = events.failures.on(dev).map(|it| (it.at.seq, Interlude::Failed(it)));
    let mut interludes: Vec<_> = flushes.chain(failures).collect();
    interludes.sort_by_key(|(seq, _)| std::cmp::Reverse(*seq));
    let runner = |model| Runner { model, live: FxHashMap::default(), failure: None };
    let mut rerun = Rerun {
        pool,
        runners: models.into_iter().map(runner).collect(),
        interludes,
        deferrals: &events.deferrals,
        private_pools: PrivatePools::find(trace, dev, &events.captures)?,
        segment: None,
        outside: 0,
    };
    if trace.start.seq > 0 {
        rerun.adopt(&watch.layout(trace, pool, trace.start)?);
    }
    trace.visit_lifetimes(&mut [&mut rerun])?;
    rerun.catch_up(u64::MAX);
    let outcome = |it: &Runner| Outcome { stats: it.model.stats(), failure: it.failure };
    Ok(rerun.runners.iter().map(outcome).collect())
}

/// What happens between the births and deaths of blocks.
enum Interlude<'a> {
    Flush,
    Failed(&'a Failure),
}

struct Runner {
    model: Model,
    /// By the record that made the tensor.
    live: FxHashMap<u64, BlockId>,
    failure: Option<(u64, u64)>,
}

struct Rerun<'a> {
    pool: DevicePool,
    runners: Vec<Runner>,
    /// The next one is last.
    interludes: Vec<(u64, Interlude<'a>)>,
    deferrals: &'a Deferrals,
    private_pools: PrivatePools<'a>,
    /// The segment that the recorded run has just taken.
    segment: Option<Recorded>,
    outside: u64,
}

impl Rerun<'_> {
    /// Gives the models the layout that earlier requests left. One that could not have it starts
    /// empty, and is asked for the live tensors like any others.
    fn adopt(&mut self, start: &PoolLayout) {
        if start.segments.iter().any(|segment| segment.expandable) {
            return;
        }
        let reserved = start.split().reserved_bytes;
        for runner in self.runners.iter_mut().filter(|it| it.model.could_hold(reserved)) {
            for segment in &start.segments {
                let (first, is_private) =
                    (segment.tensors.first(), segment.kind == SegmentKind::Graph);
                let key = PoolKey {
                    stream: first.map_or(0, |tensor| tensor.stream().0),
                    private: if is_private { u32::MAX } else { 0 },
                    small: segment.kind == SegmentKind::Small,
                };
                let place = |tensor: &Block| (tensor.ptr().0 - segment.address, tensor.size);
                let places: Vec<_> = segment.tensors.iter().map(place).collect();
                let recorded = Recorded { address: segment.address, size: segment.size };
                let ids = runner.model.adopt(recorded, key, &places);
                runner.live.extend(segment.tensors.iter().map(|tensor| tensor.born.seq).zip(ids));
            }
        }
    }

    /// Applies `step` to each model that is still going. One for which it returns false has failed.
    fn each(&mut self, seq: u64, size: u64, step: impl Fn(&mut Runner) -> bool) {
        for runner in self.runners.iter_mut().filter(|runner| runner.failure.is_none()) {
            runner.model.advance(seq);
            if !step(runner) {
                runner.failure = Some((seq, size));
            }
        }
    }

    fn catch_up(&mut self, until: u64) {
        while let Some((seq, interlude)) = self.interludes.pop_if(|(seq, _)| *seq <= until) {
            match interlude {
                Interlude::Flush => self.each(seq, 0, |runner| {
                    runner.model.flush();
                    true
                }),
                Interlude::Failed(failure) => self.attempt(failure),
            }
        }
    }

    /// Tries a request that failed in the recorded run. If a model serves it, the block is freed at
    /// once, since what the program would have done with it is unknown.
    fn attempt(&mut self, failure: &Failure) {
        let (Some(size), seq, outside) = (failure.size, failure.at.seq, self.outside) else {
            return;
        };
        let is_own = failure.pool == Some(self.pool.id);
        let private = if failure.in_capture { self.private_pools.at(seq) } else { 0 };
        let request = Request { size, stream: failure.stream, private, recorded: None };
        self.each(seq, size, |Runner { model, .. }| {
            let is_met = if is_own {
                model.allocate(&request).map(|id| model.free(id)).is_some()
            } else {
                model.set_outside(outside.saturating_add(size)) & model.set_outside(outside)
            };
            is_met || failure.survived
        });
    }

    fn is_own(&self, block: &Block, role: Flag) -> bool {
        block.has(role) && block.pool() == self.pool.id
    }

    /// To the model, another pool's segments are memory outside it, and its tensors are nothing.
    fn concerns(&self, block: &Block) -> bool {
        block.home() == Some(Account::Device(self.pool.dev))
            && (!block.has(Flag::Tensor) || self.is_own(block, Flag::Tensor))
    }

    fn set_outside(&mut self, seq: u64, size: u64, outside: u64) {
        self.outside = outside;
        self.each(seq, size, |runner| runner.model.set_outside(outside));
    }
}

impl Observer for Rerun<'_> {
    fn topics(&self) -> Topics {
        Topics::LIFETIMES
    }

    fn on_alloc(&mut self, block: &Block, trace: &Trace) {
        if !self.concerns(block) {
            return;
        }
        let (seq, size) = (block.born.seq, block.requested);
        self.catch_up(seq);
        if self.is_own(block, Flag::Segment) {
            self.segment = block.address().map(|at| Recorded { address: at.0, size: block.size });
        } else if block.has(Flag::Tensor) {
            let private =
                if block.has(Flag::BornInCapture) { self.private_pools.at(seq) } else { 0 };
            let request =
                Request { size, stream: block.stream().0, private, recorded: self.segment.take() };
            self.each(seq, size, |runner| {
                let is_adopted = seq <= trace.start.seq && runner.live.contains_key(&seq);
                is_adopted
                    || runner
                        .model
                        .allocate(&request)
                        .map(|id| runner.live.insert(seq, id))
                        .is_some()
            });
        } else {
            self.set_outside(seq, size, self.outside.saturating_add(block.size));
        }
    }

    fn on_free(&mut self, block: &Block, _: &Trace) {
        if !self.concerns(block) {
            return;
        }
        let seq = block.died.seq;
        self.catch_up(seq);
        if block.has(Flag::Tensor) {
            let release = self.deferrals.release_of(block);
            for Runner { model, live, .. } in &mut self.runners {
                live.remove(&block.born.seq).into_iter().for_each(|id| match release {
                    Some(release) => model.free_at(id, release),
                    None => model.free(id),
                });
            }
        } else if !self.is_own(block, Flag::Segment) {
            self.set_outside(seq, 0, self.outside.saturating_sub(block.size));
        } else if block.has(Flag::BornInCapture) && is_usable_segment(block) {
            // Only a flush after the graph's end releases one of its segments.
            let private = self.private_pools.at(block.born.seq);
            self.each(seq, 0, |runner| {
                runner.model.abandon(private);
                runner.model.flush();
                true
            });
        }
    }
}

/// Which private pool each capture allocates from. The log shows that two captures share a pool
/// only by a tensor of one that lies in a segment of the other.
struct PrivatePools<'a> {
    captures: &'a [u64],
    /// For each capture, an earlier one with the same pool, or itself.
    parents: Vec<usize>,
}

impl<'a> PrivatePools<'a> {
    fn find(trace: &Trace, dev: u32, captures: &'a [u64]) -> Result<Self> {
        let mut pools = Self { captures, parents: (0..=captures.len()).collect() };
        if captures.is_empty() {
            return Ok(pools);
        }
        let mut segments = BTreeMap::new();
        trace.each_block(|block| {
            let Some(address) = block.address() else { return };
            if block.dev != dev || !block.has(Flag::BornInCapture) {
                return;
            }
            if block.has(Flag::Segment) {
                segments.insert(address, (block.born.seq, block.died.seq));
            } else if block.has(Flag::Tensor) {
                let mut below = segments.range(..=address).rev().map(|(_, life)| *life);
                if let Some((born, _)) = below.find(|&(_, died)| died > block.born.seq) {
                    let (a, b) = (pools.at(born) as usize, pools.at(block.born.seq) as usize);
                    pools.parents[a.max(b)] = a.min(b);
                }
            }
        })?;
        Ok(pools)
    }

    /// The pool of the capture that is open at this record. It counts from 1.
    fn at(&self, seq: u64) -> u32 {
        let mut capture = self.captures.partition_point(|&start| start <= seq);
        while self.parents[capture] != capture {
            capture = self.parents[capture];
        }
        capture as u32
    }
}
