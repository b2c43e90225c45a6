//! Records to blocks, accesses, scopes and steps, once, for every analysis and view.
//!
//! The replay streams: its memory follows live blocks and distinct stacks, not the log's length.

mod block;
pub(crate) mod censuses;
mod changes;
mod deadlines;
mod event;
mod executions;
mod extent;
mod fold_clock;
mod folded;
mod health;
mod inferred;
mod kernels;
mod layers;
mod lifetimes;
mod loops;
mod marks;
mod memory;
mod ops;
mod paged;
mod passes;
pub(crate) mod savings;
mod scopes;
mod selection;
mod session;
mod shapes;
mod sleep;
mod spill;
mod stale;
mod steps;
mod stretch;
#[cfg(test)]
pub(crate) mod testing;
#[cfg(test)]
mod tests;
mod totals;
mod trace;
mod turns;

use std::collections::BTreeMap;

pub(crate) use memtrace_format::collections::Slot;
pub(crate) use memtrace_format::memory::{Account, AccountTotals, Accounts, Point};
use memtrace_format::memory::{State, Teardown};
use memtrace_format::{
    Address, Alloc, Ending, Free, Header, Nanos, PoolId, Record, Scope, StackId,
};

pub(crate) use block::{Block, Flag};
pub(crate) use event::*;
pub(crate) use folded::Fold;
pub(crate) use health::Health;
pub(crate) use kernels::*;
pub(crate) use layers::{LayerIndex, Layers};
pub(crate) use paged::Paged;
pub(crate) use passes::{Pass, Passes};
pub(crate) use scopes::*;
pub(crate) use selection::Selection;
pub(crate) use session::Session;
pub(crate) use shapes::{Shape, ShapeIndex, Shapes};
pub use steps::StepSource;
pub(crate) use steps::{StepSpan, Steps};
pub use stretch::When;
pub(crate) use totals::*;
pub(crate) use trace::{SiteUsage, Trace};
pub(crate) use turns::{Turn, TurnCursor};

use crate::input::{Coverage, foreign};
use crate::symbols::Stacks;

/// One process, as of the record that was applied last.
pub(crate) struct Replay {
    /// The thread that wrote the record.
    pub tid: u32,
    pub totals: Totals,
    pub usages: Usages,
    pub kernels: Kernels,
    pub scopes: Scopes,
    pub stacks: Stacks,
    pub shapes: Shapes,
    pub layers: Layers,
    pub passes: Passes,
    pub health: Health,
    pub coverage: Coverage,
    pub fold: Option<Fold>,
    memory: State<memory::LiveBlock>,
    /// The framework of each pool that has a definition.
    pool_frameworks: BTreeMap<PoolId, String>,
    sleepers: sleep::Sleepers,
    spill: Option<spill::Spill>,
    ops: ops::Ops,
    loops: loops::LoopFinder,
    teardown: Option<Teardown>,
    /// Stacks of failed requests, which need sites too.
    refused: Vec<StackId>,
    refused_at: Vec<u64>,
    censuses: Vec<censuses::Census>,
    stretch: Stretch,
}

/// The part of the run that was asked for.
struct Stretch {
    from: Nanos,
    until: Nanos,
    /// Where it began, once it has.
    start: Option<Point>,
    /// The first and last allocation or op so far.
    work: Option<(Point, Point)>,
}

impl Stretch {
    fn new(from: Nanos, until: Nanos) -> Self {
        Self { from, until, start: (from == 0).then(Point::default), work: None }
    }
}

impl Replay {
    /// A replay that keeps only the present, for following a running job.
    pub fn live(stacks: Stacks, header: &Header) -> Self {
        Self {
            tid: 0,
            totals: Totals::default(),
            usages: Usages::default(),
            kernels: Kernels::default(),
            scopes: Scopes::default(),
            stacks,
            shapes: Shapes::default(),
            layers: Layers::default(),
            passes: Passes::default(),
            health: Health::default(),
            coverage: Coverage::of(header),
            fold: None,
            memory: State::default(),
            pool_frameworks: BTreeMap::new(),
            sleepers: sleep::Sleepers::default(),
            spill: None,
            ops: ops::Ops::default(),
            loops: loops::LoopFinder::default(),
            teardown: None,
            refused: Vec::new(),
            refused_at: Vec::new(),
            censuses: Vec::new(),
            stretch: Stretch::new(0, Nanos::MAX),
        }
    }

    /// A replay that can be finished into a `Trace` of the stretch `from..=until`.
    fn recording(stacks: Stacks, header: &Header, from: Nanos, until: Nanos) -> Self {
        let (spill, loops) = (Some(spill::Spill::default()), loops::LoopFinder::recording());
        Self { spill, loops, stretch: Stretch::new(from, until), ..Self::live(stacks, header) }
    }

    #[inline]
    pub fn now(&self) -> Point {
        self.memory.now
    }

    #[inline]
    pub fn accounts(&self) -> &Accounts {
        &self.memory.accounts
    }

    #[inline]
    pub fn block(&self, slot: Slot) -> &Block {
        &self.memory[slot].data.block
    }

    /// The tensor, else the driver block that is no segment, in which an address lies.
    #[inline(always)]
    pub fn user_block_at(&self, ptr: Address) -> Option<Slot> {
        self.memory.user_block_at(ptr)
    }

    pub fn driver_block_at(&self, ptr: Address) -> Option<Slot> {
        self.memory.driver_block_at(ptr)
    }

    pub fn is_capturing(&self) -> bool {
        self.memory.is_capturing()
    }

    /// False before `--from`, when only state is being built.
    pub fn in_stretch(&self) -> bool {
        self.stretch.start.is_some()
    }

    /// The innermost open scope of the current thread.
    pub fn scope(&self) -> ScopeId {
        self.scopes.current(self.tid)
    }

    /// Steps so far, where the program states them.
    pub fn stated_steps(&self) -> Option<u64> {
        self.loops.steps_so_far(self.now(), self.fold.as_ref(), &self.stacks)
    }

    /// The process has begun to exit, so the driver may refuse anything.
    pub fn is_exiting(&self) -> bool {
        self.health.ending == Some(Ending::Exit)
    }

    #[inline]
    pub fn apply(&mut self, tid: u32, record: &Record, observers: &mut Observers) {
        self.health.apply(record);
        let Some(t) = record.time() else { return self.define(record, observers) };
        if t > self.stretch.until {
            if let Record::GpuTime(time) = record {
                self.timed(time, observers);
            }
            return;
        }
        if let Some(teardown) = &mut self.teardown {
            if teardown.hold(tid, record.clone()) {
                let held = self.teardown.take().unwrap_or_default().records;
                held.iter().for_each(|(tid, record)| self.apply(*tid, record, observers));
            } else if let Record::GpuTime(time) = record {
                self.timed(time, observers);
            }
            return;
        }
        if self.stretch.start.is_none() && t >= self.stretch.from && !self.memory.is_thinned() {
            self.begin_stretch(self.stretch.from.max(self.now().t));
        }
        if matches!(record, Record::Census(_) | Record::Held(_)) {
            return self.apply_census(record);
        }
        let least = self.fold.as_ref().map_or(0, |fold| fold.clock.at_time(t).seq);
        self.memory.now = Point { seq: least.max(self.now().seq + 1), t: t.max(self.now().t) };
        self.tid = tid;
        match record {
            Record::Launch(launch) => self.launch(launch, record, observers),
            Record::Tensor(_)
            | Record::TensorFree(_)
            | Record::Alloc(Alloc { status: 0, .. })
            | Record::Free(Free { status: 0, .. }) => self.apply_memory(record, observers),
            Record::Memcpy(copy) => self.copy(copy, record, observers),
            Record::Memset(set) => self.set(set, record, observers),
            Record::GraphLaunch(launch) => {
                self.loops.saw_graph(record, self.now());
                self.graph_launch(launch, record, observers);
            }
            Record::GpuTime(time) => self.timed(time, observers),
            _ => self.apply_rare(record, observers),
        }
    }

    #[inline(never)]
    fn define(&mut self, record: &Record, observers: &mut Observers) {
        match record {
            Record::Stack(_) => return self.stacks.define(record),
            Record::Kernel(kernel) => _ = self.kernels.define(kernel),
            Record::Shape(shape) => self.shapes.define(shape),
            Record::Layer(layer) => self.layers.define(layer),
            Record::Device(device) => {
                *self.totals.devices.get_or_default(device.dev) = *device.clone()
            }
            Record::Fact(fact) if fact.is_snapshot() => {
                // What a snapshot holds at time 0 is the state from before its history.
                self.stretch = Stretch::new(self.stretch.from.max(1), self.stretch.until);
                self.coverage = Coverage::SNAPSHOT;
            }
            Record::Fact(fact) if fact.shows_grad_mode() => self.coverage.grad_mode = true,
            Record::Note(note) if note.what == foreign::TIME => self.coverage.times = false,
            Record::Pool(pool) => {
                self.pool_frameworks.insert(pool.id, pool.framework.clone());
                self.stacks.define(record);
            }
            _ => self.stacks.define(record),
        }
        self.apply_memory(record, observers);
        observers.notify(Topics::RECORDS, &Event::Record(record), self);
    }

    #[inline(never)]
    fn apply_rare(&mut self, record: &Record, observers: &mut Observers) {
        self.loops.saw_graph(record, self.now());
        let whole = self.with_whole_stack(record);
        observers.notify(Topics::RECORDS, &Event::Record(whole.as_ref().unwrap_or(record)), self);
        self.apply_memory(record, observers);
        match record {
            Record::Scope(scope) => self.apply_scope(scope, record, observers),
            Record::Graph(graph) => self.ops.define_graph(graph),
            Record::Thinned(thinned) => self.begin_fold(thinned),
            Record::FoldedAccount(folded) => self.fold_account(folded),
            Record::FoldedStack(folded) => self.fold_stack(folded),
            Record::FoldedMisuse(folded) => self.fold_misuse(folded),
            Record::FoldedKernel(folded) => self.fold_kernel(folded),
            Record::FoldedScope(folded) => self.fold_scope(folded),
            Record::Folded(folded) => self.end_fold(folded),
            Record::Teardown(_) => self.teardown = Some(Teardown::default()),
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
        self.refused_at.extend(self.spill.is_some().then_some(self.memory.now.seq));
        if !self.refused.contains(stack) {
            self.refused.push(*stack);
        }
        Some(record)
    }

    fn apply_scope(&mut self, scope: &Scope, record: &Record, observers: &mut Observers) {
        if let Some(text) = scope.name.strip_prefix(marks::PREFIX) {
            self.mark(scope, text, record, observers);
            if scope.op == memtrace_format::ScopeOp::Mark {
                return;
            }
        } else if !self.memory.is_thinned() {
            self.loops.saw(scope, self.now());
        }
        let Totals { in_use, allocated, .. } = self.totals;
        let gauge = scopes::Gauge { now: self.now(), in_use, allocated };
        let Some(call) = self.scopes.apply(self.tid, scope, gauge) else { return };
        if !self.memory.is_thinned() {
            self.loops.closed(&call, self.scopes.get(call.scope), &self.stacks);
        }
        if self.in_stretch() {
            observers.notify(Topics::SCOPES, &Event::ScopeClosed(&call), self);
        }
    }

    /// A worker thread's stacks go on with that of the caller which waits for it.
    #[inline]
    fn whole_stack(&mut self, stack: StackId) -> StackId {
        match self.scopes.waiting_caller(self.tid) {
            Some(call) => self.stacks.whole(stack, call.stack),
            None => stack,
        }
    }

    fn worked(&mut self) {
        let now = self.now();
        self.stretch.work.get_or_insert((now, now)).1 = now;
    }

    fn begin_stretch(&mut self, t: Nanos) {
        let start = Point { seq: self.now().seq, t };
        self.stretch.start = Some(start);
        self.memory.accounts.restart(start);
        self.totals.restart();
        self.usages.restart();
        self.kernels.restart();
    }
}
