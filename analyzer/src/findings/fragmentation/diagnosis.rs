//! Where a device's memory was when a request failed, and which part is to blame.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use super::Config;
use crate::base::units::GIB;
use crate::findings::{Draft, Findings, Kind, Subject};
use crate::frameworks;
use crate::measure::growth::left_by_every_step;
use crate::measure::holders::Holder;
use crate::measure::pools::{DevicePool, Failure, Pinner, PoolLayout, PoolWatch, Split};
use crate::replay::{Account, Block, Trace};
use crate::symbols::SiteId;

/// More unexplained memory than a context and its loaded kernels ever take.
const BEYOND_A_CONTEXT: u64 = 2 * GIB;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Cause {
    Leak,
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
    /// What the driver had left, if a reading tells.
    pub free: Option<u64>,
    pub holders: Vec<Holder>,
    pub pinners: Vec<Pinner>,
    pub largest: Vec<Block>,
    pub newest: Vec<Block>,
    pub accumulation: Option<Accumulation>,
}

/// Memory that kept growing up to the failure.
pub(super) struct Accumulation {
    /// The site that gained the most, and the kind of its finding if it has one.
    pub site: SiteId,
    pub kind: Option<Kind>,
    /// Over all sites.
    pub bytes: u64,
}

pub(super) fn diagnose(
    trace: &Trace,
    watch: &PoolWatch,
    config: &Config,
    findings: &Findings,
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
            let mut diagnosis = Diagnosis::new(failure, &layout, capacity, config.top, trace);
            diagnosis.accumulation = found_by_findings(&diagnosis, findings).or_else(|| {
                let (site, bytes) = left_by_every_step(trace, &layout.blocks, layout.at)?;
                Some(Accumulation { site, kind: None, bytes })
            });
            diagnosis.cause = diagnosis.blame(config, at_a_limit);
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
        let free =
            rest.zip(failure.unrecorded).map(|(rest, unrecorded)| rest.saturating_sub(unrecorded));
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
        Self {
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
            accumulation: None,
        }
    }

    /// The rest of the device: free bytes if they are not known apart, the context, other
    /// processes.
    pub fn unrecorded(&self) -> Option<u64> {
        let known = [self.split.reserved_bytes, self.outside, self.free.unwrap_or(0)];
        self.capacity.map(|total| known.into_iter().fold(total, u64::saturating_sub))
    }

    /// How much more free memory would have served the request.
    pub fn shortfall(&self) -> Option<u64> {
        let size = self.failure.size?;
        Some(size.saturating_sub(self.free.filter(|&free| free < size).unwrap_or(0)))
    }

    fn blame(&self, config: &Config, at_a_limit: bool) -> Cause {
        let (split, failure) = (&self.split, &self.failure);
        let used = split.reserved_bytes.saturating_add(self.outside);
        let short = self.shortfall().unwrap_or(0).max(1);
        // A part is to blame if it would have made room, and is a large enough share of what is
        // used.
        let matters =
            |bytes: u64| bytes >= short && bytes as f64 >= config.critical_share * used as f64;
        let is_fragmented = split.fragment_bytes >= short && split.ratio() >= config.critical_share;
        let strangers = self.free.and(self.unrecorded()).unwrap_or_else(|| {
            self.unrecorded().unwrap_or(0).saturating_sub(failure.size.unwrap_or(u64::MAX))
        });
        let strangers =
            strangers.saturating_sub(BEYOND_A_CONTEXT.min(self.capacity.unwrap_or(0) / 4));
        let is_limited = at_a_limit && failure.pool.is_some() && failure.refused.is_none();
        let grown = self.accumulation.as_ref().map_or(0, |accumulation| accumulation.bytes);
        let suspects = [
            (Cause::Leak, grown, matters(grown)),
            (Cause::Fragmentation, split.fragment_bytes, is_fragmented),
            (Cause::Cache, split.cache_bytes, split.cache_bytes >= short),
            (Cause::GraphPools, split.graph_pool_bytes, matters(split.graph_pool_bytes)),
            (Cause::OtherProcesses, strangers, !is_limited && matters(strangers)),
        ];
        let guilty = suspects.into_iter().filter(|(_, _, is_guilty)| *is_guilty);
        match guilty.max_by_key(|(_, bytes, _)| *bytes) {
            Some((cause, ..)) => cause,
            None if is_limited && !self.exceeds_the_device() => Cause::Limit,
            None => Cause::Demand,
        }
    }

    pub fn exceeds_the_device(&self) -> bool {
        self.failure.size.zip(self.capacity).is_some_and(|(size, total)| size > total)
    }
}

fn found_by_findings(diagnosis: &Diagnosis, findings: &Findings) -> Option<Accumulation> {
    let account = diagnosis.failure.account;
    let own = findings.piling_up();
    let own =
        own.filter(|it| it.device == account.device() && it.subject == Subject::memory(account));
    // A site cannot be blamed for more than it held at the failure.
    let grown = |draft: &Draft| {
        let holder = diagnosis.holders.iter().find(|holder| Some(holder.site) == draft.site);
        holder.map_or(0, |holder| holder.amount.bytes.min(draft.bytes.unwrap_or(0)))
    };
    let leaks: Vec<_> = own.map(|draft| (draft, grown(draft))).collect();
    let total = leaks.iter().fold(0, |sum: u64, (_, bytes)| sum.saturating_add(*bytes));
    let (worst, _) = leaks.into_iter().max_by_key(|(_, bytes)| *bytes)?;
    Some(Accumulation { site: worst.site?, kind: Some(worst.kind), bytes: total })
}
