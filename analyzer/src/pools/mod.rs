//! A framework's pool as the log shows it, and as it would be under other settings.

mod deferrals;
mod failures;
mod figures;
mod forecast;
mod incidents;
mod map;
mod moment;
mod rerun;
mod survey;

pub(crate) use failures::Failure;
pub(crate) use figures::{Figures, Symptom, Thresholds};
pub(crate) use forecast::{Forecast, Question, Scenario};
pub(crate) use incidents::{DeviceIncidents, DriverPoolUse, Incidents};
pub(crate) use map::{PoolMap, SegmentKind};
pub(crate) use moment::{Holder, Moment, Split};
pub(crate) use survey::{DeviceSurvey, Survey};

use crate::replay::{Block, Event, Observer, Point, Replay, Topics, Trace};

/// Gathers, in a replay's two passes, all that this module needs besides the trace.
#[derive(Default)]
pub(crate) struct PoolWatch {
    pub incidents: Incidents,
    pub survey: Survey,
}

impl PoolWatch {
    /// The failure that ended the run, or else the peak of the pool's tensors.
    pub fn worst_point(&self, dev: u32) -> Option<Point> {
        let peak = self.survey.of(dev)?.peak.at;
        Some(self.incidents.failures.fatal_on(dev).map_or(peak, |failure| failure.at))
    }

    /// The pool at its worst point. `None` for a device with no pool.
    pub fn map(&self, trace: &Trace, dev: u32) -> anyhow::Result<Option<PoolMap>> {
        let Some(at) = self.worst_point(dev) else { return Ok(None) };
        let failed_request_bytes = self.incidents.failures.fatal_on(dev).and_then(|it| it.size);
        Ok(Some(PoolMap {
            failed_request_bytes,
            ..PoolMap::of(&Moment::at(trace, dev, at)?, trace)
        }))
    }
}

impl Observer for PoolWatch {
    fn topics(&self) -> Topics {
        Topics::BLOCKS | Topics::OPS | Topics::RECORDS | Topics::SWEEP
    }

    fn observe(&mut self, event: &Event, replay: &Replay) {
        self.incidents.observe(event, replay);
    }

    fn prepare(&mut self, trace: &Trace) {
        self.incidents.finish(trace);
        self.survey = Survey::new(trace);
    }

    #[inline]
    fn born(&mut self, block: &Block, trace: &Trace) {
        self.survey.born(block, trace);
    }

    #[inline]
    fn died(&mut self, block: &Block, _: &Trace) {
        self.survey.died(block);
    }
}

/// The step that a record is in, counting one that never finished. `None` outside any loop.
pub(crate) fn step_at(trace: &Trace, seq: u64) -> Option<u64> {
    Some(trace.steps.of(seq)).filter(|&step| step > 0)
}
