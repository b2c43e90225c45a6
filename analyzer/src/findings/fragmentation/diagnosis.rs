//! Where a device's memory was when a request failed, and which part is to blame.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use super::dead_blocks::DeadBlocks;
use super::{Config, levers, piled};
use crate::base::units::{GIB, share};
use crate::findings::accumulation::{Accumulation, Kept};
use crate::frameworks::{self, Category, Holding, Phase, Shares, Tally, Workload};
use crate::measure::growth::Growths;
use crate::measure::holders::Holder;
use crate::measure::pools::{DevicePool, Failure, Pinner, PoolLayout, PoolWatch, Split};
use crate::replay::{Account, Block, Trace};

/// More unexplained memory than a context and its loaded kernels ever take.
const BEYOND_A_CONTEXT: u64 = 2 * GIB;

/// The share of a device that a pool can take and still leave room for the context.
const LARGEST_POOL: f64 = 0.95;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Cause {
    Leak,
    /// One buffer kept getting larger.
    Growth,
    DeadBlocks,
    /// The driver's own pool held enough, and had not handed it out.
    DriverPool,
    Fragmentation,
    /// The pool's idle segments were in the way: of another library, or of a capture.
    Cache,
    GraphPools,
    /// The pool stopped at a limit of its own.
    Limit,
    OtherProcesses,
    Demand,
}

pub(super) struct Diagnosis {
    /// The last failure at its site, with the count of all.
    pub failure: Failure,
    pub cause: Cause,
    /// The one that gave up, else its device's main one.
    pub pool: Option<DevicePool>,
    pub capacity: Option<u64>,
    pub split: Split,
    /// Taken from the driver by other means than the pool.
    pub outside: u64,
    /// The pool that gave up had taken its share of the device at its start.
    pub is_preallocated: bool,
    /// What the driver had left, if a reading tells.
    pub free: Option<u64>,
    pub holders: Vec<Holder>,
    pub pinners: Vec<Pinner>,
    pub largest: Vec<Block>,
    pub newest: Vec<Block>,
    pub phase: Option<Phase>,
    /// The bytes of the live blocks, the most first.
    pub categories: Vec<(Category, u64)>,
    /// The largest first.
    pub piled: Vec<Accumulation>,
    pub dead: Option<DeadBlocks>,
    pub levers: Vec<levers::Lever>,
    /// Of the blocks that are its cause, or else of all.
    pub holding: Option<Holding>,
}

pub(super) fn diagnose(
    trace: &Trace,
    watch: &PoolWatch,
    config: &Config,
    growths: &Growths,
    workload: &Workload,
) -> Result<Vec<Diagnosis>> {
    let mut in_order: Vec<_> = watch.events.failures.iter().collect();
    in_order.sort_by_key(|failure| failure.at);
    let mut by_account = BTreeMap::<Account, Vec<Failure>>::new();
    for failure in in_order {
        let failures = by_account.entry(failure.account).or_default();
        let site = trace.sites.of(failure.stack);
        let earlier = failures.iter().position(|other| trace.sites.of(other.stack) == site);
        let count = failure.count + earlier.map_or(0, |index| failures.remove(index).count);
        failures.push(failure.counted(count));
    }
    let mut diagnoses = Vec::new();
    for (account, failures) in by_account {
        let points: Vec<_> = failures.iter().map(|failure| failure.at).collect();
        let capacity = account.device().and_then(|dev| watch.events.of(dev).capacity);
        let at_a_limit = account.device().is_some_and(|dev| watch.events.of(dev).hit_own_limit);
        let mut failures = failures.into_iter();
        PoolLayout::visit(trace, frameworks::pool_rules, account, None, &points, |layout| {
            let Some(failure) = failures.next() else { return };
            let (live, mut shares) = (&layout.blocks, Shares::default());
            live.iter().for_each(|block| shares.add(block, workload.categories.of(block, trace)));
            let mut diagnosis = Diagnosis {
                phase: workload.phases.at(failure.at.seq),
                categories: shares.ranked(),
                piled: piled::at(live, &failure, growths, trace, workload),
                dead: DeadBlocks::among(live, &failure, &watch.events, trace, workload),
                levers: levers::of(live, &failure, trace, workload),
                ..Diagnosis::new(failure, &layout, capacity, config.top, trace)
            };
            diagnosis.cause = diagnosis.blame(config, at_a_limit, trace);
            diagnosis.holding = match diagnosis.cause {
                Cause::Leak | Cause::Growth => diagnosis.piled[0].holding.clone(),
                Cause::DeadBlocks => diagnosis.dead.as_ref().and_then(|it| it.holding.clone()),
                _ => Tally::of(live, trace, workload).holding(true, trace),
            };
            diagnoses.push(diagnosis);
        })?;
    }
    Ok(diagnoses)
}

impl Diagnosis {
    fn new(
        failure: Failure,
        layout: &PoolLayout,
        capacity: Option<u64>,
        top: usize,
        trace: &Trace,
    ) -> Self {
        let (split, outside) = (layout.split(), layout.outside_bytes());
        let rest = capacity
            .map(|total| total.saturating_sub(split.reserved_bytes.saturating_add(outside)));
        let free = rest
            .zip(failure.unrecorded.all)
            .map(|(rest, unrecorded)| rest.saturating_sub(unrecorded));
        // A reading by which the refused request would have fitted is out of date.
        let refused = failure.refused.map(|refused| refused.max(failure.size.unwrap_or(0)));
        let free = free.filter(|&free| {
            refused.is_none_or(|refused| free < refused.saturating_add(refused / 8))
        });
        let mut largest = layout.blocks.clone();
        largest.sort_by_key(|block| std::cmp::Reverse(block.size));
        largest.truncate(top);
        let pool = failure.account.device().map(|dev| {
            failure.pool.map_or_else(|| DevicePool::main(trace, dev), |id| DevicePool { dev, id })
        });
        let preallocates = |id| frameworks::pool_rules(trace, id).preallocates;
        Self {
            is_preallocated: failure.pool.is_some_and(preallocates) && failure.refused.is_none(),
            failure,
            pool,
            cause: Cause::Demand,
            capacity,
            split,
            outside,
            free,
            holders: layout.holders(trace),
            pinners: layout.pinners(trace),
            largest,
            newest: layout.blocks.iter().rev().take(top).copied().collect(),
            phase: None,
            categories: Vec::new(),
            piled: Vec::new(),
            dead: None,
            levers: Vec::new(),
            holding: None,
        }
    }

    /// The idle reserve of the driver's own pools, and the rest of the device: free bytes if they
    /// are not known apart, the context, other processes.
    pub fn unrecorded(&self) -> Option<(u64, u64)> {
        let known = [self.split.reserved_bytes, self.outside, self.free.unwrap_or(0)];
        let all = known.into_iter().fold(self.capacity?, u64::saturating_sub);
        let idle = self.failure.unrecorded.in_driver_pools.min(all);
        Some((idle, all - idle))
    }

    /// How much more free memory would have served the request.
    pub fn shortfall(&self) -> Option<u64> {
        let size = self.failure.size?;
        if self.is_preallocated {
            return Some(size.saturating_sub(self.split.cache_bytes));
        }
        Some(size.saturating_sub(self.free.filter(|&free| free < size).unwrap_or(0)))
    }

    fn blame(&self, config: &Config, at_a_limit: bool, trace: &Trace) -> Cause {
        let (split, failure) = (&self.split, &self.failure);
        let used = split.reserved_bytes.saturating_add(self.outside);
        let short = self.shortfall().unwrap_or(0).max(1);
        // A part is to blame if it would have made room, and is a large enough share of what is
        // used.
        let matters =
            |bytes: u64| bytes >= short && bytes as f64 >= config.critical_share * used as f64;
        let is_fragmented = split.fragment_bytes >= short && split.ratio() >= config.critical_share;
        let (idle_reserve, others) = self.unrecorded().unwrap_or_default();
        let strangers = match self.free {
            Some(_) => others,
            None => others.saturating_sub(failure.size.unwrap_or(u64::MAX)),
        };
        let strangers =
            strangers.saturating_sub(BEYOND_A_CONTEXT.min(self.capacity.unwrap_or(0) / 4));
        let is_limited = at_a_limit && failure.pool.is_some() && failure.refused.is_none();
        // What keeps growing would soon fill any room that another fix makes, so it comes first.
        let piled = self.piled.iter().map(|it| it.amount().bytes).fold(0, u64::saturating_add);
        if let Some(largest) = self.piled.first() {
            let own_request = failure.size.filter(|_| largest.has(trace.sites.of(failure.stack)));
            let is_large = piled as f64 >= config.critical_share * used as f64;
            if is_large && piled.saturating_add(own_request.unwrap_or(0)) >= short {
                let is_leak =
                    largest.is_in_blocks && largest.queue().is_none() && largest.kept != Kept::Pool;
                return if is_leak { Cause::Leak } else { Cause::Growth };
            }
        }
        let dead = self.dead.as_ref().map_or(0, |dead| dead.bytes);
        let suspects = [
            (Cause::DeadBlocks, dead, matters(dead)),
            (Cause::DriverPool, idle_reserve, idle_reserve >= short),
            (Cause::Fragmentation, split.fragment_bytes, is_fragmented),
            (Cause::Cache, split.cache_bytes, split.cache_bytes >= short && !self.is_preallocated),
            (Cause::GraphPools, split.graph_pool_bytes, matters(split.graph_pool_bytes)),
            (Cause::OtherProcesses, strangers, !is_limited && matters(strangers)),
        ];
        let guilty = suspects.into_iter().filter(|(_, _, is_guilty)| *is_guilty);
        match guilty.max_by_key(|(_, bytes, _)| *bytes) {
            Some((cause, ..)) => cause,
            None if self.is_preallocated && !self.fits_a_larger_pool() => Cause::Demand,
            None if is_limited && !self.exceeds_the_device() => Cause::Limit,
            None => Cause::Demand,
        }
    }

    fn fits_a_larger_pool(&self) -> bool {
        let needed = [self.split.reserved_bytes, self.outside, self.shortfall().unwrap_or(0)];
        let needed = needed.into_iter().fold(0, u64::saturating_add);
        self.capacity.is_some_and(|capacity| share(needed, capacity) <= LARGEST_POOL)
    }

    pub fn exceeds_the_device(&self) -> bool {
        self.failure.size.zip(self.capacity).is_some_and(|(size, total)| size > total)
    }
}
