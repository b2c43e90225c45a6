//! The definitions from folded chunks. A program can make new stacks without end, so once they
//! crowd the log, those that nothing uses are swept out. The rest stay for good.

use std::sync::atomic::Ordering;

use memtrace_format::fold::Compactor;
use memtrace_format::{Nanos, Note, Record, Role, StackId};
use rustc_hash::FxHashSet;

use super::output::Output;
use super::source::Source;
use crate::log::failure::Failure;
use crate::log::shared::Log;

/// Stacks crowd the log when they take this fraction of its budget.
const CROWDED: u64 = 4;

pub(super) struct Kept {
    /// Its lane is the lowest, so a reader meets code before the stacks that are in it.
    others: Output,
    stacks: Output,
    /// How many stacks those extents hold, and which of them are to go.
    count: usize,
    unused: FxHashSet<StackId>,
    has_dropped: bool,
}

impl Kept {
    pub(super) fn new(log: &Log) -> Self {
        let (others, stacks) = (Output::new(log, Role::Kept, 0), Output::loose(log));
        Self { others, stacks, count: 0, unused: FxHashSet::default(), has_dropped: false }
    }

    /// `compactor` has not seen the record yet.
    pub(super) fn add(
        &mut self,
        log: &Log,
        record: &Record,
        compactor: &Compactor,
    ) -> Result<(), Failure> {
        match record {
            Record::Retired(_) => Ok(()),
            Record::Stack(it) if self.unused.remove(&it.id) || compactor.is_retired(it.id) => {
                Ok(())
            }
            Record::Stack(_) => {
                self.count += 1;
                self.stacks.write(log, 0, record)
            }
            _ => self.others.write(log, 0, record),
        }
    }

    pub(super) fn flush(&mut self, log: &Log) -> Result<(), Failure> {
        self.others.flush(log).and_then(|()| self.stacks.flush(log))
    }

    fn stack_bytes(&self) -> u64 {
        self.stacks.extents.iter().map(|extent| extent.length as u64).sum()
    }

    pub(super) fn is_crowded(&self, log: &Log) -> bool {
        self.has_dropped || self.stack_bytes() > log.space.budget / CROWDED
    }

    /// How many bytes the folding may have to get through before it frees any room.
    pub(super) fn yet_to_keep(kept: Option<&Self>, log: &Log) -> u64 {
        let room = match kept {
            Some(kept) if kept.has_dropped => 0,
            _ => (log.space.budget / CROWDED).saturating_sub(kept.map_or(0, Self::stack_bytes)),
        };
        room.min(log.unfolded_definitions.load(Ordering::Relaxed))
    }

    /// The state in force must not name these stacks.
    pub(super) fn give_up(&mut self, log: &Log, unused: FxHashSet<StackId>) -> Result<(), Failure> {
        self.unused.extend(unused);
        if self.unused.is_empty() || std::mem::replace(&mut self.has_dropped, true) {
            return Ok(());
        }
        let what = "the sites of some blocks that were freed in the folded part".into();
        let why =
            "the program made more different stacks than MEMTRACE_MAX_SIZE has room for".into();
        self.others.write(log, 0, &Note { what, why })?;
        self.others.flush(log)
    }

    /// Frees the oldest extent, if enough is unused to pay for moving the rest. Returns whether it did.
    pub(super) fn sweep(&mut self, log: &Log) -> Result<bool, Failure> {
        // The last is still being filled.
        if self.unused.len() <= self.count / 8 || self.stacks.extents.len() < 2 {
            return Ok(false);
        }
        let (oldest, mut source) = (self.stacks.extents.remove(0), Source::default());
        source.add(oldest);
        source.read(&log.file, usize::MAX, Nanos::MAX, |_, record, _| match record {
            Record::Stack(stack) if self.unused.remove(&stack.id) => {
                self.count -= 1;
                Ok(())
            }
            _ => self.stacks.write(log, 0, &record),
        })?;
        self.stacks.flush(log)?;
        log.space.recycle(source.spent.extents);
        Ok(true)
    }
}
