//! When a census is due, and how much time censuses may take.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use memtrace_format::{Nanos, Occasion};

use crate::clock;
use crate::sync::PerProcess;

const SECOND: Nanos = 1_000_000_000;
/// Censuses take one part in this many of the run's time: 0.25%.
const TIME_SHARE: u64 = 400;
/// They may take this much more, so that a short run gets its answer.
const HEAD_START: Nanos = SECOND / 2;
/// What a whole walk is taken to cost until one has been timed.
const WHOLE_WALK: Nanos = SECOND / 4;
const RISES_BEFORE_A_WHOLE_WALK: u64 = 8;
const FEWEST_TENSORS_BETWEEN: u64 = 4;
/// In a long run, the low-water mark is also looked at this often.
const LONGEST_WINDOW: Nanos = 60 * SECOND;
const LEAST_NEW_HIGH: u64 = 32 << 20;

pub(super) static SCHEDULE: PerProcess<Schedule> = PerProcess::new();

/// Threads change it with no lock. A race only moves a census a little.
#[derive(Default)]
pub(super) struct Schedule {
    live: AtomicU64,
    tensors: AtomicU64,
    /// The window ends at this count of tensors, or at this time.
    window_end: AtomicU64,
    window_deadline: AtomicU64,
    /// The least that was live in this window, and in the one before.
    low: AtomicU64,
    last_low: AtomicU64,
    /// The most that was live when a census fell due.
    high: AtomicU64,
    has_grown: AtomicBool,
    has_failed: AtomicBool,
    tensors_at_last: AtomicU64,
    live_at_last: AtomicU64,
    spent: AtomicU64,
    spent_on_failures: AtomicU64,
    last_whole_walk: AtomicU64,
    /// The most that a short walk has left unexplained, and how often that has risen.
    unexplained: AtomicU64,
    rises: AtomicU64,
}

impl Schedule {
    /// Memory has grown if its low-water mark rose from one window to the next, each half as long
    /// as the run before it. A new high by half shows what piles up inside one window.
    pub fn saw_change(&self, bytes: i64) {
        let live = self.live.fetch_add(bytes as u64, Relaxed).wrapping_add(bytes as u64);
        if bytes < 0 {
            self.low.fetch_min(live, Relaxed);
            return;
        }
        let (tensors, high) = (self.tensors.fetch_add(1, Relaxed), self.high.load(Relaxed));
        let mut has_grown = live >= high.saturating_add((high / 2).max(LEAST_NEW_HIGH));
        let is_late = tensors % 256 == 0 && clock::elapsed() > self.window_deadline.load(Relaxed);
        if tensors >= self.window_end.load(Relaxed) || is_late {
            self.window_end.store(tensors + (tensors / 2).max(FEWEST_TENSORS_BETWEEN), Relaxed);
            self.window_deadline.store(clock::elapsed() + LONGEST_WINDOW, Relaxed);
            let low = self.low.swap(live, Relaxed);
            has_grown |= low > self.last_low.swap(low, Relaxed);
        }
        if has_grown {
            self.high.fetch_max(live, Relaxed);
            self.has_grown.store(true, Relaxed);
        }
    }

    pub fn saw_failure(&self) {
        self.has_failed.store(true, Relaxed);
    }

    pub fn live_bytes(&self) -> u64 {
        // A forked child also frees what its parent made.
        self.live.load(Relaxed).cast_signed().max(0) as u64
    }

    #[inline]
    pub fn is_due(&self) -> bool {
        self.has_grown.load(Relaxed) || self.has_failed.load(Relaxed)
    }

    /// The census that is due, unless there is no time left for it.
    pub fn take_due(&self) -> Option<Occasion> {
        let has_grown = self.has_grown.swap(false, Relaxed);
        match self.has_failed.swap(false, Relaxed) {
            true => self.affords_failure().then_some(Occasion::Failure),
            false => (has_grown && self.affords_growth()).then_some(Occasion::Growth),
        }
    }

    /// Failures have a head start of their own, which a search for the largest batch may use up.
    fn affords_failure(&self) -> bool {
        self.spent_on_failures.load(Relaxed) <= 2 * HEAD_START || self.has_time(HEAD_START, 0)
    }

    /// Costly censuses move further apart, so that the set-up does not use up all their time. One
    /// for each fourfold rise in the count of tensors is always taken: a week has only about 15.
    fn affords_growth(&self) -> bool {
        let (tensors, last) = (self.tensors.load(Relaxed), self.tensors_at_last.load(Relaxed));
        let has_doubled =
            tensors / 2 >= last || self.live_bytes() / 2 >= self.live_at_last.load(Relaxed);
        self.has_time(if has_doubled { HEAD_START } else { HEAD_START / 2 }, 0)
            || tensors / 4 >= last
    }

    /// `unexplained` is what the short walk has left. If that keeps growing, a library may hold a
    /// leak, and a job that is killed early would never have had the time to look.
    pub fn affords_whole_walk(&self, occasion: Occasion, unexplained: u64) -> bool {
        let has_risen = unexplained > self.unexplained.fetch_max(unexplained, Relaxed);
        let rises = self.rises.fetch_add(has_risen.into(), Relaxed) + 1;
        let cost = Some(self.last_whole_walk.load(Relaxed)).filter(|&cost| cost > 0);
        occasion != Occasion::Growth
            || self.has_time(0, cost.unwrap_or(WHOLE_WALK))
            || has_risen && rises == RISES_BEFORE_A_WHOLE_WALK
    }

    fn has_time(&self, head_start: Nanos, cost: Nanos) -> bool {
        self.spent.load(Relaxed) + cost <= head_start + clock::elapsed() / TIME_SHARE
    }

    pub fn spent(&self, dur: Nanos, occasion: Occasion, was_whole: bool) {
        self.spent_on_failures.fetch_add(dur * u64::from(occasion == Occasion::Failure), Relaxed);
        self.spent.fetch_add(dur, Relaxed);
        self.tensors_at_last.store(self.tensors.load(Relaxed), Relaxed);
        self.live_at_last.store(self.live_bytes(), Relaxed);
        if was_whole {
            self.last_whole_walk.store(dur, Relaxed);
        }
    }
}
