//! Folds the oldest records of a log into what outlives them.
//!
//! What is left is a true subset of the records, with totals for the rest. It keeps every block that
//! was live at a *moment*: a peak, the latest refusal of each kind, or the present. Replaying the
//! subset therefore reaches each peak exactly, with its holders, and never exceeds it.

mod accounts;
mod blocks;
mod clock;
mod lives;
mod repeats;
mod scopes;
mod series;
#[cfg(test)]
mod tests;
mod work;

use rustc_hash::FxHashMap;

use self::accounts::Accounts;
use self::blocks::Blocks;
use self::clock::Clock;
use self::lives::{Lives, Moment, Serial};
use self::repeats::Packer;
pub use self::repeats::Repeats;
use self::scopes::Scopes;
use self::work::Work;
use crate::{Folded, Nanos, OUT_OF_MEMORY, Ordering, Record, Thinned, Vacancy};

/// More work than destructors do: an embedded interpreter ended and the program went on.
const MOST_WORK_IN_TEARDOWN: u32 = 256;

/// More than the line of a `vacancy` takes.
const VACANCY_BYTES: u64 = 128;

/// Takes a process's records in time order.
#[derive(Default)]
pub struct Folder {
    clock: Clock,
    lives: Lives,
    accounts: Accounts,
    blocks: Blocks,
    scopes: Scopes,
    work: Work,
    /// Records that hold until the next with the same key.
    standing: FxHashMap<Standing, Serial>,
    refusals: u64,
    /// How many vacancies the state had when it was last written.
    written_vacancies: usize,
    first: Option<Nanos>,
    last: Nanos,
    /// A run's end is taken before the interpreter's teardown, so that is held back and not folded.
    teardown: Vec<(u32, Record)>,
    work_in_teardown: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Standing {
    Refusal(Moment),
    Context(u32, u32),
    Graph(u64),
    AllocNode(u64),
    Capture(u32, u64),
    Stream(u32, u64),
    Pool(u32, u64),
}

/// How far the writing of a state has come. The folder must take no record meanwhile.
#[derive(Default)]
pub struct Emission {
    stage: Stage,
    packer: Packer,
}

enum Stage {
    /// This many dead blocks have been looked at.
    Sweep(usize),
    /// The kept records from this one on.
    Records(Serial),
    /// The totals of the stacks from this one on.
    Stacks(usize),
    Done,
}

impl Default for Stage {
    fn default() -> Self {
        Self::Sweep(0)
    }
}

impl Folder {
    /// A definition has no time, and is for the caller to keep.
    pub fn add(&mut self, tid: u32, record: Record) {
        let Some(t) = record.time() else { return };
        if self.teardown.is_empty() && !matches!(record, Record::Teardown(_)) {
            return self.apply(tid, t, record);
        }
        let is_work = matches!(
            record,
            Record::Alloc(_)
                | Record::Tensor(_)
                | Record::Launch(_)
                | Record::GraphLaunch(_)
                | Record::Memcpy(_)
                | Record::Memset(_)
        );
        self.work_in_teardown += u32::from(is_work);
        self.teardown.push((tid, record));
        if self.work_in_teardown > MOST_WORK_IN_TEARDOWN {
            for (tid, record) in std::mem::take(&mut self.teardown) {
                self.apply(tid, record.time().unwrap_or(t), record);
            }
        }
    }

    fn apply(&mut self, tid: u32, t: Nanos, record: Record) {
        self.first.get_or_insert(t);
        self.last = self.last.max(t);
        // Threads matter only to scopes, and each change of thread costs a line.
        let tid = if self.scopes.any() || matches!(record, Record::Scope(_)) { tid } else { 0 };
        self.lives.advance(tid, self.last, self.clock.count(self.last));
        let (key, holds) = match record {
            Record::Scope(scope) => return self.scopes.apply(scope, &mut self.lives),
            Record::Alloc(ref alloc) if alloc.status == OUT_OF_MEMORY => self.refused(0),
            Record::TensorOom(_) => self.refused(1),
            Record::CallOom(_) => self.refused(2),
            Record::Context(ref context) => {
                if !context.open {
                    self.blocks.end_context(context, &mut self.lives, &mut self.accounts);
                }
                (Standing::Context(context.dev, context.ctx.0), context.open)
            }
            Record::Graph(ref graph) => {
                self.work.apply(&record);
                self.blocks.circumstances.has_graphs = self.work.has_graphs();
                (Standing::Graph(graph.exec.0), !graph.destroyed)
            }
            Record::AllocNode(ref node) => (Standing::AllocNode(node.ptr.0), true),
            Record::Capture(ref capture) => {
                let open = &mut self.blocks.circumstances.open_captures;
                *open = open.saturating_add_signed(if capture.open { 1 } else { -1 });
                (Standing::Capture(capture.dev, capture.stream.0), capture.open)
            }
            Record::DriverPool(ref pool) => (Standing::Pool(pool.dev, pool.pool.0), true),
            Record::Order(ref order) => match order.op {
                Ordering::StreamCreate | Ordering::NonBlockingStreamCreate => {
                    (Standing::Stream(order.dev, order.stream.0), true)
                }
                Ordering::StreamDestroy => (Standing::Stream(order.dev, order.stream.0), false),
                _ => return,
            },
            _ => {
                self.work.apply(&record);
                let backward = self.scopes.backward_elsewhere(tid);
                return self.blocks.apply(record, backward, &mut self.lives, &mut self.accounts);
            }
        };
        let replaced = match holds {
            true => self.standing.insert(key, self.lives.keep(record)),
            false => self.standing.remove(&key),
        };
        replaced.into_iter().for_each(|serial| self.lives.forget(serial));
    }

    fn refused(&mut self, kind: u8) -> (Standing, bool) {
        self.refusals += 1;
        self.lives.mark(Moment::Refusal(kind));
        (Standing::Refusal(Moment::Refusal(kind)), true)
    }

    /// At most how many bytes the state has gained since it was last written.
    pub fn growth(&self) -> u64 {
        let rows = self.accounts.new_rows + self.scopes.new_rows + self.work.new_rows;
        let vacancies = self.blocks.vacancies.runs().len().saturating_sub(self.written_vacancies);
        self.lives.growth() + rows * series::LONGEST_ROW + vacancies as u64 * VACANCY_BYTES
    }

    /// What the `count`s of all the calls to `emit` for one state would now add up to.
    pub fn emission_size(&self) -> usize {
        let rows = self.accounts.stack_count() * series::WINDOWS;
        self.lives.dead() + self.lives.record_count() + rows
    }

    /// Gives the state's next records with their threads, from about `count` of the kept ones.
    /// Returns whether the state is complete.
    pub fn emit(
        &mut self,
        at: &mut Emission,
        count: usize,
        out: &mut dyn FnMut(u32, Record),
    ) -> bool {
        let t = self.last;
        at.stage = match at.stage {
            Stage::Sweep(seen) if seen < self.lives.dead() => {
                Stage::Sweep(seen + self.lives.sweep(count))
            }
            Stage::Sweep(_) => {
                out(0, Thinned { t: self.first.unwrap_or(t), clock: self.clock.ticks(t) }.into());
                Stage::Records(Serial::default())
            }
            Stage::Records(from) => {
                let mut records = self.lives.records_from(from);
                for (_, tid, record) in records.by_ref().take(count) {
                    at.packer.pack(tid, record, out);
                }
                at.packer.flush(out);
                records.next().map_or(Stage::Stacks(0), |(next, ..)| Stage::Records(next))
            }
            Stage::Stacks(from) if from < self.accounts.stack_count() => {
                let rows = count.div_ceil(series::WINDOWS);
                self.accounts.stacks(from, t).take(rows).for_each(|row| out(0, row.into()));
                Stage::Stacks(from + rows)
            }
            Stage::Stacks(_) => {
                self.emit_totals(out);
                Stage::Done
            }
            Stage::Done => Stage::Done,
        };
        matches!(at.stage, Stage::Done)
    }

    fn emit_totals(&mut self, out: &mut dyn FnMut(u32, Record)) {
        let t = self.last;
        let vacancies = self.blocks.vacancies.runs();
        self.written_vacancies = vacancies.len();
        vacancies.for_each(|(ptr, size, kind)| out(0, Vacancy { t, kind, ptr, size }.into()));
        self.accounts.totals(t).for_each(|row| out(0, row.into()));
        self.blocks.misuses.rows(t).for_each(|row| out(0, row.into()));
        self.work.kernels(t).for_each(|row| out(0, row.into()));
        self.scopes.totals(t).for_each(|row| out(0, row.into()));
        let folded = Folded {
            t,
            window: series::window(t),
            refusals: self.refusals,
            unknown_frees: self.blocks.unknown_frees,
            missed_frees: self.blocks.missed_frees,
            ..self.work.totals.clone()
        };
        out(0, folded.into());
        // There may be more of these frees than a state has room for, and they change no total.
        let held = self.teardown.iter().filter(|(_, it)| !matches!(it, Record::TensorFree(_)));
        held.for_each(|(tid, record)| out(*tid, record.clone()));
        (self.accounts.new_rows, self.scopes.new_rows, self.work.new_rows) = (0, 0, 0);
        self.lives.mark_written();
    }
}
