//! Frameworks' pools as the log shows them, and the requests that failed.

mod deferrals;
mod events;
mod failures;
mod figures;
pub(crate) mod graphs;
mod layout;
mod map;
mod rules;
mod stats;
pub(crate) mod streams;

use anyhow::Result;

use crate::replay::{Account, Block, Event, Observer, Point, Replay, Topics, Trace};

pub(crate) use deferrals::Deferrals;
pub(crate) use events::{DeviceEvents, DriverPoolUse, PoolEvents};
pub(crate) use failures::Failure;
pub(crate) use figures::{Figures, Symptom, Thresholds};
pub(crate) use layout::{Pinner, PoolLayout, SegmentKind, Split};
pub(crate) use map::PoolMap;
pub(crate) use rules::{DevicePool, PoolRules, RulesOf};
pub(crate) use stats::{PoolStats, PoolUse, is_usable_segment};

/// Gathers, in a replay's two passes, all that this module needs besides the trace.
pub(crate) struct PoolWatch {
    pub events: PoolEvents,
    pub stats: PoolStats,
    rules: RulesOf,
}

impl PoolWatch {
    pub fn new(rules: RulesOf) -> Self {
        Self { events: PoolEvents::default(), stats: PoolStats::default(), rules }
    }

    /// The failure that ended the run, or else the peak of the pool's tensors.
    pub fn worst_point(&self, pool: DevicePool) -> Option<Point> {
        let peak = self.stats.of(pool)?.peak.at;
        Some(self.events.failures.fatal_on(pool.dev).map_or(peak, |failure| failure.at))
    }

    pub fn layout(&self, trace: &Trace, pool: DevicePool, at: Point) -> Result<PoolLayout> {
        PoolLayout::at(trace, self.rules, pool.dev, Some(pool.id), at)
    }

    /// The pool at each of the rising `points`.
    pub fn layouts(
        &self,
        trace: &Trace,
        pool: DevicePool,
        points: &[Point],
        visit: impl FnMut(PoolLayout),
    ) -> Result<()> {
        let account = Account::Device(pool.dev);
        PoolLayout::visit(trace, self.rules, account, Some(pool.id), points, visit)
    }

    /// The pool at its worst point. `None` if it was never used.
    pub fn map(&self, trace: &Trace, pool: DevicePool) -> Result<Option<PoolMap>> {
        let Some(at) = self.worst_point(pool) else { return Ok(None) };
        let failed_request_bytes = self.events.failures.fatal_on(pool.dev).and_then(|it| it.size);
        let map = PoolMap::of(&self.layout(trace, pool, at)?, trace);
        Ok(Some(PoolMap { failed_request_bytes, ..map }))
    }
}

impl Observer for PoolWatch {
    fn topics(&self) -> Topics {
        Topics::BLOCKS | Topics::OPS | Topics::SCOPES | Topics::RECORDS | Topics::LIFETIMES
    }

    fn observe(&mut self, event: &Event, replay: &Replay) {
        self.events.observe(event, replay);
    }

    fn prepare(&mut self, trace: &Trace) {
        self.events.finish(trace, self.rules);
        self.stats = PoolStats::new(trace);
    }

    #[inline]
    fn on_alloc(&mut self, block: &Block, trace: &Trace) {
        self.stats.on_alloc(block, trace);
    }

    #[inline]
    fn on_free(&mut self, block: &Block, _: &Trace) {
        self.stats.on_free(block);
    }
}
