//! A running job's phase, and which of its sites grow: the report's own judgement, made again now
//! and then.

use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::Result;
use memtrace_format::Nanos;

use crate::findings::{self, Settings};
use crate::frameworks::{self, Phase, Workload};
use crate::input::log::ProcessLog;
use crate::measure::growth::{Growth, Pace};
use crate::replay::{Account, Session};

/// Judging reads the whole log, so it then waits this many times as long as it took.
const PAUSE: u32 = 10;

pub(super) struct Judgement {
    /// By device. `None` while the run is too short to tell.
    pub devices: Option<BTreeMap<u32, DeviceGrowth>>,
    pub phase: Option<Phase>,
    /// The time of the last event that it covers.
    covers: Nanos,
    next_due: Instant,
}

pub(super) struct DeviceGrowth {
    pub pace: Pace,
    pub has_steps: bool,
    /// The most that can be in use.
    pub limit: Option<u64>,
    /// By their labels.
    pub sites: BTreeMap<String, Growth>,
}

impl Judgement {
    pub fn of(log: &ProcessLog, session: &Session, settings: &Settings) -> Result<Self> {
        let (began, mut watch) = (Instant::now(), settings.growth_watch());
        let mut workload = Workload::default();
        let trace = session.replay(&log.reopened()?, &mut [&mut workload, &mut watch])?;
        let mut growths = watch.finish(&trace)?;
        let piles = findings::accumulations(&growths, &trace, &workload)?;
        growths
            .sites
            .retain(|site| piles.iter().any(|it| it.account == site.account && it.has(site.id)));
        let device = |dev| {
            let account = Account::Device(dev);
            let sites =
                growths.of(account).map(|(site, it)| (trace.sites.get(site.id).label.clone(), it));
            let (pace, has_steps) = (growths.pace(account), growths.windows.follow_steps);
            let limit = frameworks::room_on(&trace, dev);
            (dev, DeviceGrowth { pace, has_steps, limit, sites: sites.collect() })
        };
        Ok(Self {
            devices: growths.are_known().then(|| trace.accounts.devices().map(device).collect()),
            phase: workload.phases.at(trace.end.seq),
            covers: trace.end.t,
            next_due: Instant::now() + PAUSE * began.elapsed(),
        })
    }

    /// `now` is the time of the log's latest event.
    pub fn is_stale(&self, now: Nanos) -> bool {
        now > self.covers && Instant::now() >= self.next_due
    }
}
