//! The records that are kept, grouped by the block or scope whose life they tell.

use std::collections::{BTreeMap, VecDeque};

use smallvec::{SmallVec, smallvec};

use crate::collections::BlockMap;
use crate::memory::Peak;
use crate::{Line, Record};

/// A kept record's place in the log. A life is named by its first record's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Serial(u64);

/// An instant at which everything that was live is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Moment {
    Peak(Peak),
    Refusal(u8),
}

/// More than an ordinary block's record takes, with a `chunk` line for its thread.
const RECORD_BYTES: u64 = 290;

/// Once a life has this many records, a new one may remove an earlier one that it undoes (an unmap
/// removes its map), instead of being added.
const LONG_LIFE: usize = 8;

struct Kept {
    tid: u32,
    bytes: u32,
    record: Box<Record>,
}

struct Life {
    records: SmallVec<[Serial; 2]>,
    /// The lives that must be kept as long as this one is.
    needs: SmallVec<[Serial; 2]>,
    needed_by: u32,
}

#[derive(Default)]
pub(super) struct KeptRecords {
    records: BTreeMap<Serial, Kept>,
    lives: BlockMap<Serial, Life>,
    /// Lives that ended but were wanted when last looked at, each with its last record.
    dead: VecDeque<(Serial, Serial)>,
    /// Each with the last record before it.
    moments: Vec<(Moment, Serial)>,
    latest: Serial,
    written: Serial,
    growth: u64,
    tid: u32,
}

impl KeptRecords {
    /// Sets the thread of the record that is being applied.
    pub(super) fn set_thread(&mut self, tid: u32) {
        self.tid = tid;
    }

    pub(super) fn tid(&self) -> u32 {
        self.tid
    }

    /// Moves a moment to the present.
    pub(super) fn mark(&mut self, moment: Moment) {
        match self.moments.iter_mut().find(|(known, _)| *known == moment) {
            Some((_, at)) => *at = self.latest,
            None => self.moments.push((moment, self.latest)),
        }
    }

    /// Keeps a record that belongs to no life, until `forget`.
    pub(super) fn keep(&mut self, record: Record) -> Serial {
        let extra = match &record {
            Record::Scope(scope) => 6 * scope.name.len(),
            Record::Graph(_) => {
                let mut line = Vec::new();
                record.write(&mut line);
                line.len()
            }
            _ => 0,
        };
        let bytes = u32::try_from(RECORD_BYTES + extra as u64).unwrap_or(u32::MAX);
        self.latest.0 += 1;
        self.growth += u64::from(bytes);
        self.records.insert(self.latest, Kept { tid: self.tid, bytes, record: Box::new(record) });
        self.latest
    }

    /// At most what a record takes in the state.
    pub(super) fn bytes(&self, serial: Serial) -> u64 {
        self.records.get(&serial).map_or(0, |kept| kept.bytes.into())
    }

    pub(super) fn forget(&mut self, serial: Serial) {
        if let Some(kept) = self.records.remove(&serial).filter(|_| serial > self.written) {
            self.growth -= u64::from(kept.bytes);
        }
    }

    pub(super) fn begin(&mut self, record: Record) -> Serial {
        let serial = self.keep(record);
        let life = Life { records: smallvec![serial], needs: SmallVec::new(), needed_by: 0 };
        self.lives.insert(serial, life);
        serial
    }

    /// Adds a record that does not end the life. A block may be mapped and unmapped without end, so
    /// in a long life the record instead takes away an earlier one that it `undoes`.
    pub(super) fn extend(
        &mut self,
        life: Serial,
        record: Record,
        undoes: impl Fn(&Record) -> bool,
    ) {
        let Some(records) = self.lives.get(&life).map(|life| &life.records) else { return };
        let earlier = records.iter().map(|serial| &*self.records[serial].record);
        // Once a handle has been let go, a mapping may have been all that kept the block alive.
        let was_let_go = || earlier.clone().any(|record| matches!(record, Record::Free(_)));
        let undone = (earlier.clone().enumerate().skip(LONG_LIFE).rev())
            // Stop at a released handle or mapping: if an earlier reference were removed, that
            // release might end the block.
            .take_while(|(_, earlier)| match earlier {
                Record::Free(_) => false,
                Record::Unmap(_) => !was_let_go(),
                _ => true,
            })
            .find_map(|(index, earlier)| undoes(earlier).then_some(index));
        let added = undone.is_none().then(|| self.keep(record));
        if let Some(Life { records, .. }) = self.lives.get_mut(&life) {
            records.extend(added);
            if let Some(serial) = undone.map(|index| records.remove(index)) {
                self.forget(serial);
            }
        }
    }

    /// Keeps `needed` for as long as `life` is kept.
    pub(super) fn tie(&mut self, life: Serial, needed: Serial) {
        if self.lives.contains_key(&needed)
            && let Some(life) = self.lives.get_mut(&life)
        {
            life.needs.push(needed);
            self.lives.get_mut(&needed).into_iter().for_each(|needed| needed.needed_by += 1);
        }
    }

    /// Ends a life with the record that `last` gives, which is asked for only if the life is kept.
    pub(super) fn end(&mut self, life: Serial, last: impl FnOnce() -> Record) {
        if self.is_wanted(life, Serial(u64::MAX)) {
            self.extend(life, last(), |_| false);
            self.dead.push_back((life, self.latest));
            // Looking at two for each one added keeps the queue in proportion to what is wanted.
            self.prune(2);
        } else {
            self.discard(life);
        }
    }

    fn is_wanted(&self, life: Serial, end: Serial) -> bool {
        self.moments.iter().any(|(_, at)| (life..end).contains(at))
            || self.lives.get(&life).is_some_and(|life| life.needed_by > 0)
    }

    pub(super) fn discard(&mut self, life: Serial) {
        let Some(Life { records, needs, .. }) = self.lives.remove(&life) else { return };
        records.into_iter().for_each(|serial| self.forget(serial));
        for needed in needs {
            self.lives.get_mut(&needed).into_iter().for_each(|needed| needed.needed_by -= 1);
        }
    }

    pub(super) fn dead(&self) -> usize {
        self.dead.len()
    }

    /// Looks at up to `count` dead lives, and returns how many of them are still wanted.
    pub(super) fn prune(&mut self, count: usize) -> usize {
        let mut wanted = 0;
        for _ in 0..count.min(self.dead.len()) {
            match self.dead.pop_front() {
                Some((life, end)) if self.is_wanted(life, end) => {
                    self.dead.push_back((life, end));
                    wanted += 1;
                }
                Some((life, _)) => self.discard(life),
                None => break,
            }
        }
        wanted
    }

    pub(super) fn records_from(
        &self,
        from: Serial,
    ) -> impl Iterator<Item = (Serial, u32, &Record)> {
        self.records.range(from..).map(|(serial, kept)| (*serial, kept.tid, &*kept.record))
    }

    pub(super) fn record_count(&self) -> usize {
        self.records.len()
    }

    pub(super) fn growth(&self) -> u64 {
        self.growth
    }

    pub(super) fn mark_written(&mut self) {
        (self.written, self.growth) = (self.latest, 0);
    }
}
