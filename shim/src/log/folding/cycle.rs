//! One round of folding, a slice at a time: fold the oldest records, write the new state, commit it,
//! and only then reuse what it replaces. A kill at any point leaves one whole state in force.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use memtrace_format::fold::{Compactor, Emission};
use memtrace_format::{Fold, Nanos, Role};

use super::kept::Kept;
use super::output::Output;
use super::source::Source;
use crate::clock;
use crate::log::failure::Failure;
use crate::log::shared::Log;
use crate::log::space::{Extent, SMALLEST_EXTENT};

/// A slice of either kind takes a few tenths of a millisecond.
const RECORDS_PER_SLICE: usize = 1024;
const LARGEST_SLICE: usize = 64 << 10;

/// A round frees this fraction of the budget, and starts when as little is left.
const ROUNDS_PER_BUDGET: u64 = 8;

fn slice_bytes(log: &Log) -> usize {
    LARGEST_SLICE.min(log.space.largest_extent())
}

pub(super) fn least_reserve(log: &Log) -> u64 {
    8 * log.space.largest_extent() as u64
}

/// A round copies its definitions before it frees anything.
pub(super) fn room_for_copies(log: &Log) -> u64 {
    log.unfolded_definitions.load(Ordering::Relaxed).min(log.space.budget / ROUNDS_PER_BUDGET)
}

#[derive(Default)]
enum Phase {
    #[default]
    Idle,
    Folding,
    Writing(Box<(Emission, Output)>),
    Sweeping,
}

/// The time up to which every record is in the file.
#[derive(Clone, Copy)]
pub(super) struct Horizon {
    pub t: Nanos,
    /// It is held back by a record that a thread has yet to write.
    pub is_awaited: bool,
}

pub(super) enum Progress {
    Some,
    Committed,
    /// More can be folded once another thread has written its record.
    Waiting,
    /// Nothing is left to free.
    None,
}

#[derive(Default)]
pub(super) struct Cycle {
    pub source: Source,
    compactor: Compactor,
    phase: Phase,
    kept: Option<Kept>,
    generation: u32,
    /// The state in force, with its commit.
    state: Vec<Arc<Extent>>,
    state_bytes: u64,
}

impl Cycle {
    /// The room that the next state may still need, with one more slice folded into it.
    pub(super) fn reserve(&self, log: &Log) -> u64 {
        let whole = self.state_bytes + self.state_bytes / 8 + self.compactor.growth();
        let written = if let Phase::Writing(at) = &self.phase { at.1.bytes as u64 } else { 0 };
        whole.saturating_sub(written) + least_reserve(log)
    }

    /// The slices that pay for an extent. A round then ends before the writers have used three
    /// quarters of the room that it began with: half while it folds, and a quarter for the state.
    pub(super) fn slices_per_extent(&self, log: &Log) -> usize {
        let (extent, round) = (log.space.largest_extent(), log.space.budget / ROUNDS_PER_BUDGET);
        let state_slices = self.compactor.emission_size().div_ceil(RECORDS_PER_SLICE);
        let to_write = (4 * state_slices * extent).div_ceil(round as usize);
        to_write.max(2 * extent.div_ceil(slice_bytes(log)))
    }

    pub(super) fn is_due(&self, log: &Log) -> bool {
        let needed = self.reserve(log) + room_for_copies(log) + log.margin();
        let lead =
            log.space.budget / ROUNDS_PER_BUDGET + Kept::yet_to_keep(self.kept.as_ref(), log);
        !matches!(self.phase, Phase::Idle) || log.space.free() < needed + lead
    }

    /// `is_urgent` says that a writer is waiting for room.
    pub(super) fn advance(
        &mut self,
        log: &Log,
        horizon: Horizon,
        is_urgent: bool,
    ) -> Result<Progress, Failure> {
        if let (Phase::Sweeping, Some(kept)) = (&self.phase, &mut self.kept) {
            if kept.sweep(log)? {
                return Ok(Progress::Some);
            }
            self.phase = Phase::Idle;
            return Ok(Progress::Committed);
        }
        let Phase::Writing(at) = &mut self.phase else { return self.fold(log, horizon, is_urgent) };
        let (emission, output) = &mut **at;
        let mut result = Ok(());
        let is_complete = self.compactor.emit(emission, RECORDS_PER_SLICE, &mut |tid, record| {
            if result.is_ok() {
                result = output.write(log, tid, &record);
            }
        });
        result?;
        if is_complete
            && let Phase::Writing(at) = std::mem::replace(&mut self.phase, Phase::Sweeping)
        {
            self.commit(log, at.1)?;
        }
        Ok(Progress::Some)
    }

    fn fold(&mut self, log: &Log, horizon: Horizon, is_urgent: bool) -> Result<Progress, Failure> {
        self.phase = Phase::Folding;
        self.compactor.set_budget(log.space.budget);
        let kept = self.kept.get_or_insert_with(|| Kept::new(log));
        let slice = slice_bytes(log);
        let has_more = self.source.read(&log.file, slice, horizon.t, |tid, record, length| {
            if record.time().is_none() {
                log.unfolded_definitions.fetch_sub(length as u64, Ordering::Relaxed);
                kept.add(log, &record, &self.compactor)?;
            }
            self.compactor.add(tid, record);
            Ok(())
        })?;
        let is_crowded = kept.is_crowded(log);
        let (spent, target) = (self.source.spent.bytes, log.space.budget / ROUNDS_PER_BUDGET);
        // Blocks that survive enlarge the state, and a round frees nothing until that is written.
        let is_tight = log.space.free() + slice as u64 <= self.reserve(log);
        if spent >= target
            || (spent > 0
                && (is_tight
                    || (is_urgent && !has_more && (!horizon.is_awaited || spent >= target / 4))))
        {
            if is_crowded {
                self.compactor.drop_unused_stacks();
            }
            let output = Output::new(log, Role::State, self.generation + 1);
            self.phase = Phase::Writing(Box::new((Emission::default(), output)));
        } else if !has_more {
            return Ok(if horizon.is_awaited { Progress::Waiting } else { Progress::None });
        }
        Ok(Progress::Some)
    }

    fn commit(&mut self, log: &Log, mut state: Output) -> Result<(), Failure> {
        self.kept.iter_mut().try_for_each(|kept| kept.flush(log))?;
        state.flush(log)?;
        self.generation += 1;
        let (generation, resume) = (self.generation, self.source.positions());
        let mut commit = Output::new(log, Role::Commit, generation);
        commit.write(
            log,
            0,
            &Fold { t: clock::elapsed(), generation, chunks: state.chunks(), resume },
        )?;
        commit.flush(log)?;

        // A recycled extent may be far longer than what was put in it.
        let used = |extent: &Arc<Extent>| extent.length.min(extent.written() + SMALLEST_EXTENT);
        state.extents.append(&mut commit.extents);
        self.state_bytes = state.extents.iter().map(used).sum::<usize>() as u64;
        log.space.recycle(std::mem::replace(&mut self.state, state.extents));
        log.space.recycle(std::mem::take(&mut self.source.spent).extents);
        let unused = self.compactor.take_unused_stacks();
        self.kept.as_mut().map_or(Ok(()), |kept| kept.give_up(log, unused))
    }
}
