//! A pool's figures, its score, and the tests by which it needs attention.

use serde::Serialize;

use super::rules::DevicePool;
use super::{DeviceEvents, PoolUse};
use crate::base::units::share;
use crate::replay::Trace;

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct Figures {
    pub allocations: u64,
    pub frees: u64,
    pub hits: Option<u64>,
    pub misses: Option<u64>,
    /// Misses while the pool had at least the request in free bytes.
    pub avoidable_misses: Option<u64>,
    /// In percent, without the first step.
    pub hit_rate: Option<f64>,
    pub cache_efficiency: Option<f64>,
    pub peak_allocated_bytes: u64,
    pub allocated_bytes: u64,
    /// The peak without tensors that are asleep, or that lie in other memory than the device's.
    pub peak_on_device_bytes: Option<u64>,
    pub peak_requested_bytes: Option<u64>,
    pub peak_reserved_bytes: Option<u64>,
    pub reserved_bytes: Option<u64>,
    pub mean_allocation_bytes: Option<u64>,
    pub efficiency: Option<f64>,
    pub fragmentation: Option<f64>,
    /// Block bytes that nobody asked for, at the peak.
    pub rounding_bytes: Option<u64>,
    pub pressure_events: u64,
    pub retries: Option<u64>,
    pub flushes: Option<u64>,
    pub flush_time_ns: Option<u64>,
    pub score: Option<f64>,
    /// The requests that the two rates rest on.
    #[serde(skip)]
    pub warm_requests: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Symptom {
    LowHitRate,
    AvoidableMisses,
    Fragmented,
    Pressure,
    Rounding,
}

impl Symptom {
    pub fn word(self) -> &'static str {
        match self {
            Self::LowHitRate => "low_hit_rate",
            Self::AvoidableMisses => "avoidable_misses",
            Self::Fragmented => "fragmented",
            Self::Pressure => "pressure",
            Self::Rounding => "rounding",
        }
    }
}

/// `pool_inefficiency`'s settings.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Thresholds {
    pub min_requests: u64,
    pub hit_rate: f64,
    pub avoidable_share: f64,
    pub fragmentation: f64,
    pub pressure_events: u64,
    pub rounding_share: f64,
    pub min_bytes: u64,
}

impl Figures {
    /// `fragmentation` is the ratio at the peak or the failure, which costs a pass to measure.
    pub fn new(
        trace: &Trace,
        DevicePool { dev, id }: DevicePool,
        stats: Option<&PoolUse>,
        events: &DeviceEvents,
        fragmentation: Option<f64>,
    ) -> Self {
        let totals = trace.accounts.device(dev).cloned().unwrap_or_default();
        let tally = totals.pools.get(&id).map_or(totals.driver, |pool| pool.tensors);
        let basics = Self {
            allocations: tally.allocations,
            frees: tally.frees,
            peak_allocated_bytes: tally.peak,
            allocated_bytes: tally.live,
            pressure_events: events.pressure_rises + events.refusals,
            ..Self::default()
        };
        let Some((pool, stats)) = totals.pools.get(&id).zip(stats) else {
            let own =
                trace.usages.rows().iter().filter(|usage| usage.account.device() == Some(dev));
            let bytes = own.fold(0, |sum: u64, usage| sum.saturating_add(usage.allocated.bytes));
            return Self { mean_allocation_bytes: bytes.checked_div(tally.allocations), ..basics };
        };
        let (all, warm) = (stats.all, stats.warm);
        let rate = |bad| (warm.count > 0).then(|| 100.0 * share(warm.count - bad, warm.count));
        let (hit_rate, cache_efficiency) = (rate(warm.misses), rate(warm.avoidable_misses));
        let efficiency = (pool.peak_reserved > 0).then(|| share(tally.peak, pool.peak_reserved));
        let score = || {
            let terms = 0.4 * hit_rate? + 30.0 * efficiency? + 0.1 * cache_efficiency?;
            Some(terms + 20.0 * (1.0 - fragmentation?))
        };
        Self {
            hits: Some(all.count - all.misses),
            misses: Some(all.misses),
            avoidable_misses: Some(all.avoidable_misses),
            hit_rate,
            cache_efficiency,
            // `stats` does not cover the folded part of a log.
            peak_on_device_bytes: trace.fold.is_none().then_some(stats.peak_on_device),
            peak_requested_bytes: Some(stats.peak_requested),
            peak_reserved_bytes: Some(pool.peak_reserved),
            reserved_bytes: Some(pool.reserved),
            mean_allocation_bytes: all.bytes.checked_div(all.count),
            efficiency,
            fragmentation,
            rounding_bytes: Some(stats.peak.allocated.saturating_sub(stats.peak.requested)),
            retries: Some(events.retries.len() as u64),
            flushes: Some(events.flushes.len() as u64),
            flush_time_ns: Some(events.flush_ns).filter(|_| !trace.coverage.is_snapshot()),
            score: score(),
            warm_requests: warm.count,
            ..basics
        }
    }

    pub fn symptoms(&self, limits: &Thresholds) -> Vec<Symptom> {
        let is_below = |rate: Option<f64>, share: f64| {
            self.warm_requests >= limits.min_requests
                && rate.is_some_and(|rate| rate < 100.0 * share)
        };
        let (ratio, rounding) =
            (self.fragmentation.unwrap_or(0.0), self.rounding_bytes.unwrap_or(0));
        let fragments = (ratio * self.peak_reserved_bytes.unwrap_or(0) as f64) as u64;
        let rounding_share = share(rounding, self.peak_allocated_bytes);
        let tests = [
            (Symptom::LowHitRate, is_below(self.hit_rate, limits.hit_rate)),
            (
                Symptom::AvoidableMisses,
                is_below(self.cache_efficiency, 1.0 - limits.avoidable_share),
            ),
            (Symptom::Fragmented, ratio > limits.fragmentation && fragments >= limits.min_bytes),
            (Symptom::Pressure, self.pressure_events > limits.pressure_events),
            (
                Symptom::Rounding,
                rounding_share >= limits.rounding_share && rounding >= limits.min_bytes,
            ),
        ];
        tests.into_iter().filter(|(_, holds)| *holds).map(|(symptom, _)| symptom).collect()
    }
}
