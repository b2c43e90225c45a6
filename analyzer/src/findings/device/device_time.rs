//! How long each device was busy with a process's work. It finds nothing, and fills the summary.

use anyhow::Result;

use crate::findings::{Analysis, Findings, Kind};
use crate::frameworks::Workload;
use crate::input::log::ProcessLog;
use crate::measure::timing::Activity;
use crate::replay::{Event, Observer, Replay, Session, Topics, Trace};

pub(super) struct DeviceTime(Activity);

impl Observer for DeviceTime {
    fn topics(&self) -> Topics {
        self.0.topics()
    }

    fn observe(&mut self, event: &Event, replay: &Replay) {
        self.0.observe(event, replay);
    }
}

impl Analysis for DeviceTime {
    const NAME: &'static str = "device_time";
    const ABOUT: &'static str = "How long each device was busy, for the summary.";
    const KINDS: &'static [Kind] = &[];

    type Config = ();

    fn new((): (), _: &Session, _: &ProcessLog) -> Self {
        Self(Activity::default())
    }

    fn finish(self, trace: &Trace, _: &Workload, findings: &mut Findings) -> Result<()> {
        for (dev, busy) in self.0.0 {
            let figures = findings.device(dev);
            figures.busy_ns = Some(busy.total_ns());
            figures.utilisation = Some(busy.share(trace.start.t, trace.end.t));
        }
        Ok(())
    }
}
