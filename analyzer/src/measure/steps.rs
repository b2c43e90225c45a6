//! Each device's memory in each step.

use std::collections::{BTreeMap, BTreeSet};

use super::levels::{Level, Levels};
use crate::replay::{Account, Amount, Block, Flag, Observer, Point, StepSpan, Topics, Trace};

/// Figures are of memory in use: tensors, and driver blocks that are not a pool's segments.
#[derive(Clone, Copy, Debug)]
pub(crate) struct StepTotal {
    pub span: StepSpan,
    pub allocated: Amount,
    pub before: u64,
    pub peak: u64,
    pub peak_at: Point,
    pub after: u64,
    /// All that is held from the driver at its end.
    pub driver_after: u64,
}

#[derive(Default)]
struct Device {
    now: Levels,
    /// Of the steps that have begun.
    totals: Vec<StepTotal>,
}

/// A table of a run's steps has no more rows than this.
const MAX_ROWS: usize = 1 << 16;

/// Which steps get a total.
pub(crate) enum Wanted {
    /// All, in groups if they are very many.
    All,
    Only(Vec<u64>),
    /// The second and the last: the first has set-up in it.
    SecondAndLast,
}

pub(crate) struct StepTotals {
    wanted: Wanted,
    spans: Vec<StepSpan>,
    devices: BTreeMap<u32, Device>,
}

impl Observer for StepTotals {
    fn topics(&self) -> Topics {
        Topics::LIFETIMES
    }

    fn prepare(&mut self, trace: &Trace) {
        let Some((first, last)) = range_of(trace) else { return };
        let group = |from: u64, to: u64| {
            let (first, last) = (trace.steps.span(from)?, trace.steps.span(to)?);
            Some(StepSpan { last: last.last, end: last.end, ..first })
        };
        let each = |steps: &[u64]| {
            let steps = BTreeSet::from_iter(steps).into_iter().filter(|step| **step >= first);
            steps.filter_map(|&step| trace.steps.span(step)).collect()
        };
        self.spans = match &self.wanted {
            Wanted::All => {
                let size = (last - first + 1).div_ceil(MAX_ROWS as u64);
                let firsts = (first..=last).step_by(size as usize);
                firsts.filter_map(|from| group(from, last.min(from + size - 1))).collect()
            }
            Wanted::Only(steps) => each(steps),
            Wanted::SecondAndLast => each(&[first.max(2), last]),
        };
    }

    fn on_alloc(&mut self, block: &Block, _: &Trace) {
        self.apply(block, block.born, Levels::add);
    }

    fn on_free(&mut self, block: &Block, _: &Trace) {
        self.apply(block, block.died, Levels::remove);
    }
}

impl StepTotals {
    pub fn new(wanted: Wanted) -> Self {
        Self { wanted, spans: Vec::new(), devices: BTreeMap::new() }
    }

    pub fn take(&mut self, dev: u32) -> Vec<StepTotal> {
        let mut device = self.devices.remove(&dev).unwrap_or_default();
        device.begin_steps(&self.spans, u64::MAX);
        device.totals
    }

    fn apply(&mut self, block: &Block, at: Point, change: fn(&mut Levels, &Block)) {
        let Some(Account::Device(dev)) = block.home() else { return };
        let device = self.devices.entry(dev).or_default();
        device.begin_steps(&self.spans, at.seq);
        change(&mut device.now, block);
        let Some(total) = device.totals.last_mut().filter(|total| at.seq < total.span.end.seq)
        else {
            return;
        };
        (total.after, total.driver_after) = (device.now.in_use, device.now.driver);
        if Level::InUse.includes(block) && at == block.born && !block.has(Flag::Woken) {
            total.allocated += Amount::of(block);
        }
        if device.now.in_use > total.peak {
            (total.peak, total.peak_at) = (device.now.in_use, at);
        }
    }
}

impl Device {
    fn begin_steps(&mut self, spans: &[StepSpan], seq: u64) {
        while let Some(&span) = spans.get(self.totals.len()).filter(|span| span.start.seq <= seq) {
            self.totals.push(StepTotal {
                span,
                allocated: Amount::default(),
                before: self.now.in_use,
                peak: self.now.in_use,
                peak_at: Point { seq: span.start.seq.saturating_sub(1), ..span.start },
                after: self.now.in_use,
                driver_after: self.now.driver,
            });
        }
    }
}

pub(crate) fn find(totals: &[StepTotal], step: u64) -> Option<&StepTotal> {
    totals.iter().find(|total| (total.span.first..=total.span.last).contains(&step))
}

/// The first and last of the steps whose blocks are all in the log.
pub(crate) fn range_of(trace: &Trace) -> Option<(u64, u64)> {
    let from = trace.fold.as_ref().map_or(0, |fold| fold.end().seq + 1);
    let first = trace.steps.spans().find(|span| span.start.seq >= from)?;
    Some((first.first, trace.steps.last))
}
