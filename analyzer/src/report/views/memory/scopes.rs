//! `show scopes`: the tree of `record_function` and NVTX scopes, with their time and memory.

use anyhow::Result;
use memtrace_format::Nanos;
use serde::Serialize;

use crate::base::units::change;
use crate::replay::{Event, Observer, Replay, ScopeId, Session, Topics, Trace, WorkKind};
use crate::report::views::Covered;

/// JSON readers refuse deep nesting, and recursion can make a tree of any depth.
const MAX_DEPTH: usize = 48;

#[derive(Serialize)]
pub(crate) struct ScopesView {
    pub processes: Vec<ProcessScopes>,
    #[serde(skip)]
    pub top: Option<usize>,
}

#[derive(Serialize)]
pub(crate) struct ProcessScopes {
    #[serde(flatten)]
    pub process: Covered,
    pub scopes: Vec<Scope>,
}

/// Figures are over all its calls, and include its children. Memory is that of all devices.
#[derive(Serialize)]
pub(crate) struct Scope {
    pub name: String,
    pub source: &'static str,
    /// Those that ended.
    pub calls: u64,
    pub time_ns: Nanos,
    pub allocated_bytes: u64,
    /// In use at its ends, less in use at its starts.
    pub kept_bytes: i64,
    /// The furthest that one call rose above its start.
    pub peak_rise_bytes: u64,
    pub launches: Option<u64>,
    /// In the calls that launch kernels and graphs.
    pub launch_time_ns: Option<Nanos>,
    /// Of its kernels, copies and graphs.
    pub gpu_time_ns: Option<Nanos>,
    /// The mean wait from the end of a call to the start of its work.
    pub queue_latency_ns: Option<Nanos>,
    /// The longest first.
    pub children: Vec<Scope>,
}

#[derive(Clone, Copy, Default)]
struct Calls {
    count: u64,
    time: Nanos,
    allocated: u64,
    kept: i64,
    rise: u64,
}

/// A count of things, and their time together.
#[derive(Clone, Copy, Default)]
struct Timed(u64, Nanos);

impl Timed {
    fn add(&mut self, Self(count, time): Self) {
        *self = Self(self.0 + count, self.1.saturating_add(time));
    }
}

#[derive(Clone, Copy, Default)]
struct Totals {
    calls: Calls,
    launching: Timed,
    running: Timed,
    waiting: Timed,
}

/// By `ScopeId`.
#[derive(Default)]
struct Tally(Vec<Totals>);

impl Tally {
    fn of(&mut self, ScopeId(id): ScopeId) -> &mut Totals {
        self.0.resize(self.0.len().max(id as usize + 1), Totals::default());
        &mut self.0[id as usize]
    }
}

impl Observer for Tally {
    fn topics(&self) -> Topics {
        Topics::SCOPES | Topics::OPS | Topics::TIMES
    }

    fn observe(&mut self, event: &Event, _: &Replay) {
        match *event {
            Event::ScopeClosed(call) => {
                let calls = &mut self.of(call.scope).calls;
                calls.count += 1;
                calls.time = calls.time.saturating_add(call.end.t.saturating_sub(call.start.t));
                calls.allocated = calls.allocated.saturating_add(call.allocated);
                calls.kept = calls.kept.saturating_add(change(call.before, call.after));
                calls.rise = calls.rise.max(call.peak.saturating_sub(call.before));
            }
            Event::Op(op) if matches!(op.work.kind, WorkKind::Launch { .. } | WorkKind::Graph) => {
                self.of(op.work.scope).launching.add(Timed(1, op.work.dur));
            }
            Event::Timed { work, start, dur } => {
                let totals = self.of(work.scope);
                totals.running.add(Timed(1, dur));
                if let Some(start) = start {
                    let returned = work.t.saturating_add(work.dur);
                    totals.waiting.add(Timed(1, start.saturating_sub(returned)));
                }
            }
            _ => {}
        }
    }
}

impl ScopesView {
    pub fn build(session: &Session, top: Option<usize>) -> Result<Self> {
        let mut processes = session.map(|log| {
            let mut tally = Tally::default();
            let trace = session.replay(log, &mut [&mut tally])?;
            Ok(ProcessScopes { process: Covered::of(&trace), scopes: tree(tally, &trace) })
        })?;
        processes.retain(|process| !process.scopes.is_empty());
        Ok(Self { processes, top })
    }
}

fn tree(Tally(mut all): Tally, trace: &Trace) -> Vec<Scope> {
    let nodes = trace.scopes.nodes();
    all.resize(nodes.len(), Totals::default());
    let is_timed = all.iter().any(|totals| totals.running.0 > 0);
    let mut depths = vec![0; nodes.len()];
    (1..nodes.len()).for_each(|id| depths[id] = depths[nodes[id].parent.0 as usize] + 1);
    let mut children: Vec<Vec<Scope>> = nodes.iter().map(|_| Vec::new()).collect();
    let longest_first = |scopes: &mut Vec<Scope>| {
        scopes.reverse();
        scopes.sort_by_key(|scope| !scope.time_ns);
        std::mem::take(scopes)
    };
    for (id, node) in nodes.iter().enumerate().skip(1).rev() {
        let (Totals { calls, launching, running, waiting }, parent) =
            (all[id], node.parent.0 as usize);
        all[parent].launching.add(launching);
        all[parent].running.add(running);
        all[parent].waiting.add(waiting);
        let inner = longest_first(&mut children[id]);
        let is_outside_stretch = calls.count == 0 && inner.is_empty() && trace.start.seq > 0;
        if depths[id] > MAX_DEPTH || is_outside_stretch {
            continue;
        }
        children[parent].push(Scope {
            name: node.name.clone(),
            source: node.source.word(),
            calls: calls.count,
            time_ns: calls.time,
            allocated_bytes: calls.allocated,
            kept_bytes: calls.kept,
            peak_rise_bytes: calls.rise,
            launches: trace.coverage.ops.then_some(launching.0),
            launch_time_ns: trace.coverage.ops.then_some(launching.1),
            gpu_time_ns: (is_timed && (running.0 > 0 || launching.0 == 0)).then_some(running.1),
            queue_latency_ns: waiting.1.checked_div(waiting.0),
            children: inner,
        });
    }
    longest_first(&mut children[0])
}
