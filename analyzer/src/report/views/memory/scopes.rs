//! `show scopes`: the tree of `record_function` and NVTX scopes, with their time and memory.

use anyhow::Result;
use memtrace_format::Nanos;
use serde::Serialize;

use super::{Process, change, draw_some, signed};
use crate::replay::{Event, Observer, Replay, ScopeId, Study, Topics, Trace, WorkKind};
use crate::report::page::{Document, Page};
use crate::units::{Bytes, Count, Duration, counted};

const CHILDREN: usize = 12;
/// JSON readers refuse deep nesting, and recursion can make a tree of any depth.
const MAX_DEPTH: usize = 48;

#[derive(Serialize)]
pub(crate) struct ScopesView {
    processes: Vec<ProcessScopes>,
    #[serde(skip)]
    top: Option<usize>,
}

#[derive(Serialize)]
struct ProcessScopes {
    #[serde(flatten)]
    process: Process,
    scopes: Vec<Scope>,
}

/// Figures are over all its calls, and include its children. Memory is that of all devices.
#[derive(Serialize)]
struct Scope {
    name: String,
    source: &'static str,
    /// Those that ended.
    calls: u64,
    time_ns: Nanos,
    allocated_bytes: u64,
    /// In use at its ends, less in use at its starts.
    kept_bytes: i64,
    /// The furthest that one call rose above its start.
    peak_rise_bytes: u64,
    launches: Option<u64>,
    /// In the calls that launch kernels and graphs.
    launch_time_ns: Option<Nanos>,
    /// Of its kernels, copies and graphs.
    gpu_time_ns: Option<Nanos>,
    /// The mean wait from the end of a call to the start of its work.
    queue_latency_ns: Option<Nanos>,
    /// The longest first.
    children: Vec<Scope>,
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
    pub fn build(study: &Study, top: Option<usize>) -> Result<Self> {
        let mut processes = study.map(|log| {
            let mut tally = Tally::default();
            let trace = study.replay(log, &mut [&mut tally])?;
            Ok(ProcessScopes { process: Process::of(&trace), scopes: tree(tally, &trace) })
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
            launches: trace.has_ops().then_some(launching.0),
            launch_time_ns: trace.has_ops().then_some(launching.1),
            gpu_time_ns: (is_timed && (running.0 > 0 || launching.0 == 0)).then_some(running.1),
            queue_latency_ns: waiting.1.checked_div(waiting.0),
            children: inner,
        });
    }
    longest_first(&mut children[0])
}

impl Document for ScopesView {
    fn draw(&self, page: &mut Page) {
        if self.processes.is_empty() {
            return page.say(
                "There are no scopes. They come from NVTX and ROCTX ranges, PyTorch's \
                 `record_function` and `memtrace.scope()`.",
            );
        }
        let limit = self.top.unwrap_or(CHILDREN);
        draw_some(page, &self.processes, "process", |process, page| process.draw(page, limit));
    }
}

impl ProcessScopes {
    fn draw(&self, page: &mut Page, limit: usize) {
        let mut lines = Vec::new();
        flatten(&self.scopes, 0, limit, &mut lines);
        let table = |page: &mut Page, headers: &[&str], cells: fn(&Scope) -> Vec<String>| {
            let rows = lines.iter().map(|(name, scope)| {
                let blank = || vec![String::new(); headers.len() - 1];
                scope.map_or_else(blank, cells).into_iter().chain([name.clone()]).collect()
            });
            page.blank();
            page.table(headers, rows);
        };
        page.heading(format!("Scopes of {}", self.process.name()));
        page.say(
            "Figures are totals over all calls, with the scopes inside. `kept` is what was added to \
             memory in use, and `rise` is the most that one call added for a moment.",
        );
        self.process.say_if_folded("they cover", page);
        table(page, &[">calls", ">time", ">allocated", ">kept", ">rise", "scope"], Scope::memory);
        if self.scopes.iter().any(|scope| scope.launches > Some(0)) {
            let headers = [">launches", ">launching", ">on device", ">mean wait", "scope"];
            table(page, &headers, Scope::work);
            if self.scopes.iter().all(|scope| scope.gpu_time_ns.is_none()) {
                page.blank();
                page.say("Time on the device and in its queue needs MEMTRACE_GPU_TIME=1.");
            }
        }
    }
}

/// Indented names, in the order shown. One with no scope counts those left out.
fn flatten<'a>(
    scopes: &'a [Scope],
    depth: usize,
    limit: usize,
    lines: &mut Vec<(String, Option<&'a Scope>)>,
) {
    let indent = "  ".repeat(depth);
    for scope in scopes.iter().take(limit) {
        let state = if scope.calls == 0 { " (never ended)" } else { "" };
        lines.push((format!("{indent}{}{state}", scope.name), Some(scope)));
        flatten(&scope.children, depth + 1, limit, lines);
    }
    if let Some(more @ 1..) = scopes.len().checked_sub(limit) {
        lines.push((format!("{indent}{}", counted(more as u64, "shorter scope")), None));
    }
}

impl Scope {
    fn memory(&self) -> Vec<String> {
        let cells = [
            Count(self.calls).to_string(),
            Duration(self.time_ns).to_string(),
            Bytes(self.allocated_bytes).to_string(),
            signed(self.kept_bytes),
            Bytes(self.peak_rise_bytes).to_string(),
        ];
        cells.map(|cell| if self.calls == 0 { "-".into() } else { cell }).into()
    }

    fn work(&self) -> Vec<String> {
        let times = [self.launch_time_ns, self.gpu_time_ns, self.queue_latency_ns];
        let times = times.map(|time| time.map_or("-".into(), |time| Duration(time).to_string()));
        [Count(self.launches.unwrap_or(0)).to_string()].into_iter().chain(times).collect()
    }
}
