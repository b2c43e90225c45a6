//! Which record came at what time, for a stretch whose records are gone.
//!
//! Analyses measure a run in records, so that a pause for a compiler or a checkpoint has no length.

use crate::Nanos;

/// Between half this many and this many are kept, whatever the length of the run.
const MOST_TICKS: usize = 256;

#[derive(Default)]
pub(super) struct Clock {
    records: u64,
    /// The time of every `1 << shift`th record, from the first on.
    times: Vec<Nanos>,
    shift: u32,
}

impl Clock {
    /// Counts a record, and returns how many there have been.
    #[inline]
    pub(super) fn count(&mut self, t: Nanos) -> u64 {
        if self.records.trailing_zeros() >= self.shift {
            self.tick(t);
        }
        self.records += 1;
        self.records
    }

    #[cold]
    fn tick(&mut self, t: Nanos) {
        if self.times.len() == MOST_TICKS {
            self.times = self.times.iter().copied().step_by(2).collect();
            self.shift += 1;
        }
        self.times.push(t);
    }

    /// Records' numbers with their times, up to the latest record, which came at `last`.
    pub(super) fn ticks(&self, last: Nanos) -> Vec<(u64, Nanos)> {
        let numbers = (0..).map(|index: u64| (index << self.shift) + 1);
        numbers.zip(self.times.iter().copied()).chain([(self.records, last)]).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_true_and_few() {
        let mut clock = Clock::default();
        (1..=100_000).for_each(|number| assert_eq!(clock.count(number * number), number));

        let ticks = clock.ticks(100_000 * 100_000);
        assert!((MOST_TICKS / 2..=MOST_TICKS + 1).contains(&ticks.len()));
        assert!(ticks.iter().all(|&(number, t)| t == number * number));
    }
}
