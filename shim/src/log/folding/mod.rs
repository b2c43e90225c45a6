//! Keeps the log within its budget. A thread that takes an extent also does a slice of the folding,
//! so that no hook stalls for long: it may hold PyTorch's allocator, with other ranks waiting.

mod cycle;
mod output;
mod source;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use memtrace_format::Nanos;

use self::cycle::{Cycle, Progress};
use super::failure::Failure;
use super::shared::{Log, Stamp};
use super::space::{Extent, Request};
use crate::sync::lock;
use crate::{clock, host};

/// A stamp this old is of a call that blocks, or of one that wrote no record.
const LONGEST_CALL: Nanos = 1_000_000_000;
/// With no room left, a thread waits this long for an older record that is on its way.
const LONGEST_WAIT: Nanos = 100_000_000;
/// Rounds that may leave a thread without room before the budget counts as too small.
const MOST_ROUNDS: u32 = 64;

#[derive(Default)]
pub(super) struct Folding {
    cycle: Mutex<Cycle>,
    /// Extents that the cycle has not heard of.
    issued: Mutex<Vec<Arc<Extent>>>,
    /// What writers must leave free for the next state.
    reserve: AtomicU64,
    /// Stamps up to this time are no longer waited for.
    expired: AtomicU64,
}

impl Folding {
    /// An extent for a lane of events, whose stamp is `own`.
    pub(super) fn take(
        &self,
        log: &Log,
        own: &Stamp,
        request: Request,
    ) -> Result<Arc<Extent>, Failure> {
        if let Ok(mut cycle) = self.cycle.try_lock()
            && cycle.is_due(log)
        {
            self.advance(&mut cycle, log, false)?;
        }
        let extent = match self.take_leaving(log, &request, log.space.budget / 32) {
            Some(extent) => extent,
            None => self.make_room(log, own, &request)?,
        };
        lock(&self.issued).push(extent.clone());
        Ok(extent)
    }

    fn take_leaving(&self, log: &Log, request: &Request, margin: u64) -> Option<Arc<Extent>> {
        let leave = self.reserve.load(Ordering::Relaxed) + margin;
        log.space.take(&Request { leave, ..*request })
    }

    /// Records are folded in time order, and a thread may have taken a time that it has not written
    /// yet. Passing that time could put a free after the next allocation at its address.
    fn oldest_stamp(&self, log: &Log, now: Nanos) -> Option<Nanos> {
        log.oldest_stamp(self.expired.load(Ordering::Relaxed).max(now.saturating_sub(LONGEST_CALL)))
    }

    fn advance(&self, cycle: &mut Cycle, log: &Log, is_urgent: bool) -> Result<Progress, Failure> {
        let now = clock::elapsed();
        let horizon = self.oldest_stamp(log, now).map_or(now, |stamp| stamp.min(now));
        log.flush_all()?;
        lock(&self.issued).drain(..).for_each(|extent| cycle.source.add(extent));
        let progress = cycle.advance(log, horizon, is_urgent);
        self.reserve.store(cycle.reserve(log), Ordering::Relaxed);
        progress
    }

    /// The writers have outrun the folding, so this one waits for it.
    #[cold]
    fn make_room(&self, log: &Log, own: &Stamp, request: &Request) -> Result<Arc<Extent>, Failure> {
        let (mut rounds, mut waiting) = (0, None);
        while rounds < MOST_ROUNDS && !log.is_stopped() {
            let mut cycle = lock(&self.cycle);
            if let Some(extent) = self.take_leaving(log, request, log.space.budget / 32) {
                return Ok(extent);
            }
            match self.advance(&mut cycle, log, true)? {
                Progress::Some => continue,
                Progress::Committed => {
                    rounds += 1;
                    continue;
                }
                Progress::None => {}
            }
            let now = clock::elapsed();
            let oldest = self.oldest_stamp(log, now);
            // The margin is for the thread that the others are waiting for.
            if (oldest.is_none() || oldest == own.get())
                && let Some(extent) = self.take_leaving(log, request, 0)
            {
                return Ok(extent);
            }
            drop(cycle);
            match (oldest, waiting) {
                (None, _) => rounds += 1,
                (Some(stamp), Some((awaited, since))) if stamp == awaited => {
                    if now - since > LONGEST_WAIT || oldest == own.get() {
                        self.expired.fetch_max(stamp, Ordering::Relaxed);
                    }
                }
                (Some(stamp), _) => waiting = Some((stamp, now)),
            }
            host::pause();
        }
        Err(Failure::OverBudget)
    }
}
