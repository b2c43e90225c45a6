//! The Fragmentation family. Its kinds share one watch of the pool, and one replay of its requests.

mod advice;
mod dead_blocks;
mod diagnosis;
mod fragments;
mod granularity;
pub(crate) mod inefficiency;
mod levers;
mod out_of_memory;
mod over_reserved;
mod piled;
#[cfg(test)]
mod tests;

use anyhow::Result;

use self::advice::Adviser;
use self::granularity::Granularity;
use super::{Analysis, Entry, Findings, Kind, Need, config};
use crate::base::units::{Bytes, MIB};
use crate::frameworks::{self, Workload};
use crate::input::log::ProcessLog;
use crate::measure::pools::{PoolWatch, Thresholds};
use crate::replay::{Block, Event, Observer, Replay, Session, Topics, Trace};

pub(crate) const ENTRY: Entry =
    Entry::of::<Pools>().needing(&[(&[fragments::KIND, inefficiency::KIND], Need::PoolContents)]);
pub(super) const ANALYSES: &[Entry] = &[ENTRY];

config! {
    /// Fragmentation causes a failure when free fragments reach the request and this share of the
    /// reserved bytes.
    critical_share: f64 = 0.1,
    /// It is a warning when the pool had to release its cache and retry this often.
    min_retries: u64 = 3,
    /// A warning also needs retries in this share of the steps.
    retry_share_of_steps: f64 = 0.1,
    /// Requests outgrow the cache when this many take a new segment although enough was free.
    min_avoidable_misses: u64 = 10,
    /// That is reported when reserved bytes peak this share above allocated bytes.
    outgrown_share: f64 = 0.25,
    /// Less waste than this in a pool is not reported.
    min_bytes: Bytes = Bytes(32 * MIB),
    /// With no pool, a site must lose this much to the driver's 2 MiB pages.
    min_page_waste: Bytes = Bytes(8 * MIB),
    /// How many holders, largest blocks and newest blocks `out_of_memory` lists.
    top: usize = 10,
    /// A pool's rates are judged from this many requests after the first step.
    min_requests: u64 = 50,
    /// `pool_inefficiency`: the cache should serve at least this share of the requests.
    min_hit_rate: f64 = 0.5,
    /// `pool_inefficiency`: at most this share of requests should miss while enough is free.
    max_avoidable_share: f64 = 0.3,
    /// `pool_inefficiency`: free fragments should be at most this share of the reserved bytes.
    max_fragmentation: f64 = 0.7,
    /// `pool_inefficiency`: the most rises through 85% of the device, and refusals, together.
    max_pressure_events: u64 = 5,
    /// `pool_inefficiency`: rounding should add less than this share to the peak.
    max_rounding_share: f64 = 0.1,
    /// `pool_inefficiency` warns when streams make a pool reserve this many times what is in use.
    max_reserved_ratio: f64 = 3.0,
    /// That warning also needs this much to be spared.
    warning_bytes: Bytes = Bytes(256 * MIB),
    /// A fixed set of streams has fewer than this.
    min_streams: u64 = 10,
    /// `pool_inefficiency`: a pool of the driver's may give memory back and refill this often.
    max_refills: u64 = 5,
}

impl Config {
    pub fn thresholds(&self) -> Thresholds {
        Thresholds {
            min_requests: self.min_requests,
            hit_rate: self.min_hit_rate,
            avoidable_share: self.max_avoidable_share,
            fragmentation: self.max_fragmentation,
            pressure_events: self.max_pressure_events,
            rounding_share: self.max_rounding_share,
            min_bytes: self.min_bytes.0,
        }
    }
}

struct Pools {
    config: Config,
    watch: PoolWatch,
    granularity: Granularity,
}

impl Observer for Pools {
    fn topics(&self) -> Topics {
        self.watch.topics()
    }

    fn observe(&mut self, event: &Event, replay: &Replay) {
        self.watch.observe(event, replay);
    }

    fn prepare(&mut self, trace: &Trace) {
        self.watch.prepare(trace);
    }

    #[inline]
    fn on_alloc(&mut self, block: &Block, trace: &Trace) {
        self.watch.on_alloc(block, trace);
        self.granularity.on_alloc(block, trace);
    }

    #[inline]
    fn on_free(&mut self, block: &Block, trace: &Trace) {
        self.watch.on_free(block, trace);
    }
}

impl Analysis for Pools {
    const NAME: &'static str = "fragmentation";
    const ABOUT: &'static str =
        "Why memory ran out, free bytes that serve no request, and how well a pool's cache works.";
    const KINDS: &'static [Kind] = &[fragments::KIND, out_of_memory::KIND, inefficiency::KIND];

    type Config = Config;

    fn new(config: Config, _: &Session, _: &ProcessLog) -> Self {
        Self { config, watch: frameworks::pool_watch(), granularity: Granularity::default() }
    }

    fn finish(self, trace: &Trace, workload: &Workload, findings: &mut Findings) -> Result<()> {
        let Self { config, watch, granularity } = self;
        let mut adviser = Adviser::new(trace, &watch);
        let diagnoses = diagnosis::diagnose(trace, &watch, &config, &findings.growths, workload)?;
        for diagnosis in &diagnoses {
            let draft = out_of_memory::draft(diagnosis, &config, &mut adviser, workload)?;
            out_of_memory::hand_in(draft, diagnosis, findings);
        }
        for pool in watch.stats.pools() {
            if let Some(draft) = over_reserved::draft(pool, &config, trace, &watch)? {
                findings.push(draft);
                continue;
            }
            let fragmentation = fragments::draft(pool, &diagnoses, &config, &mut adviser)?;
            let is_explained = fragmentation.is_some();
            let others = inefficiency::drafts(pool, is_explained, &config, &mut adviser)?;
            fragmentation.into_iter().chain(others).for_each(|draft| findings.push(draft));
        }
        for (dev, events) in watch.events.devices() {
            inefficiency::of_driver_pools(dev, events, &config)
                .for_each(|draft| findings.push(draft));
        }
        granularity.finish(trace, &config, findings);
        Ok(())
    }
}
