//! Folds the oldest records of a log into what outlives them.
//!
//! What is left is a true subset of the records, with totals for the rest. It keeps every block
//! that was live at a *moment*: a peak, the latest refusal of each kind, or the present. Replaying
//! the subset therefore reaches each peak exactly, with its holders, and never exceeds it.

mod blocks;
mod clock;
mod history;
mod kept;
mod misuses;
mod repeats;
mod retirees;
mod scopes;
mod series;
mod standing;
#[cfg(test)]
mod tests;
mod usages;
mod work;

use rustc_hash::FxHashSet;

use self::blocks::Blocks;
use self::clock::Clock;
use self::kept::{KeptRecords, Moment, Serial};
use self::repeats::Packer;
pub use self::repeats::Repeats;
use self::retirees::Retirees;
use self::scopes::Scopes;
use self::standing::{Key, Standing};
use self::work::Work;
use crate::handles::Handles;
use crate::memory::{Home, Point, Teardown};
use crate::{Folded, Nanos, OUT_OF_MEMORY, Ordering, Record, StackId, Thinned, Vacancy};

/// More than the line of a `vacancy` takes.
const VACANCY_BYTES: u64 = 128;
/// What describes live graphs, streams and pools may take this fraction of the log's budget.
const HANDLE_SHARE: u64 = 8;

/// Takes a process's records in time order.
#[derive(Default)]
pub struct Compactor {
    clock: Clock,
    kept: KeptRecords,
    blocks: Blocks,
    scopes: Scopes,
    work: Work,
    handles: Handles,
    standing: Standing,
    retirees: Retirees,
    refusals: u64,
    /// Whether the last census was whole, and how many records it has had.
    census: (bool, usize),
    /// How many rows of totals, and how many vacancies, the state had when it was last written.
    written_rows: usize,
    written_vacancies: usize,
    first: Option<Nanos>,
    last: Nanos,
    /// A run's end is taken before the interpreter's teardown, so that is held back and not folded.
    teardown: Option<Teardown>,
}

/// How far the writing of a state has come. The compactor must take no record meanwhile.
#[derive(Default)]
pub struct Emission {
    stage: Stage,
    packer: Packer,
}

enum Stage {
    /// This many dead blocks have been looked at.
    Prune(usize),
    /// The kept records from this one on.
    Records(Serial),
    /// The totals of the stacks from this one on may have to join those of no stack.
    Retire(usize),
    /// The totals of the stacks from this one on.
    Stacks(usize),
    Done,
}

impl Default for Stage {
    fn default() -> Self {
        Self::Prune(0)
    }
}

impl Compactor {
    /// Tells it how many bytes the whole log may take.
    pub fn set_budget(&mut self, bytes: u64) {
        self.standing.room = Some(bytes / HANDLE_SHARE);
    }

    /// Takes in a record that has no time. It is for the caller to keep.
    pub fn define(&mut self, record: &Record) {
        self.retirees.define(record);
        self.blocks.apply(record, None, &mut self.kept);
    }

    /// Whether a stack's lane has retired it, and `take_unused_stacks` has not given it.
    pub fn is_retired(&self, stack: StackId) -> bool {
        self.retirees.has(stack)
    }

    /// Makes the next state do without all the retired stacks that it can. The totals of their
    /// blocks stay, under no stack.
    pub fn drop_unused_stacks(&mut self) {
        self.retirees.begin_search();
    }

    /// Those stacks, once the state is complete.
    pub fn take_unused_stacks(&mut self) -> FxHashSet<StackId> {
        self.retirees.take_unnamed()
    }

    pub fn add(&mut self, tid: u32, record: Record) {
        let Some(t) = record.time() else { return self.define(&record) };
        if self.teardown.is_none() && !matches!(record, Record::Teardown(_)) {
            return self.apply(tid, t, record);
        }
        if self.teardown.get_or_insert_default().hold(tid, record) {
            for (tid, record) in self.teardown.take().unwrap_or_default().records {
                self.apply(tid, record.time().unwrap_or(t), record);
            }
        }
    }

    fn apply(&mut self, tid: u32, t: Nanos, record: Record) {
        self.first.get_or_insert(t);
        self.last = self.last.max(t);
        self.handles.apply(tid, &record);
        // From here on threads matter only to scopes, and each change of thread costs a line.
        let tid = if self.scopes.any() || matches!(record, Record::Scope(_)) { tid } else { 0 };
        self.kept.set_thread(tid);
        self.blocks.memory.now = Point { seq: self.clock.count(self.last), t: self.last };
        self.work.apply(&record);
        self.blocks.apply(&record, self.scopes.backward_elsewhere(tid), &mut self.kept);
        let (key, holds) = match record {
            Record::Scope(scope) => return self.scopes.apply(scope, self.last, &mut self.kept),
            Record::Alloc(ref alloc) if alloc.status == OUT_OF_MEMORY => self.refused(0),
            Record::TensorOom(_) => self.refused(1),
            Record::CallOom(_) => self.refused(2),
            Record::Census(ref census) => {
                self.standing.remove_census(census.whole, &mut self.kept);
                self.census = (census.whole, 0);
                (Key::Census(census.whole, 0), true)
            }
            Record::Held(_) => {
                self.census.1 += 1;
                (Key::Census(self.census.0, self.census.1), true)
            }
            Record::Context(ref context) => {
                (Key::Context(context.dev, context.ctx.0), context.open)
            }
            Record::Graph(ref graph) => {
                self.blocks.has_graphs = self.work.has_graphs();
                (Key::Graph(graph.exec.0), !graph.destroyed)
            }
            Record::GraphLaunch(launch) => return self.standing.touch(Key::Graph(launch.exec.0)),
            Record::AllocNode(ref node) => (Key::AllocNode(node.ptr.0), true),
            Record::Capture(ref capture) => {
                (Key::Capture(capture.dev, capture.stream.0), capture.open)
            }
            Record::DriverPool(ref pool) => (Key::Pool(pool.dev, pool.pool.0), true),
            Record::Order(ref order) => match order.op {
                Ordering::StreamCreate | Ordering::NonBlockingStreamCreate => {
                    (Key::Stream(order.dev, order.stream.0), true)
                }
                Ordering::StreamDestroy => (Key::Stream(order.dev, order.stream.0), false),
                _ => return,
            },
            _ => return,
        };
        match holds {
            true => self.standing.insert(key, record, &mut self.kept),
            false => self.standing.remove(key, &mut self.kept),
        }
    }

    fn refused(&mut self, kind: u8) -> (Key, bool) {
        self.refusals += 1;
        self.kept.mark(Moment::Refusal(kind));
        (Key::Refusal(kind), true)
    }

    fn row_count(&self) -> usize {
        self.blocks.row_count()
            + self.scopes.row_count()
            + self.work.row_count()
            + self.handles.row_count()
    }

    /// At most how many bytes the state has gained since it was last written.
    pub fn growth(&self) -> u64 {
        let rows = self.row_count().saturating_sub(self.written_rows) as u64;
        let vacancies = self.blocks.memory.vacancies().len().saturating_sub(self.written_vacancies);
        self.kept.growth() + rows * series::LONGEST_ROW + vacancies as u64 * VACANCY_BYTES
    }

    /// What the `count`s of all the calls to `emit` for one state would now add up to.
    pub fn emission_size(&self) -> usize {
        let rows = self.blocks.usages.places() * (series::WINDOWS + 1);
        self.kept.dead() + self.kept.record_count() + rows
    }

    /// Gives the state's next records with their threads, from about `count` of the kept ones.
    /// Returns whether the state is complete.
    pub fn emit(
        &mut self,
        at: &mut Emission,
        count: usize,
        out: &mut dyn FnMut(u32, Record),
    ) -> bool {
        let mut retirees = std::mem::take(&mut self.retirees);
        match at.stage {
            Stage::Retire(from) => at.stage = self.retire(from, count, &retirees),
            _ => self.emit_stage(at, count, &mut |tid, record| {
                retirees.saw(&record);
                out(tid, record);
            }),
        }
        self.retirees = retirees;
        matches!(at.stage, Stage::Done)
    }

    fn retire(&mut self, from: usize, count: usize, retirees: &Retirees) -> Stage {
        let is_unnamed = |stack| retirees.is_unnamed(stack);
        if from >= self.blocks.usages.places() {
            self.handles.forget_idle(is_unnamed);
            return Stage::Stacks(0);
        }
        self.blocks.usages.strip_stacks(from..from + count, is_unnamed);
        Stage::Retire(from + count)
    }

    fn emit_stage(&mut self, at: &mut Emission, count: usize, out: &mut dyn FnMut(u32, Record)) {
        let t = self.last;
        at.stage = match at.stage {
            Stage::Prune(seen) if seen < self.kept.dead() => {
                Stage::Prune(seen + self.kept.prune(count))
            }
            Stage::Prune(_) => {
                out(0, Thinned { t: self.first.unwrap_or(t), clock: self.clock.ticks(t) }.into());
                Stage::Records(Serial::default())
            }
            Stage::Records(from) => {
                let mut records = self.kept.records_from(from);
                for (_, tid, record) in records.by_ref().take(count) {
                    at.packer.pack(tid, record, out);
                }
                at.packer.flush(out);
                records.next().map_or(Stage::Retire(0), |(next, ..)| Stage::Records(next))
            }
            Stage::Stacks(from) if from < self.blocks.usages.places() => {
                let rows = count.div_ceil(series::WINDOWS);
                self.blocks.usages.records(from..from + rows, t).for_each(|row| out(0, row.into()));
                Stage::Stacks(from + rows)
            }
            Stage::Stacks(_) => {
                self.emit_totals(out);
                Stage::Done
            }
            Stage::Retire(_) | Stage::Done => return,
        };
    }

    fn emit_totals(&mut self, out: &mut dyn FnMut(u32, Record)) {
        let t = self.last;
        let vacancies = self.blocks.memory.vacancies();
        self.written_vacancies = vacancies.len();
        for (ptr, size, Home { kind, pool }) in vacancies {
            out(0, Vacancy { t, kind, ptr, size, pool }.into());
        }
        self.blocks.account_records(t).for_each(|row| out(0, row.into()));
        self.blocks.misuses.records(t).for_each(|row| out(0, row.into()));
        self.work.kernels(t).for_each(|row| out(0, row.into()));
        self.scopes.totals(t).for_each(|row| out(0, row.into()));
        self.handles.records(t).for_each(|row| out(0, row.into()));
        let folded = Folded {
            t,
            window: series::window(t),
            refusals: self.refusals,
            unknown_frees: self.blocks.memory.unknown_frees,
            missed_frees: self.blocks.memory.missed_frees,
            ..self.handles.with_progress(self.work.totals.clone())
        };
        out(0, folded.into());
        // There may be more of these frees than a state has room for, and they change no total.
        let held = self.teardown.iter().flat_map(|teardown| &teardown.records);
        let held = held.filter(|(_, it)| !matches!(it, Record::TensorFree(_)));
        held.for_each(|(tid, record)| out(*tid, record.clone()));
        self.written_rows = self.row_count();
        self.kept.mark_written();
    }
}
