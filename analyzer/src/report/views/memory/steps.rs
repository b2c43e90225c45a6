//! `show steps`: memory and time in each step, and two steps compared by site.

use std::collections::BTreeMap;

use anyhow::Result;
use memtrace_format::Nanos;
use serde::Serialize;

use crate::base::units::change;
use crate::frameworks::{Phase, Workload};
use crate::measure::steps::{self, StepTotal, StepTotals, Wanted};
use crate::replay::{Account, Session, StepSource, Trace};
use crate::report::PhasePeak;
use crate::report::views::Covered;
use crate::symbols::{Site, source_line};

#[derive(Serialize)]
pub(crate) struct StepsView {
    pub devices: Vec<DeviceSteps>,
    #[serde(skip)]
    pub top: Option<usize>,
}

#[derive(Serialize)]
pub(crate) struct DeviceSteps {
    #[serde(flatten)]
    pub process: Covered,
    pub device: u32,
    pub step_source: StepSource,
    pub phases: Vec<PhasePeak>,
    pub steps: Vec<Step>,
    pub comparison: Option<Comparison>,
}

/// Bytes are of memory in use, which leaves out a pool's cache.
#[derive(Serialize)]
pub(crate) struct Step {
    pub step: u64,
    /// The same as `step`, unless the run is so long that a row stands for several.
    pub last_step: u64,
    /// These two are `None` in a snapshot with no times.
    pub start_ns: Option<Nanos>,
    pub duration_ns: Option<Nanos>,
    pub phases: Vec<Phase>,
    pub peak_phase: Option<Phase>,
    pub allocations: u64,
    pub allocated_bytes: u64,
    pub peak_bytes: u64,
    pub end_bytes: u64,
    pub change_bytes: i64,
    /// Held from the driver at its end, with the cache.
    pub driver_bytes: u64,
}

#[derive(Serialize)]
pub(crate) struct Comparison {
    pub steps: [u64; 2],
    /// Those that differ most come first.
    pub sites: Vec<Compared>,
}

/// Each figure is given for both steps.
#[derive(Serialize, Default)]
pub(crate) struct Compared {
    pub site: Site,
    pub source: Option<String>,
    pub end_bytes: [u64; 2],
    pub at_peak_bytes: [u64; 2],
    pub allocated_bytes: [u64; 2],
}

impl StepsView {
    /// Without `compare`, the second step is compared with the last: the first has set-up in it.
    pub fn build(session: &Session, compare: Option<[u64; 2]>, top: Option<usize>) -> Result<Self> {
        let processes = session.map(|log| {
            let pair = compare.map_or(Wanted::SecondAndLast, |pair| Wanted::Only(pair.into()));
            let [mut rows, mut pair] = [Wanted::All, pair].map(StepTotals::new);
            let mut workload = Workload::default();
            let trace = session.replay(log, &mut [&mut rows, &mut pair, &mut workload])?;
            let range = steps::range_of(&trace);
            let devices = session.devices(&trace).filter(|_| range.is_some());
            let devices: Result<Vec<_>> = devices
                .map(|dev| {
                    let totals = pair.take(dev);
                    let pair = match (compare, totals.as_slice()) {
                        (Some([a, b]), _) => steps::find(&totals, a).zip(steps::find(&totals, b)),
                        (None, [second, last]) => Some((second, last)),
                        (None, _) => None,
                    };
                    DeviceSteps::of(dev, &rows.take(dev), pair, &trace, &workload)
                })
                .collect();
            Ok((devices?, range))
        })?;
        let ranges: Vec<_> = processes.iter().filter_map(|(_, range)| *range).collect();
        let exists = |step: &u64| ranges.iter().any(|(first, last)| (first..=last).contains(&step));
        if let Some(missing) = compare.into_iter().flatten().find(|step| !exists(step)) {
            return Err(super::no_such_step(missing, ranges.into_iter()));
        }
        Ok(Self { devices: processes.into_iter().flat_map(|(devices, _)| devices).collect(), top })
    }
}

impl DeviceSteps {
    fn of(
        dev: u32,
        totals: &[StepTotal],
        pair: Option<(&StepTotal, &StepTotal)>,
        trace: &Trace,
        workload: &Workload,
    ) -> Result<Self> {
        Ok(Self {
            process: Covered::of(trace),
            device: dev,
            step_source: trace.steps.source.clone(),
            phases: PhasePeak::all(workload, dev, trace),
            steps: totals.iter().map(|total| Step::of(total, trace, workload)).collect(),
            comparison: pair.map(|(a, b)| Comparison::of([a, b], dev, trace)).transpose()?,
        })
    }
}

impl Step {
    fn of(total: &StepTotal, trace: &Trace, workload: &Workload) -> Self {
        let span = total.span;
        Self {
            step: span.first,
            last_step: span.last,
            start_ns: trace.coverage.times.then_some(span.start.t),
            duration_ns: trace.coverage.times.then(|| span.end.t.saturating_sub(span.start.t)),
            phases: workload.phases.during(span.start.seq, span.end.seq),
            peak_phase: workload.phases.at(total.peak_at.seq),
            allocations: total.allocated.blocks,
            allocated_bytes: total.allocated.bytes,
            peak_bytes: total.peak,
            end_bytes: total.after,
            change_bytes: change(total.before, total.after),
            driver_bytes: total.driver_after,
        }
    }
}

impl Comparison {
    fn of(steps: [&StepTotal; 2], dev: u32, trace: &Trace) -> Result<Self> {
        let mut sites = BTreeMap::<_, Compared>::new();
        trace.each_block(|block| {
            for (side, StepTotal { span, peak_at, .. }) in steps.into_iter().enumerate() {
                let overlaps = block.born.seq < span.end.seq && block.died.seq >= span.start.seq;
                if !overlaps || block.account() != Some(Account::Device(dev)) {
                    continue;
                }
                let site = sites.entry(trace.site_of(block)).or_default();
                let add = |figure: &mut [u64; 2], counts: bool| {
                    figure[side] = figure[side].saturating_add(block.size * u64::from(counts));
                };
                add(&mut site.end_bytes, block.died.seq >= span.end.seq);
                add(&mut site.at_peak_bytes, block.is_live_at(peak_at.seq));
                add(&mut site.allocated_bytes, block.born.seq >= span.start.seq);
            }
        })?;
        let sites = sites.into_iter().map(|(id, figures)| {
            let site = trace.sites.get(id).clone();
            let source = site.frame.as_ref().and_then(|frame| source_line(frame, &trace.header));
            Compared { site, source, ..figures }
        });
        let mut sites: Vec<_> = sites.collect();
        sites.sort_by_key(|site| !site.difference());
        Ok(Self { steps: steps.map(|total| total.span.first), sites })
    }
}

impl Compared {
    pub fn figures(&self) -> [[u64; 2]; 3] {
        [self.end_bytes, self.at_peak_bytes, self.allocated_bytes]
    }

    pub fn difference(&self) -> u64 {
        self.figures().into_iter().map(|[a, b]| a.abs_diff(b)).max().unwrap_or(0)
    }
}
