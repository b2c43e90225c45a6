//! Records to blocks, accesses, scopes and steps, once, for every analysis and view.
//!
//! The replay streams: its memory follows live blocks and distinct stacks, not the log's length.

mod agenda;
mod block;
mod event;
mod extent;
mod fold_clock;
mod folded;
mod health;
mod kernels;
mod live;
mod loops;
mod marks;
mod memory;
mod ops;
mod paged;
mod ranges;
pub(crate) mod savings;
mod scopes;
mod sleep;
mod spill;
mod stale;
mod steps;
mod stretch;
mod study;
mod sweep;
mod teardown;
#[cfg(test)]
pub(crate) mod testing;
#[cfg(test)]
mod tests;
mod totals;
mod trace;

use std::sync::Arc;

use memtrace_format::ledger::Ledger;
use memtrace_format::pool::Vacancies;
use memtrace_format::{Ending, Graph, Handle, Nanos, Record, Scope, StackId};
use rustc_hash::FxHashMap;

pub(crate) use block::{Account, Block, Flag, Point};
pub(crate) use event::*;
pub(crate) use folded::Fold;
pub(crate) use health::Health;
pub(crate) use kernels::*;
pub(crate) use live::Slot;
pub(crate) use paged::Paged;
pub(crate) use scopes::*;
pub use steps::StepSource;
pub(crate) use steps::{StepSpan, Steps};
pub use stretch::When;
pub(crate) use study::{Selection, Study};
pub(crate) use totals::*;
pub(crate) use trace::{SiteUsage, Trace};

use crate::symbols::Stacks;
use live::{LiveBlock, Slab};
use ranges::Ranges;

/// One process, as of the record that was applied last.
pub(crate) struct Replay {
    pub now: Point,
    /// The thread that wrote the record.
    pub tid: u32,
    /// Launches, copies and memsets so far.
    pub ops: u64,
    pub totals: Totals,
    pub usages: Usages,
    pub kernels: Kernels,
    pub scopes: Scopes,
    pub stacks: Stacks,
    pub health: Health,
    pub open_captures: u32,
    pub fold: Option<Fold>,

    live: Slab<LiveBlock>,
    ledger: Ledger<Slot>,
    driver_ranges: Ranges,
    tensor_ranges: Ranges,
    vacancies: Vacancies,
    /// The live tensors that have slept, and whether any ever has.
    sleepers: FxHashMap<Slot, sleep::Sleeper>,
    has_slept: bool,
    arguments: stale::Arguments,
    hints: live::Hints,
    spill: Option<spill::Spill>,
    /// The input is a framework's own account of its pool.
    holds_only_segments: bool,
    graphs: FxHashMap<Handle, Arc<Graph>>,
    /// The accesses of the op that is being applied.
    accesses: Vec<Access>,
    /// `sanitizer-op:` marks that wait for their thread's next launch.
    marks: FxHashMap<u32, marks::Mark>,
    timers: FxHashMap<u32, Work>,
    loops: loops::LoopFinder,
    teardown: Option<teardown::Teardown>,
    /// Stacks of failed requests, which need sites too.
    refused: Vec<StackId>,
    last_blind_launch: Point,
    last_communication: Point,
    /// The first and last allocation or op.
    work: Option<(Point, Point)>,
    /// The stretch that was asked for, and where it began once it has.
    from: Nanos,
    until: Nanos,
    start: Option<Point>,
}

impl Replay {
    /// A replay that keeps only the present, for following a running job.
    pub fn live(stacks: Stacks) -> Self {
        Self {
            now: Point::default(),
            tid: 0,
            ops: 0,
            totals: Totals::default(),
            usages: Usages::default(),
            kernels: Kernels::default(),
            scopes: Scopes::default(),
            stacks,
            health: Health::default(),
            open_captures: 0,
            fold: None,
            live: Slab::default(),
            ledger: Ledger::default(),
            driver_ranges: Ranges::default(),
            tensor_ranges: Ranges::default(),
            vacancies: Vacancies::default(),
            sleepers: FxHashMap::default(),
            has_slept: false,
            arguments: stale::Arguments::default(),
            hints: live::Hints::default(),
            spill: None,
            holds_only_segments: false,
            graphs: FxHashMap::default(),
            accesses: Vec::new(),
            marks: FxHashMap::default(),
            timers: FxHashMap::default(),
            loops: loops::LoopFinder::default(),
            teardown: None,
            refused: Vec::new(),
            last_blind_launch: Point::default(),
            last_communication: Point::default(),
            work: None,
            from: 0,
            until: Nanos::MAX,
            start: Some(Point::default()),
        }
    }

    /// A replay that can be finished into a `Trace` of the stretch `from..=until`.
    fn recording(stacks: Stacks, from: Nanos, until: Nanos) -> Self {
        let start = (from == 0).then(Point::default);
        let (spill, loops) = (Some(spill::Spill::default()), loops::LoopFinder::recording());
        Self { spill, loops, from, until, start, ..Self::live(stacks) }
    }

    #[inline]
    pub fn block(&self, slot: Slot) -> &Block {
        &self.live[slot].block
    }

    /// During an op: the ops between this one and the block's previous use, if it has one.
    #[inline]
    pub fn idle_ops(&self, slot: Slot) -> u64 {
        self.ops.saturating_sub(self.live[slot].idle_from)
    }

    /// False before `--from`, when only state is being built.
    pub fn in_stretch(&self) -> bool {
        self.start.is_some()
    }

    /// The innermost open scope of the current thread.
    pub fn scope(&self) -> ScopeId {
        self.scopes.current(self.tid)
    }

    /// Steps so far, where the program states them.
    pub fn stated_steps(&self) -> Option<u64> {
        self.loops.steps_so_far(self.now, self.fold.as_ref())
    }

    /// There is an executable graph, which may yet be launched.
    pub fn has_graphs(&self) -> bool {
        !self.graphs.is_empty()
    }

    /// The process has begun to exit, so the driver may refuse anything.
    pub fn is_exiting(&self) -> bool {
        self.health.ending == Some(Ending::Exit)
    }

    #[inline]
    pub fn apply(&mut self, tid: u32, record: &Record, audience: &mut Audience) {
        self.health.apply(record);
        let Some(t) = record.time() else { return self.define(record, audience) };
        if t > self.until {
            if let Record::GpuTime(time) = record {
                self.timed(time, audience);
            }
            return;
        }
        if let Some(teardown) = &mut self.teardown {
            if teardown.hold(tid, record) {
                let held = self.teardown.take().unwrap_or_default().records;
                held.iter().for_each(|(tid, record)| self.apply(*tid, record, audience));
            } else if let Record::GpuTime(time) = record {
                self.timed(time, audience);
            }
            return;
        }
        if self.start.is_none() && t >= self.from && !self.is_thinned() {
            self.begin_stretch(self.from.max(self.now.t));
        }
        let least = self.fold.as_ref().map_or(0, |fold| fold.clock.at_time(t).seq);
        self.now = Point { seq: least.max(self.now.seq + 1), t: t.max(self.now.t) };
        self.tid = tid;
        match record {
            Record::Launch(launch) => self.launch(launch, record, audience),
            Record::Tensor(tensor) => self.tensor(tensor, record, audience),
            Record::TensorFree(free) => self.tensor_free(free, record, audience),
            Record::Alloc(alloc) if alloc.status == 0 => self.allocate(alloc, record, audience),
            Record::Free(free) if free.status == 0 => self.free(free, record, audience),
            Record::Memcpy(copy) => self.copy(copy, record, audience),
            Record::Memset(set) => self.set(set, record, audience),
            Record::GraphLaunch(launch) => {
                self.loops.saw_graph(record, self.now);
                self.graph_launch(launch, record, audience);
            }
            Record::GpuTime(time) => self.timed(time, audience),
            _ => self.apply_rare(record, audience),
        }
    }

    #[inline(never)]
    fn define(&mut self, record: &Record, audience: &mut Audience) {
        match record {
            Record::Stack(_) => return self.stacks.define(record),
            Record::Kernel(kernel) => _ = self.kernels.define(kernel),
            Record::Device(device) => {
                *self.totals.devices.get_or_default(device.dev) = *device.clone()
            }
            Record::Fact(fact) if fact.key == "source" && fact.value == "snapshot" => {
                // What a snapshot holds at time 0 is the state from before its history.
                (self.holds_only_segments, self.from, self.start) = (true, self.from.max(1), None);
            }
            _ => self.stacks.define(record),
        }
        audience.tell(Topics::RECORDS, &Event::Record(record), self);
    }

    #[inline(never)]
    fn apply_rare(&mut self, record: &Record, audience: &mut Audience) {
        self.loops.saw_graph(record, self.now);
        let whole = self.with_whole_stack(record);
        audience.tell(Topics::RECORDS, &Event::Record(whole.as_ref().unwrap_or(record)), self);
        match record {
            Record::Scope(scope) => self.apply_scope(scope, record, audience),
            Record::Map(map) => self.map(map),
            Record::Unmap(unmap) => self.unmap(unmap, record, audience),
            Record::AddressFree(free) => self.vacancies.remove(free.ptr, free.size),
            Record::Vacancy(vacant) => self.vacancies.add(vacant.ptr, vacant.size, vacant.kind),
            Record::Backing(backing) => self.apply_backing(backing),
            Record::Retain(retain) => self.ledger.retain(retain.handle),
            Record::Export(export) => self.export(export.ptr),
            Record::Context(context) if !context.open => {
                self.end_context(context, record, audience)
            }
            Record::Capture(capture) if capture.open => self.open_captures += 1,
            Record::Capture(_) => self.open_captures = self.open_captures.saturating_sub(1),
            Record::Graph(graph) if graph.destroyed => _ = self.graphs.remove(&graph.exec),
            Record::Graph(graph) => _ = self.graphs.insert(graph.exec, Arc::from(graph.clone())),
            Record::Thinned(thinned) => self.begin_fold(thinned),
            Record::FoldedAccount(folded) => self.fold_account(folded),
            Record::FoldedStack(folded) => self.fold_stack(folded),
            Record::FoldedMisuse(folded) => self.fold_misuse(folded),
            Record::FoldedKernel(folded) => self.fold_kernel(folded),
            Record::FoldedScope(folded) => self.fold_scope(folded),
            Record::Folded(folded) => self.end_fold(folded),
            Record::Teardown(_) => self.teardown = Some(teardown::Teardown::default()),
            _ => {}
        }
    }

    /// A failed request, with its stack made whole and remembered as one that needs a site.
    fn with_whole_stack(&mut self, record: &Record) -> Option<Record> {
        if !matches!(record, Record::Alloc(_) | Record::TensorOom(_) | Record::CallOom(_)) {
            return None;
        }
        let mut record = record.clone();
        let stack = match &mut record {
            Record::Alloc(alloc) => &mut alloc.stack,
            Record::TensorOom(oom) => &mut oom.stack,
            Record::CallOom(oom) => &mut oom.stack,
            _ => return None,
        };
        *stack = self.whole_stack(*stack);
        if !self.refused.contains(stack) {
            self.refused.push(*stack);
        }
        Some(record)
    }

    fn apply_scope(&mut self, scope: &Scope, record: &Record, audience: &mut Audience) {
        if let Some(text) = scope.name.strip_prefix(marks::PREFIX) {
            self.mark(scope, text, record, audience);
            if scope.op == memtrace_format::ScopeOp::Mark {
                return;
            }
        } else if !self.is_thinned() {
            self.loops.saw(scope, self.now);
        }
        let Totals { demand, allocated, .. } = self.totals;
        let gauge = scopes::Gauge { now: self.now, demand, allocated };
        let Some(call) = self.scopes.apply(self.tid, scope, gauge) else { return };
        if !self.is_thinned() {
            self.loops.closed(&call, self.scopes.get(call.scope));
        }
        if self.in_stretch() {
            audience.tell(Topics::SCOPES, &Event::ScopeClosed(&call), self);
        }
    }

    /// The autograd thread has no Python frames: its stacks go on with those of `backward()`.
    #[inline]
    fn whole_stack(&mut self, stack: StackId) -> StackId {
        match self.scopes.backward() {
            Some(call) if call.tid != self.tid => self.stacks.whole(stack, call.stack),
            _ => stack,
        }
    }

    fn worked(&mut self) {
        self.work.get_or_insert((self.now, self.now)).1 = self.now;
    }

    fn begin_stretch(&mut self, t: Nanos) {
        let start = Point { seq: self.now.seq, t };
        self.start = Some(start);
        self.totals.restart(start);
        self.usages.restart();
        self.kernels.restart();
    }
}
