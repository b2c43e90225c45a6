//! How many streams, events, graphs, modules and pools each place in a program has live, over the
//! run's progress.

use std::hash::Hash;

use memtrace_format::handles::Handles;
use memtrace_format::{FoldedHandles, HandleKind, Record, StackId};
use rustc_hash::FxHashMap;

use crate::replay::{Event, Observer, Replay, Selection, Topics};
use crate::symbols::{Spot, Stacks};

pub(crate) struct HandleWatch {
    handles: Handles,
    /// `--from` leaves out the start. Without it, a folded part counts.
    skips_start: bool,
}

impl HandleWatch {
    pub fn new(selection: &Selection) -> Self {
        Self { handles: Handles::default(), skips_start: selection.from.is_some() }
    }

    /// The run's progress at its end, and each stack's figures.
    pub fn finish(self) -> (u64, Vec<FoldedHandles>) {
        (self.handles.progress(), self.handles.finish())
    }
}

impl Observer for HandleWatch {
    fn topics(&self) -> Topics {
        Topics::OPS | Topics::BLOCKS | Topics::RECORDS
    }

    fn observe(&mut self, event: &Event, replay: &Replay) {
        let record = match *event {
            Event::Op(op) => op.record,
            Event::Allocated { record, .. } | Event::Freed { record, .. } => record,
            Event::Record(record) => record,
            _ => return,
        };
        if !self.skips_start || replay.in_stretch() || matches!(record, Record::Graph(_)) {
            self.handles.apply(replay.tid, record);
        }
    }
}

/// The handles of one kind that one place makes on one device. Each thread has its own stacks.
pub(crate) struct Pile {
    pub kind: HandleKind,
    pub dev: u32,
    /// The one with the most.
    pub stack: StackId,
    pub rows: Vec<FoldedHandles>,
}

impl Pile {
    /// One for each distinct list of calls in the program's own code.
    pub fn by_path(rows: Vec<FoldedHandles>, stacks: &Stacks) -> Vec<Self> {
        Self::by(rows, |stack| stacks.outside_libraries(stack).map(Spot::of).collect::<Vec<_>>())
    }

    /// One for each creating line, whatever called it.
    pub fn by_line(rows: Vec<FoldedHandles>, stacks: &Stacks) -> Vec<Self> {
        Self::by(rows, |stack| stacks.outside_libraries(stack).next().map(Spot::of))
    }

    fn by<K: Eq + Hash>(mut rows: Vec<FoldedHandles>, place: impl Fn(StackId) -> K) -> Vec<Self> {
        rows.sort_by_key(|row| (std::cmp::Reverse(row.high), row.stack, row.kind, row.dev));
        let (mut piles, mut index) = (Vec::new(), FxHashMap::default());
        for row in rows {
            let FoldedHandles { kind, dev, stack, .. } = row;
            let at = *index.entry((kind, dev, place(stack))).or_insert_with(|| {
                piles.push(Self { kind, dev, stack, rows: Vec::new() });
                piles.len() - 1
            });
            piles[at].rows.push(row);
        }
        piles
    }

    pub fn sum(&self, figure: impl Fn(&FoldedHandles) -> u64) -> u64 {
        self.rows.iter().map(figure).fold(0, u64::saturating_add)
    }

    /// How often their number reached a new high.
    pub fn rises(&self) -> u64 {
        self.sum(|row| row.rises)
    }

    pub fn rises_by(&self, progress: u64) -> u64 {
        self.sum(|row| row.rises_by(progress))
    }

    /// The progress by which there had been this many rises.
    pub fn reached(&self, rises: u64) -> u64 {
        let mut marks: Vec<_> = self.rows.iter().flat_map(|row| &row.marks).copied().collect();
        marks.sort_unstable();
        let before = marks.partition_point(|&mark| self.rises_by(mark) < rises);
        marks.get(before).copied().unwrap_or_else(|| self.last_rise())
    }

    pub fn last_rise(&self) -> u64 {
        self.rows.iter().map(|row| row.last_rise).max().unwrap_or(0)
    }

    pub fn last_change(&self) -> u64 {
        self.rows.iter().map(|row| row.changed).max().unwrap_or(0)
    }

    /// Most of them were still live at the end.
    pub fn outlives_run(&self) -> bool {
        self.sum(|row| row.live) >= self.sum(|row| row.high).div_ceil(2)
    }

    /// The program left most of them to end with their context.
    pub fn ends_with_context(&self) -> bool {
        !self.outlives_run() && self.sum(|row| row.expired) >= self.sum(|row| row.high).div_ceil(2)
    }

    /// How many are left at the end, or were there before the clean-up.
    pub fn count(&self) -> u64 {
        if self.outlives_run() {
            self.sum(|row| row.live)
        } else if self.ends_with_context() {
            self.sum(|row| row.high.min(row.live.saturating_add(row.expired)))
        } else {
            self.sum(|row| row.high)
        }
    }
}
