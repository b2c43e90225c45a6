//! Keeps the log within its budget. A thread that takes an extent pays with a slice of the folding in
//! each of its next few hooks, so that none stalls for long: it may hold PyTorch's allocator, with other ranks waiting.

mod cycle;
mod kept;
mod output;
mod source;

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use memtrace_format::Nanos;

use self::cycle::{Cycle, Horizon, Progress, least_reserve, room_for_copies};
use super::failure::Failure;
use super::shared::{Log, Stamp};
use super::space::{Extent, Request};
use crate::sync::lock;
use crate::{clock, host};

/// A stamp older than this is of a call that blocks, and is no longer waited for.
const LONGEST_CALL: Nanos = 5_000_000_000;
/// How long a thread with a record in hand waits for room before it lets the folding pass it.
const LONGEST_WAIT: Nanos = 500_000_000;
/// Rounds that may leave too little room before the budget counts as too small.
const MOST_ROUNDS: u32 = 16;

#[derive(Default)]
pub(super) struct Folding {
    cycle: Mutex<Cycle>,
    /// Extents that the cycle has not heard of.
    issued: Mutex<Vec<Arc<Extent>>>,
    /// What writers must leave free for the next state.
    reserve: AtomicU64,
    slices_per_extent: AtomicUsize,
}

impl Folding {
    /// An extent for a lane of events, whose stamp is `own`. `keep_up` must follow.
    pub(super) fn take(
        &self,
        log: &Log,
        own: &Stamp,
        request: Request,
    ) -> Result<Arc<Extent>, Failure> {
        // The margin is for a thread with a record in hand: if it waits, the folding passes it.
        let margin = if own.get().is_some() { 0 } else { log.margin() };
        let take = || log.space.take(&Request { leave: self.reserve(log) + margin, ..request });
        let patience = if own.get().is_some() { LONGEST_WAIT } else { 0 };
        let extent = self.fold_for(log, patience, take)?.map(Ok).unwrap_or_else(|| {
            own.clear();
            self.fold_until(log, take)
        })?;
        lock(&self.issued).push(extent.clone());
        Ok(extent)
    }

    /// Does a slice of the folding, or waits for it if the writers have outrun it. The thread must
    /// have written its records, or the folding could be waiting for them. Returns whether there
    /// may be more to do.
    pub(super) fn keep_up(&self, log: &Log) -> Result<bool, Failure> {
        let has_more = match self.cycle.try_lock() {
            Ok(mut cycle) if cycle.is_due(log) => {
                matches!(self.advance(&mut cycle, log, false)?, Progress::Some)
            }
            _ => false,
        };
        let has_room = || (log.space.free() >= self.reserve(log) + log.margin()).then_some(());
        has_room().map_or_else(|| self.fold_until(log, has_room), Ok)?;
        Ok(has_more)
    }

    /// A lane's share of the folding, for each extent that it takes.
    pub(super) fn slices_per_extent(&self) -> usize {
        self.slices_per_extent.load(Ordering::Relaxed).max(1)
    }

    /// Threads may start in numbers before the first slice has given a figure.
    fn reserve(&self, log: &Log) -> u64 {
        self.reserve.load(Ordering::Relaxed).max(least_reserve(log)) + room_for_copies(log)
    }

    fn advance(&self, cycle: &mut Cycle, log: &Log, is_urgent: bool) -> Result<Progress, Failure> {
        // Records are folded in time order, and a thread may have taken a time that it has not
        // written yet. Passing that could put a free after the next allocation at its address.
        let now = clock::elapsed();
        let awaited = log.oldest_stamp(now.saturating_sub(LONGEST_CALL));
        log.flush_all()?;
        lock(&self.issued).drain(..).for_each(|extent| cycle.source.add(extent));
        let horizon =
            Horizon { t: awaited.map_or(now, |t| t.min(now)), is_awaited: awaited.is_some() };
        let progress = cycle.advance(log, horizon, is_urgent);
        self.reserve.store(cycle.reserve(log), Ordering::Relaxed);
        self.slices_per_extent.store(cycle.slices_per_extent(log), Ordering::Relaxed);
        progress
    }

    /// Never blocks on the cycle, whose holder may be waiting for this thread's record.
    fn fold_for<T>(
        &self,
        log: &Log,
        time: Nanos,
        done: impl Fn() -> Option<T>,
    ) -> Result<Option<T>, Failure> {
        let deadline = clock::elapsed() + time;
        loop {
            let result = done();
            if result.is_some() || clock::elapsed() >= deadline || log.is_stopped() {
                return Ok(result);
            }
            let progress =
                self.cycle.try_lock().map(|mut cycle| self.advance(&mut cycle, log, true));
            if !matches!(progress.ok().transpose()?, Some(Progress::Some | Progress::Committed)) {
                host::pause();
            }
        }
    }

    #[cold]
    fn fold_until<T>(&self, log: &Log, done: impl Fn() -> Option<T>) -> Result<T, Failure> {
        let (mut cycle, mut rounds) = (lock(&self.cycle), 0);
        while rounds < MOST_ROUNDS && !log.is_stopped() {
            if let Some(result) = done() {
                return Ok(result);
            }
            match self.advance(&mut cycle, log, true)? {
                Progress::Some => {}
                Progress::Waiting => host::pause(),
                Progress::Committed | Progress::None => rounds += 1,
            }
        }
        Err(Failure::OverBudget)
    }
}
