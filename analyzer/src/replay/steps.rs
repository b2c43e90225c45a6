//! The turns of a program's main loop.

use std::cell::Cell;
use std::ops::Range;

use memtrace_format::Nanos;
use serde::{Deserialize, Serialize};

use super::fold_clock::FoldClock;
use super::{Paged, Point};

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
    /// The calls of a compiled function or an operator, by its name.
    Execution(String),
    /// An allocation that recurs, by its site.
    Allocation(String),
}

/// Steps count from 1. Step 0 is whatever precedes the first, and `last + 1` follows the last.
#[derive(Clone, Debug, Default)]
pub(crate) struct Steps {
    pub source: StepSource,
    /// The number of the last step.
    pub last: u64,
    /// Where the last step ends.
    pub end: Point,
    /// Some steps of a folded part, each with an estimate of its start. The others follow `seam`.
    estimates: Vec<(u64, Point)>,
    folded_steps: u64,
    seam: Point,
    /// Where each of the others begins. `None` if steps are only counted.
    starts: Option<Paged<Point>>,
    first_start: Point,
    last_start: Point,
    /// The spans that are in the stretch, by index: those of `estimates`, then those of `starts`.
    kept: Range<usize>,
    /// The step that the last search found, and its records. The next is mostly for the same step.
    found: Cell<(u64, u64, u64)>,
}

/// Steps `first..=last`, from `start` up to `end`. Only a log's folded part has several in one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct StepSpan {
    pub first: u64,
    pub last: u64,
    pub start: Point,
    pub end: Point,
}

impl Steps {
    /// Steps that record where each one begins. Those from `default` are only counted.
    pub(super) fn recording(source: StepSource) -> Self {
        Self { source, starts: Some(Paged::default()), ..Self::default() }
    }

    /// An empty `Steps` that records starts if this one does, in the same file.
    pub(super) fn sibling(&self) -> Self {
        Self { starts: self.starts.as_ref().map(Paged::sibling), ..Self::default() }
    }

    /// Begins a step, which so far ends where it begins.
    pub(super) fn begin(&mut self, at: Point) {
        if self.last == 0 {
            self.first_start = at;
        }
        self.last += 1;
        (self.last_start, self.end) = (at, at);
        if let Some(starts) = &mut self.starts {
            starts.push(at);
            self.kept.end += 1;
        }
    }

    /// Adds a step from the previous one's end up to `at`.
    pub(super) fn finish_one(&mut self, at: Point) {
        self.begin(self.end);
        self.end = at;
    }

    /// Puts steps before these, spread evenly over the records of each `(count, from, to)`.
    pub(super) fn prepend(
        &mut self,
        stretches: &[(u64, Nanos, Nanos)],
        seam: Point,
        clock: &FoldClock,
    ) {
        const STARTS_A_STRETCH: u64 = 128;
        let (mut starts, mut earlier) = (Vec::new(), 0);
        for &(count, from, to) in stretches {
            let (count, to) = (count.min(1 << 48), to.min(seam.t));
            let [from, to] = [from.min(to), to].map(|t| clock.at_time(t).seq);
            for step in (0..count).step_by(count.div_ceil(STARTS_A_STRETCH).max(1) as usize) {
                let offset = u128::from(to - from) * u128::from(step) / u128::from(count);
                starts.push((earlier + step + 1, clock.at_number(from + offset as u64)));
            }
            earlier += count;
        }
        self.kept.end += starts.len();
        (self.estimates, self.folded_steps, self.seam) = (starts, earlier, seam);
        (self.last, self.end) = (self.last + earlier, self.end.max(seam));
        self.found.take();
    }

    /// Drops the steps outside a stretch, and keeps the others' numbers.
    pub(super) fn narrow(&mut self, from: Point, until: Point) {
        let gone = self.spans().take_while(|span| span.end.seq <= from.seq + 1).count();
        let first = self.kept.start + gone;
        let next = self.begun(|at| at.seq < until.seq).max(first);
        if let Some((step, _)) = self.start_at(next) {
            self.last = step - 1;
        }
        (self.kept, self.end) = (first..next, self.end.min(until));
        self.found.take();
    }

    pub fn count(&self) -> u64 {
        self.start_at(self.kept.start).map_or(0, |(first, _)| self.last - first + 1)
    }

    pub fn start(&self) -> Point {
        match self.start_at(self.kept.start) {
            Some((_, at)) => at,
            None if self.starts.is_none() && self.last > 0 => self.first_start,
            None => self.end,
        }
    }

    /// The last step has begun, and nothing has marked its end.
    pub(super) fn is_unclosed(&self) -> bool {
        self.last > 0 && self.last_start == self.end
    }

    /// The step that a record belongs to.
    #[inline]
    pub fn of(&self, seq: u64) -> u64 {
        if self.last > 0 && seq >= self.end.seq {
            return self.last + 1;
        }
        match self.found.get() {
            (step, from, until) if (from..until).contains(&seq) => step,
            _ => self.search(seq),
        }
    }

    fn search(&self, seq: u64) -> u64 {
        let next = self.begun(|at| at.seq <= seq);
        let own = next.checked_sub(1).and_then(|index| self.start_at(index));
        let (step, from) = own.unwrap_or_default();
        let until = self.start_at(next).map_or(u64::MAX, |(_, at)| at.seq);
        self.found.set((step, from.seq, until));
        step
    }

    pub fn spans(&self) -> impl ExactSizeIterator<Item = StepSpan> {
        self.kept.clone().map(|index| self.span_at(index).expect("the index is a kept one"))
    }

    pub fn span(&self, step: u64) -> Option<StepSpan> {
        self.span_at(self.spans_up_to(step).checked_sub(1)?).filter(|span| step <= span.last)
    }

    /// The first step that lies wholly after a fold. Those before it may be estimates.
    pub fn first_after_fold(&self, fold_end: Point) -> Option<StepSpan> {
        self.span(self.folded_steps.max(self.of(fold_end.seq)).saturating_add(2))
    }

    /// The span that follows the one with this step.
    #[inline]
    pub fn span_after(&self, step: u64) -> Option<StepSpan> {
        self.span_at(self.spans_up_to(step).max(self.kept.start))
    }

    /// The index of the first span that begins with a later step.
    fn spans_up_to(&self, step: u64) -> usize {
        match step.checked_sub(self.folded_steps) {
            Some(recorded) => self.estimates.len().saturating_add(recorded as usize),
            None => self.estimates.partition_point(|(first, _)| *first <= step),
        }
    }

    /// The index of the first kept span that has not begun.
    fn begun(&self, has_begun: impl Fn(Point) -> bool) -> usize {
        let mut index = self.estimates.partition_point(|&(_, at)| has_begun(at));
        if let Some(starts) = self.starts.as_ref().filter(|_| index == self.estimates.len()) {
            index += starts.partition_point(|&at| has_begun(at.max(self.seam)));
        }
        index.clamp(self.kept.start, self.kept.end)
    }

    /// The first step and the start of a kept span.
    #[inline]
    fn start_at(&self, index: usize) -> Option<(u64, Point)> {
        match index.checked_sub(self.estimates.len()) {
            _ if !self.kept.contains(&index) => None,
            None => Some(self.estimates[index]),
            Some(nth) => {
                let at = self.starts.as_ref()?.get(nth)?;
                Some((self.folded_steps + nth as u64 + 1, at.max(self.seam)))
            }
        }
    }

    #[inline]
    fn span_at(&self, index: usize) -> Option<StepSpan> {
        let (first, start) = self.start_at(index)?;
        let (next, end) = self.start_at(index + 1).unwrap_or((self.last + 1, self.end));
        Some(StepSpan { first, last: next - 1, start, end })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seq: u64) -> Point {
        Point { seq, t: seq }
    }

    #[test]
    fn every_step_of_a_very_long_run_is_known() {
        let mut steps = Steps::recording(StepSource::Explicit);
        (1..=300_000).for_each(|step| steps.finish_one(at(step * 10)));

        assert_eq!((steps.count(), steps.of(0), steps.of(3_000_000)), (300_000, 1, 300_001));
        for step in (1..=300_000).step_by(997) {
            let (start, end) = (at(step * 10 - 10), at(step * 10));
            assert_eq!(steps.span(step), Some(StepSpan { first: step, last: step, start, end }));
            assert_eq!([start.seq, end.seq - 1].map(|seq| steps.of(seq)), [step; 2]);
        }

        steps.narrow(at(2_500_070), at(2_500_090));
        let numbers: Vec<_> = steps.spans().map(|span| span.first).collect();
        assert_eq!((numbers, steps.of(5), steps.span(7)), (vec![250_008, 250_009], 0, None));
    }

    #[test]
    fn recorded_steps_follow_the_folded_ones() {
        let mut steps = Steps::recording(StepSource::Explicit);
        (1..=3).for_each(|step| steps.finish_one(at(10_000 + step * 10)));
        steps.prepend(&[(1000, 0, 10_000)], at(10_000), &FoldClock::default());

        assert_eq!([9_999, 10_000, 10_025].map(|seq| steps.of(seq)), [993, 1001, 1003]);
        assert_eq!(steps.span(1000).map(|span| (span.first, span.last)), Some((993, 1000)));
        assert_eq!(steps.span_after(993), steps.span(1001));
    }
}
