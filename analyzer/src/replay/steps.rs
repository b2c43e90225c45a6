//! The turns of a program's main loop.

use std::cell::Cell;

use memtrace_format::Nanos;
use serde::{Deserialize, Serialize};

use super::Point;

/// Past this many, only every second step's start is kept, then every fourth, and so on.
const MAX_STARTS: usize = 1 << 16;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepSource {
    #[default]
    None,
    /// `memtrace.step()`.
    Explicit,
    Optimizer,
    /// A repeated range or mark, by its name.
    Annotation(String),
    /// An allocation that recurs, by its site.
    Allocation(String),
}

/// Steps count from 1. Step 0 is whatever precedes the first, and `last + 1` follows the last.
#[derive(Clone, Debug, Default)]
pub(crate) struct Steps {
    pub source: StepSource,
    /// The number of the last step.
    pub last: u64,
    starts: Vec<(u64, Point)>,
    /// Where the last step ends.
    pub end: Point,
    /// How many starts the last search passed. The next is mostly for the same step.
    passed: Cell<usize>,
}

/// Steps `first..=last`, from `start` up to `end`. Only a very long run has several in one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct StepSpan {
    pub first: u64,
    pub last: u64,
    pub start: Point,
    pub end: Point,
}

impl Steps {
    pub(super) fn new(source: StepSource) -> Self {
        Self { source, ..Self::default() }
    }

    /// Begins a step, which so far ends where it begins.
    pub(super) fn begin(&mut self, at: Point) {
        let stride = self.stride();
        self.last += 1;
        self.end = at;
        if self.starts.last().is_none_or(|(step, _)| self.last - step >= stride) {
            self.starts.push((self.last, at));
        }
        if self.starts.len() > MAX_STARTS {
            self.starts = self.starts.iter().copied().step_by(2).collect();
        }
    }

    /// Adds a step from the previous one's end up to `at`.
    pub(super) fn finish_one(&mut self, at: Point) {
        self.begin(self.end);
        self.end = at;
    }

    /// Puts steps before these, spread evenly over each `(count, from, to)`, up to `seam`.
    pub(super) fn prepend(&mut self, stretches: &[(u64, Nanos, Nanos)], seam: Point) {
        const STARTS_A_STRETCH: u64 = 128;
        let (mut starts, mut earlier) = (Vec::new(), 0);
        for &(count, from, to) in stretches {
            let (count, to) = (count.min(1 << 48), to.min(seam.t));
            for step in (0..count).step_by(count.div_ceil(STARTS_A_STRETCH).max(1) as usize) {
                let offset =
                    u128::from(to.saturating_sub(from)) * u128::from(step) / u128::from(count);
                starts.push((earlier + step + 1, Point::in_fold(from.min(to) + offset as u64)));
            }
            earlier += count;
        }
        starts.extend(self.starts.iter().map(|&(step, at)| (step + earlier, at.max(seam))));
        (self.starts, self.last, self.end) = (starts, self.last + earlier, self.end.max(seam));
    }

    /// Drops the steps outside a stretch, and keeps the others' numbers.
    pub(super) fn narrow(&mut self, from: Point, until: Point) {
        let gone = self.spans().take_while(|span| span.end.seq <= from.seq + 1).count();
        let kept = self.starts.partition_point(|(_, start)| start.seq < until.seq).max(gone);
        if let Some(&(next, _)) = self.starts.get(kept) {
            self.last = next - 1;
        }
        self.end = self.end.min(until);
        self.starts = self.starts[gone..kept].to_vec();
    }

    pub fn count(&self) -> u64 {
        self.starts.first().map_or(0, |(first, _)| self.last - first + 1)
    }

    pub fn start(&self) -> Point {
        self.starts.first().map_or(self.end, |&(_, at)| at)
    }

    /// The step that a record belongs to.
    #[inline]
    pub fn of(&self, seq: u64) -> u64 {
        if self.last > 0 && seq >= self.end.seq {
            return self.last + 1;
        }
        let begun = self.search(|(_, at)| at.seq <= seq);
        begun.checked_sub(1).map_or(0, |index| self.starts[index].0)
    }

    /// How many steps a span holds.
    pub fn stride(&self) -> u64 {
        match self.starts.as_slice() {
            [.., (a, _), (b, _)] => b - a,
            _ => 1,
        }
    }

    pub fn spans(&self) -> impl DoubleEndedIterator<Item = StepSpan> + ExactSizeIterator {
        (0..self.starts.len()).map(|index| self.span_at(index))
    }

    pub fn span(&self, step: u64) -> Option<StepSpan> {
        let index = self.spans_up_to(step).checked_sub(1)?;
        Some(self.span_at(index)).filter(|span| step <= span.last)
    }

    /// The span that follows the one with this step.
    #[inline]
    pub fn span_after(&self, step: u64) -> Option<StepSpan> {
        let index = self.spans_up_to(step);
        (index < self.starts.len()).then(|| self.span_at(index))
    }

    fn spans_up_to(&self, step: u64) -> usize {
        self.search(|(first, _)| *first <= step)
    }

    #[inline]
    fn search(&self, has_begun: impl Fn(&(u64, Point)) -> bool) -> usize {
        let holds = self.starts.split_at_checked(self.passed.get()).is_some_and(|(begun, rest)| {
            begun.last().is_none_or(&has_begun) && !rest.first().is_some_and(&has_begun)
        });
        if !holds {
            self.passed.set(self.starts.partition_point(has_begun));
        }
        self.passed.get()
    }

    fn span_at(&self, index: usize) -> StepSpan {
        let (first, start) = self.starts[index];
        let (next, end) = self.starts.get(index + 1).copied().unwrap_or((self.last + 1, self.end));
        StepSpan { first, last: next - 1, start, end }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_very_long_run_keeps_its_count_in_bounded_memory() {
        let mut steps = Steps::default();
        (1..=1_000_000).for_each(|step| steps.finish_one(Point { seq: step * 10, t: 0 }));

        assert_eq!(steps.count(), 1_000_000);
        assert!(steps.starts.len() <= MAX_STARTS);
        let span = steps.span(500_000).unwrap();
        assert_eq!(span.start.seq, (span.first - 1) * 10);
        assert_eq!((steps.of(0), steps.of(10_000_000)), (1, 1_000_001));
    }
}
