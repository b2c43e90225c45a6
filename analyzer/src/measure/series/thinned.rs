//! A total over time, with who holds it, thinned to a budget in such a way that no peak is lost.
//!
//! Thinning cuts time into equal spans and keeps the highest, lowest and last moment of each. What
//! is kept is never an average: each moment happened, and its holders add up to its total.

use std::ops::Range;

use memtrace_format::Nanos;
use rustc_hash::FxHashMap;
use serde::Serialize;

/// New moments are thinned this many at a time.
const BATCH: usize = 1 << 14;
/// Fewer would be too coarse to draw, whatever the budget says.
const MIN_MOMENTS: usize = 200;

#[derive(Clone, Copy)]
struct Moment {
    t: Nanos,
    total: u64,
    /// Where its changes end in `Thinned::changes`.
    end: usize,
}

/// A holder, and the bytes and blocks that it gained since the moment before.
type Change = (u32, i64, i64);

#[derive(Default)]
pub(crate) struct Thinned {
    budget: usize,
    /// A span is 2 to this power nanoseconds long. `None` while every moment is kept.
    scale: Option<u32>,
    moments: Vec<Moment>,
    changes: Vec<Change>,
    /// The moments that have been thinned.
    settled: usize,
}

/// `Thinned` for the page.
#[derive(Debug, Default, Serialize)]
pub(crate) struct Series {
    /// From the moment before.
    pub waits: Vec<Nanos>,
    pub totals: Vec<u64>,
    /// For each moment, its changes, each as three numbers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<Vec<i64>>,
    /// The length of a span, if moments were dropped.
    pub thinned_to: Option<Nanos>,
}

impl Thinned {
    pub fn new(budget: usize) -> Self {
        Self { budget, ..Self::default() }
    }

    fn total(&self) -> u64 {
        self.moments.last().map_or(0, |moment| moment.total)
    }

    pub fn set(&mut self, t: Nanos, total: u64) {
        let t = self.moments.last().map_or(t, |last| last.t.max(t));
        self.moments.push(Moment { t, total, end: self.changes.len() });
        if self.moments.len() >= self.settled + BATCH {
            self.settle();
        }
    }

    /// `blocks` is 1 for a block that is born, and -1 for one that dies.
    pub fn change(&mut self, t: Nanos, holder: Option<u32>, size: u64, blocks: i64) {
        let bytes = i64::try_from(size).unwrap_or(i64::MAX) * blocks;
        self.changes.extend(holder.map(|holder| (holder, bytes, blocks)));
        self.set(t, self.total().saturating_add_signed(bytes));
    }

    /// Makes `total` the total, with all the difference in one holder.
    pub fn level(&mut self, t: Nanos, holder: u32, total: u64) {
        self.changes.push((holder, total.wrapping_sub(self.total()).cast_signed(), 0));
        self.set(t, total);
    }

    fn settle(&mut self) {
        if let Some(scale) = self.scale {
            let open = self.moments[..self.settled].last().map_or(0, |last| last.t >> scale);
            self.thin(self.moments.partition_point(|moment| moment.t >> scale < open), scale);
        }
        while self.moments.len() + self.changes.len() > self.budget
            && self.moments.len() > MIN_MOMENTS
        {
            let scale = self.scale.map_or(0, |scale| scale + 1);
            self.scale = Some(scale);
            self.thin(0, scale);
        }
        self.settled = self.moments.len();
    }

    fn thin(&mut self, from: usize, scale: u32) {
        let moments = self.moments.split_off(from);
        let first_change = self.moments.last().map_or(0, |moment| moment.end);
        let changes = self.changes.split_off(first_change);
        let (mut sums, mut reached) = (FxHashMap::default(), 0);
        for span in moments.chunk_by(|a, b| a.t >> scale == b.t >> scale) {
            let total = |&index: &usize| span[index].total;
            // Of equal peaks the first, which is the one that the report names.
            let highest = (0..span.len()).rev().max_by_key(total);
            let mut kept = [highest, (0..span.len()).min_by_key(total), Some(span.len() - 1)];
            kept.sort_unstable();
            for index in kept.chunk_by(PartialEq::eq).filter_map(|same| same[0]) {
                let range =
                    std::mem::replace(&mut reached, span[index].end - first_change)..reached;
                self.add_summed(&changes, range, &mut sums);
                self.moments.push(Moment { end: self.changes.len(), ..span[index] });
            }
        }
    }

    /// `places` is scratch space: where each holder's sum is.
    fn add_summed(
        &mut self,
        all: &[Change],
        range: Range<usize>,
        places: &mut FxHashMap<u32, usize>,
    ) {
        let first = self.changes.len();
        for &(holder, bytes, blocks) in &all[range] {
            let place = *places.entry(holder).or_insert(usize::MAX);
            match self.changes.get_mut(place).filter(|sum| place >= first && sum.0 == holder) {
                Some(sum) => *sum = (holder, sum.1.saturating_add(bytes), sum.2 + blocks),
                None => {
                    places.insert(holder, self.changes.len());
                    self.changes.push((holder, bytes, blocks));
                }
            }
        }
        self.changes.extract_if(first.., |sum| (sum.1, sum.2) == (0, 0)).for_each(drop);
    }

    /// `None` if nothing ever happened.
    pub fn finish(mut self) -> Option<Series> {
        self.settle();
        let mut series =
            Series { thinned_to: self.scale.map(|scale| 1 << scale), ..Series::default() };
        let mut before = Moment { t: 0, total: 0, end: 0 };
        for &moment in &self.moments {
            series.waits.push(moment.t - before.t);
            series.totals.push(moment.total);
            if !self.changes.is_empty() {
                let changes = self.changes[before.end..moment.end].iter();
                series.changes.push(changes.flat_map(|it| [it.0.into(), it.1, it.2]).collect());
            }
            before = moment;
        }
        (!series.waits.is_empty()).then_some(series)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { cases: 8, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

        #[test]
        fn thinning_keeps_the_peak_and_only_moments_that_happened(
            script in prop::collection::vec((0..5u32, 1..1000u64, 0..3000u64, any::<bool>()), 1..400),
            rounds in 1..150usize,
        ) {
            let (mut levels, mut live, mut held, mut t) = (Thinned::new(2000), Vec::new(), [0; 5], 0);
            let (mut happened, mut peak) = (HashSet::new(), (0, 0));
            for &(holder, size, wait, frees) in script.iter().cycle().take(script.len() * rounds) {
                let dead = live.pop_if(|_| frees);
                let (holder, size, sign) = dead.map_or((holder, size, 1), |(it, size)| (it, size, -1));
                live.extend((sign == 1).then_some((holder, size)));
                t += wait;
                levels.change(t, Some(holder), size, sign);
                held[holder as usize] += size as i64 * sign;
                happened.insert((t, held));
                peak = std::cmp::max_by_key((held.iter().sum(), t), peak, |it| it.0);
            }

            let series = levels.finish().unwrap();
            let (mut shown, mut t, mut highest) = ([0; 5], 0, (0, 0));
            for ((wait, total), changes) in series.waits.iter().zip(&series.totals).zip(&series.changes) {
                changes.chunks(3).for_each(|change| shown[change[0] as usize] += change[1]);
                t += wait;
                prop_assert!(happened.contains(&(t, shown)));
                prop_assert_eq!(shown.iter().sum::<i64>(), *total as i64);
                highest = std::cmp::max_by_key((*total as i64, t), highest, |it| it.0);
            }
            prop_assert_eq!((highest, shown), (peak, held));
            prop_assert!(series.waits.len() + series.changes.concat().len() / 3 <= 2000);
        }
    }
}
