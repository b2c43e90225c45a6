//! Copies, totalled by route, size and stack.

use std::sync::Arc;

use memtrace_format::{Direction, Handle, Nanos, Record, StackId};
use rustc_hash::FxHashMap;

use super::timing::Times;
use crate::replay::{Event, Observer, Replay, Side, Topics, Work, WorkKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Route {
    pub from: Side,
    pub to: Side,
}

impl Route {
    /// Managed memory counts as the device's, which is where a program means it to be.
    pub fn direction(self) -> &'static str {
        let on_host = |side| matches!(side, Side::Pinned | Side::Pageable);
        match (on_host(self.from), on_host(self.to)) {
            (true, true) => "host to host",
            (true, false) => "host to device",
            (false, true) => "device to host",
            (false, false) if self.pair().is_some() => "between devices",
            (false, false) => "within a device",
        }
    }

    /// The slowest sort of memory at either end, unless both are a device's own.
    pub fn memory(self) -> Option<&'static str> {
        match self.from.max(self.to) {
            Side::Pageable => Some("pageable"),
            Side::Pinned => Some("pinned"),
            Side::Managed => Some("managed"),
            Side::Device(_) => None,
        }
    }

    pub fn pair(self) -> Option<(u32, u32)> {
        match (self.from, self.to) {
            (Side::Device(from), Side::Device(to)) if from != to => Some((from, to)),
            _ => None,
        }
    }

    /// The device of a copy to or from the host, and the host's end.
    pub fn across_bus(self) -> Option<(u32, Side)> {
        match (self.from.min(self.to), self.from.max(self.to)) {
            (Side::Device(dev), host @ (Side::Pinned | Side::Pageable)) => Some((dev, host)),
            _ => None,
        }
    }
}

pub(crate) fn copy_name(from: Side, to: Side) -> String {
    let side = |side| match side {
        Side::Device(dev) => format!("device {dev}"),
        Side::Managed => "managed memory".into(),
        Side::Pinned => "pinned host".into(),
        Side::Pageable => "pageable host".into(),
    };
    format!("copy from {} to {}", side(from), side(to))
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Flow {
    pub times: Times,
    pub bytes: u64,
    timed_bytes: u64,
    /// Bytes a second of the fastest copy.
    pub best_rate: Option<f64>,
    /// When the first and the last were queued.
    pub span: Option<(Nanos, Nanos)>,
}

impl Flow {
    pub fn add(&mut self, more: &Self) {
        self.times.add(&more.times);
        self.bytes = self.bytes.saturating_add(more.bytes);
        self.timed_bytes = self.timed_bytes.saturating_add(more.timed_bytes);
        self.best_rate = self.best_rate.into_iter().chain(more.best_rate).reduce(f64::max);
        let spans = self.span.into_iter().chain(more.span);
        self.span = spans.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    }

    /// Bytes a second: all timed bytes over all their time, so that small copies weigh little.
    pub fn rate(&self) -> Option<f64> {
        rate(self.timed_bytes, self.times.total_ns()?)
    }
}

fn rate(bytes: u64, nanoseconds: Nanos) -> Option<f64> {
    (nanoseconds > 0).then(|| bytes as f64 * 1e9 / nanoseconds as f64)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum SizeClass {
    Tiny,
    Middling,
    Large,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct FlowKey {
    pub route: Route,
    pub size: SizeClass,
    /// The device whose stream ran them.
    pub dev: u32,
    pub stack: StackId,
}

#[derive(Debug)]
pub(crate) struct Copies {
    pub flows: FxHashMap<FlowKey, Flow>,
    /// Count and bytes by device and direction. A graph says no more about its copies.
    pub in_graphs: FxHashMap<(u32, Direction), (u64, u64)>,
    graphs: FxHashMap<Handle, Arc<[(Direction, u64)]>>,
    tiny_bytes: u64,
    large_bytes: u64,
}

impl Copies {
    /// Copies of at most `tiny_bytes`, and of at least `large_bytes`, are totalled apart.
    pub fn new(tiny_bytes: u64, large_bytes: u64) -> Self {
        let (flows, in_graphs, graphs) = Default::default();
        Self { flows, in_graphs, graphs, tiny_bytes, large_bytes }
    }

    fn update(&mut self, work: &Work, change: impl FnOnce(&mut Flow, u64)) {
        let WorkKind::Copy { from, to, bytes } = work.kind else { return };
        let size = match bytes {
            _ if bytes >= self.large_bytes => SizeClass::Large,
            _ if bytes <= self.tiny_bytes => SizeClass::Tiny,
            _ => SizeClass::Middling,
        };
        let key = FlowKey { route: Route { from, to }, size, dev: work.dev, stack: work.stack };
        let mut one = Flow::default();
        change(&mut one, bytes);
        self.flows.entry(key).or_default().add(&one);
    }
}

impl Observer for Copies {
    fn topics(&self) -> Topics {
        Topics::OTHER_OPS | Topics::TIMES | Topics::RECORDS
    }

    fn observe(&mut self, event: &Event, _: &Replay) {
        match *event {
            Event::Op(op) => match op.record {
                Record::GraphLaunch(launch) => {
                    for &(direction, bytes) in
                        self.graphs.get(&launch.exec).into_iter().flat_map(|c| c.iter())
                    {
                        let total = self.in_graphs.entry((launch.dev, direction)).or_default();
                        *total = (total.0 + 1, total.1.saturating_add(bytes));
                    }
                }
                _ => self.update(&op.work, |flow, bytes| {
                    flow.times.called(&op.work);
                    (flow.bytes, flow.span) = (bytes, Some((op.work.t, op.work.t)));
                }),
            },
            Event::Timed { work, start, dur } => self.update(work, |flow, bytes| {
                flow.times.ran(work, start, dur);
                (flow.timed_bytes, flow.best_rate) = (bytes, rate(bytes, dur));
            }),
            Event::Record(Record::Graph(graph)) if graph.destroyed => {
                self.graphs.remove(&graph.exec);
            }
            Event::Record(Record::Graph(graph)) => {
                self.graphs.insert(graph.exec, graph.copies.as_slice().into());
            }
            _ => {}
        }
    }
}
