//! Follows how many streams, events, graphs, modules and pools each stack has live.
//!
//! The fold and the analyzer both use this, and a stack's whole state is its `folded_handles`
//! record, so folding changes no figure. No single handle is remembered.
//!
//! A run's length is its *progress*: the work that it has given to a device. Creations, waits and a
//! row of allocations or of frees add none, so set-up and clean-up have no length.

use rustc_hash::FxHashMap;

use crate::{Create, Destroy, Folded, FoldedHandles, Handle, HandleKind, Nanos, Ordering};
use crate::{Record, StackId};

/// A stack keeps the places of between half this many and this many of its rises.
const MOST_MARKS: u64 = 64;

#[derive(Default)]
pub struct Handles {
    progress: u64,
    /// Of allocations and frees, the last was a free.
    after_free: bool,
    /// The ops in one launch of each executable graph.
    graphs: FxHashMap<Handle, u64>,
    rows: Vec<FoldedHandles>,
    by_key: FxHashMap<(StackId, u32, HandleKind), usize>,
}

impl Handles {
    #[inline]
    pub fn apply(&mut self, tid: u32, record: &Record) {
        let ops = match record {
            Record::Launch(launch) => u64::from(!launch.captured),
            Record::Memcpy(copy) => u64::from(!copy.captured),
            Record::Memset(set) => u64::from(!set.captured),
            Record::Order(order) => u64::from(order.op == Ordering::EventRecord),
            Record::GraphLaunch(launch) => self.graphs.get(&launch.exec).map_or(1, |&ops| ops),
            Record::Ops(ops) => ops.count,
            Record::Alloc(crate::Alloc { status: 0, .. }) | Record::Tensor(_) => {
                u64::from(std::mem::take(&mut self.after_free))
            }
            Record::Free(crate::Free { status: 0, .. }) | Record::TensorFree(_) => {
                self.after_free = true;
                0
            }
            _ => return self.apply_rare(tid, record),
        };
        self.progress = self.progress.saturating_add(ops);
    }

    fn apply_rare(&mut self, tid: u32, record: &Record) {
        match record {
            Record::Create(create) => self.create(tid, create),
            &Record::Destroy(Destroy { made_by, dev, kind, handle, count, .. }) => {
                let row = self.row(made_by, dev, kind);
                row.live = row.live.saturating_sub(count);
                if handle == Handle(0) {
                    row.expired = row.expired.saturating_add(count);
                }
            }
            Record::Graph(graph) if graph.destroyed => _ = self.graphs.remove(&graph.exec),
            Record::Graph(graph) => {
                let ops = (graph.kernels.len() + graph.copies.len()) as u64 + u64::from(graph.sets);
                self.graphs.insert(graph.exec, ops.max(1));
            }
            Record::FoldedHandles(row) => *self.row(row.stack, row.dev, row.kind) = *row.clone(),
            Record::Folded(folded) => {
                (self.progress, self.after_free) = (folded.progress, folded.after_free);
            }
            _ => {}
        }
    }

    fn create(&mut self, tid: u32, create: &Create) {
        let row = self.row(create.stack, create.dev, create.kind);
        let is_new_thread = std::mem::replace(&mut row.tid, tid) != tid || row.created == 0;
        row.threads = row.threads.saturating_add(is_new_thread.into());
        row.reloads = row.reloads.saturating_add(create.reload.into());
        (row.created, row.live) = (row.created.saturating_add(1), row.live.saturating_add(1));
    }

    /// A row that is about to change.
    fn row(&mut self, stack: StackId, dev: u32, kind: HandleKind) -> &mut FoldedHandles {
        let index = *self.by_key.entry((stack, dev, kind)).or_insert_with(|| {
            self.rows.push(FoldedHandles { stack, dev, kind, ..Default::default() });
            self.rows.len() - 1
        });
        let row = &mut self.rows[index];
        if row.changed < self.progress {
            row.settle();
            row.changed = self.progress;
        }
        row
    }

    pub fn progress(&self) -> u64 {
        self.progress
    }

    /// Drops the rows of such stacks that have no handle live, and so show no leak.
    pub(crate) fn forget_idle(&mut self, is_unused: impl Fn(StackId) -> bool) {
        let before = self.rows.len();
        self.rows.retain(|row| row.live > 0 || row.expired > 0 || !is_unused(row.stack));
        if self.rows.len() < before {
            let keys = self.rows.iter().map(|row| (row.stack, row.dev, row.kind));
            self.by_key = keys.zip(0..).collect();
        }
    }

    pub(crate) fn row_count(&self) -> usize {
        self.rows.len()
    }

    pub(crate) fn records(&self, t: Nanos) -> impl Iterator<Item = FoldedHandles> {
        self.rows.iter().map(move |row| FoldedHandles { t, ..row.clone() })
    }

    pub(crate) fn with_progress(&self, totals: Folded) -> Folded {
        Folded { progress: self.progress, after_free: self.after_free, ..totals }
    }

    /// Each stack's figures at the end of the run.
    pub fn finish(mut self) -> Vec<FoldedHandles> {
        self.rows.iter_mut().for_each(FoldedHandles::settle);
        self.rows
    }
}

impl FoldedHandles {
    /// Takes in the level of its last change. Only a level that lasts through some work counts, so
    /// a set that is made all at once is one rise.
    fn settle(&mut self) {
        if self.live <= self.high {
            self.dip = self.dip.max(self.high - self.live);
            return;
        }
        let (stride, index) = (self.stride(), self.rises);
        (self.high, self.last_rise, self.fall) = (self.live, self.changed, self.dip);
        self.rises = index.saturating_add(1);
        if self.stride() > stride {
            self.marks = self.marks.iter().copied().step_by(2).collect();
        }
        if index % self.stride() == 0 {
            self.marks.push(self.changed);
        }
    }

    /// How many rises there are from one mark to the next.
    fn stride(&self) -> u64 {
        self.rises.div_ceil(MOST_MARKS).next_power_of_two()
    }

    /// How many rises had come by this progress, to within one stride.
    pub fn rises_by(&self, progress: u64) -> u64 {
        let marks = self.marks.partition_point(|&mark| mark <= progress) as u64;
        marks.saturating_mul(self.stride()).min(self.rises)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Alloc, Free, Launch};

    fn run(records: impl IntoIterator<Item = Record>) -> (u64, FoldedHandles) {
        let mut handles = Handles::default();
        records.into_iter().for_each(|record| handles.apply(1, &record));
        (handles.progress(), handles.finish().remove(0))
    }

    #[test]
    fn marks_are_few_and_place_every_rise() {
        let turn = |_| [Create::default().into(), Launch::default().into()];
        let (progress, row) = run((0..100_000).flat_map(turn));

        assert_eq!((progress, row.live, row.rises, row.threads), (100_000, 100_000, 100_000, 1));
        assert!((32..=64).contains(&row.marks.len()));
        for at in (0..100_000).step_by(777) {
            assert!(row.rises_by(at).abs_diff(at) <= 100_000 / 32, "{at}");
        }
    }

    #[test]
    fn set_up_and_clean_up_have_no_length() {
        let set_up = (0..50).flat_map(|_| [Create::default().into(), Alloc::default().into()]);
        let destroy = Destroy { count: 1, ..Default::default() };
        let clean_up = (0..50).flat_map(|_| [destroy.clone().into(), Free::default().into()]);
        let (progress, row) = run(set_up.chain([Launch::default().into()]).chain(clean_up));

        assert_eq!((progress, row.rises, row.high, row.live), (1, 1, 50, 0));
    }
}
