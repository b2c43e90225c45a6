//! Time on the device: by kernel, by graph, by scope, and for each device as a whole.

use std::collections::BTreeMap;

use memtrace_format::{Nanos, StackId, Stream};
use rustc_hash::FxHashMap;

use crate::replay::{Event, KernelIndex, Observer, Replay, ScopeId, Topics, Work, WorkKind};

/// Distinct launch shapes kept for one kernel. Further grids are counted without their size.
const MAX_SHAPES: usize = 256;
/// Busy stretches kept open for work on other streams that is reported later.
const MAX_OPEN_STRETCHES: usize = 4096;

/// Calls that queued work, and the device's time for those of them that were timed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Times {
    pub calls: u64,
    pub api_ns: Nanos,
    pub timed: u64,
    total: Nanos,
    least: Option<Nanos>,
    most: Option<Nanos>,
    /// Calls whose start on the device is known, and their waits between the call and that start.
    started: u64,
    queued: Nanos,
}

impl Times {
    pub fn called(&mut self, work: &Work) {
        self.add(&Self { calls: 1, api_ns: work.dur, ..Self::default() });
    }

    pub fn ran(&mut self, work: &Work, start: Option<Nanos>, dur: Nanos) {
        let queued = start.map_or(0, |start| start.saturating_sub(work.t.saturating_add(work.dur)));
        let (least, most, started) = (Some(dur), Some(dur), start.is_some().into());
        self.add(&Self { timed: 1, total: dur, least, most, started, queued, ..Self::default() });
    }

    pub fn add(&mut self, more: &Self) {
        self.calls += more.calls;
        self.api_ns = self.api_ns.saturating_add(more.api_ns);
        self.timed += more.timed;
        self.total = self.total.saturating_add(more.total);
        self.least = self.least.into_iter().chain(more.least).min();
        self.most = self.most.max(more.most);
        self.started += more.started;
        self.queued = self.queued.saturating_add(more.queued);
    }

    pub fn total_ns(&self) -> Option<Nanos> {
        (self.timed > 0).then_some(self.total)
    }

    pub fn mean_ns(&self) -> Option<Nanos> {
        self.total.checked_div(self.timed)
    }

    pub fn min_ns(&self) -> Option<Nanos> {
        self.least
    }

    pub fn max_ns(&self) -> Option<Nanos> {
        self.most
    }

    pub fn mean_queue_ns(&self) -> Option<Nanos> {
        self.queued.checked_div(self.started)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Shape {
    pub grid: Option<[u32; 3]>,
    pub block: [u32; 3],
    pub dynamic_shared: u32,
}

/// One kernel on one device. Launches inside a graph are not here: a graph is timed as a whole.
#[derive(Debug, Default)]
pub(crate) struct KernelTiming {
    pub by_stack: FxHashMap<StackId, Times>,
    pub shapes: FxHashMap<Shape, u64>,
}

/// The time during which a device had any work, however many streams overlapped.
#[derive(Debug, Default)]
pub(crate) struct Busy {
    /// Disjoint stretches, by start.
    open: BTreeMap<Nanos, Nanos>,
    closed_ns: Nanos,
    closed_until: Nanos,
    stream_ends: FxHashMap<Stream, Nanos>,
}

impl Busy {
    fn add(&mut self, start: Nanos, end: Nanos) {
        let (mut start, mut end) = (start.max(self.closed_until), end.max(self.closed_until));
        while let Some((&from, &to)) = self.open.range(..=end).next_back().filter(|s| *s.1 >= start)
        {
            self.open.remove(&from);
            (start, end) = (start.min(from), end.max(to));
        }
        self.open.insert(start, end);
        if self.open.len() > MAX_OPEN_STRETCHES
            && let Some((from, to)) = self.open.pop_first()
        {
            (self.closed_ns, self.closed_until) = (self.closed_ns + (to - from), to);
        }
    }

    /// With no known start, work began when it was queued or when its stream fell free.
    fn ran(&mut self, work: &Work, start: Option<Nanos>, dur: Nanos) {
        if self.stream_ends.len() > MAX_OPEN_STRETCHES {
            self.stream_ends.clear();
        }
        let stream_end = self.stream_ends.entry(work.stream).or_default();
        // Starts are rounded, and one stream's work never overlaps.
        let is_shared = work.stream == Stream::PER_THREAD && start.is_some();
        let start = start.unwrap_or(work.t).max(if is_shared { 0 } else { *stream_end });
        *stream_end = start.saturating_add(dur);
        self.add(start, start.saturating_add(dur));
    }

    pub fn total_ns(&self) -> Nanos {
        self.closed_ns + self.open.iter().map(|(from, to)| to - from).sum::<Nanos>()
    }

    /// The share of `from..until` that was busy. Work may outlast the last call that was logged.
    pub fn share(&self, from: Nanos, until: Nanos) -> f64 {
        let until = until.max(self.open.last_key_value().map_or(0, |(_, end)| *end));
        (self.total_ns() as f64 / until.saturating_sub(from).max(1) as f64).min(1.0)
    }
}

/// Only devices that had timed work are in it.
#[derive(Debug, Default)]
pub(crate) struct Activity(pub BTreeMap<u32, Busy>);

impl Observer for Activity {
    fn topics(&self) -> Topics {
        Topics::TIMES
    }

    fn observe(&mut self, event: &Event, _: &Replay) {
        if let Event::Timed { work, start, dur } = *event {
            self.0.entry(work.dev).or_default().ran(work, start, dur);
        }
    }
}

/// Each key starts with the device.
#[derive(Debug, Default)]
pub(crate) struct Timing {
    pub kernels: FxHashMap<(u32, KernelIndex), KernelTiming>,
    pub graphs: FxHashMap<(u32, StackId), Times>,
    /// Kernels, graphs and copies, by the innermost scope that queued them.
    pub scopes: FxHashMap<(u32, ScopeId), Times>,
}

impl Timing {
    fn update(&mut self, work: &Work, change: impl Fn(&mut Times)) {
        match work.kind {
            WorkKind::Launch { kernel, .. } => {
                let kernel = self.kernels.entry((work.dev, kernel)).or_default();
                change(kernel.by_stack.entry(work.stack).or_default());
            }
            WorkKind::Graph => change(self.graphs.entry((work.dev, work.stack)).or_default()),
            WorkKind::Copy { .. } => {}
            WorkKind::Set { .. } | WorkKind::Mark => return,
        }
        change(self.scopes.entry((work.dev, work.scope)).or_default());
    }
}

impl Observer for Timing {
    fn topics(&self) -> Topics {
        Topics::OPS | Topics::TIMES
    }

    fn observe(&mut self, event: &Event, _: &Replay) {
        match *event {
            Event::Op(op) => {
                let work = &op.work;
                self.update(work, |times| times.called(work));
                if let WorkKind::Launch { kernel, grid, block, shared } = work.kind {
                    let shapes = &mut self.kernels.entry((work.dev, kernel)).or_default().shapes;
                    let mut shape = Shape { grid: Some(grid), block, dynamic_shared: shared };
                    if shapes.len() >= MAX_SHAPES && !shapes.contains_key(&shape) {
                        shape.grid = None;
                    }
                    *shapes.entry(shape).or_default() += 1;
                }
            }
            Event::Timed { work, start, dur } => {
                self.update(work, |times| times.ran(work, start, dur));
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_work_is_busy_once() {
        let mut busy = Busy::default();
        [(10, 30), (50, 60), (20, 40), (35, 55), (90, 100)]
            .iter()
            .for_each(|&(a, b)| busy.add(a, b));
        assert_eq!((busy.total_ns(), busy.share(0, 200)), (60, 0.3));
    }

    #[test]
    fn a_long_run_keeps_its_total_and_few_stretches() {
        let mut busy = Busy::default();
        (0..10_000).for_each(|turn| busy.add(10 * turn, 10 * turn + 3));
        assert_eq!((busy.total_ns(), busy.open.len()), (30_000, MAX_OPEN_STRETCHES));
    }
}
