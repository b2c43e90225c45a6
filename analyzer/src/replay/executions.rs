//! Finds the main loop among a framework's executions: the calls of what it has compiled.

use std::hash::BuildHasher;

use memtrace_format::{FoldedScope, ScopeSource, StackId};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Point;
use super::inferred::{MIN_RECURRENCES, covers_half};
use super::scopes::{ScopeCall, has_word, names_a_step, without_numbers};
use super::steps::Steps;
use crate::symbols::{Origin, Stacks};

/// Set-up may make many calls, so when there are this many series those of one call are dropped.
const MOST_SERIES: usize = 1024;
/// Calls with less than this part of the heaviest's bytes are incidental.
const LEAST_PART: u64 = 10;

/// A name without its numbers, and a digest of the lines that call it.
pub(super) type Call = (String, u64);

/// A first call goes through other frames of the framework, to be compiled.
fn callers(stack: StackId, stacks: &Stacks) -> u64 {
    let frames = stacks.python_frames(stack).filter(|frame| frame.origin != Origin::Library);
    FxBuildHasher.hash_one(Vec::from_iter(frames.map(|frame| (&frame.file, frame.line))))
}

struct Series {
    steps: Steps,
    allocated: u64,
    /// Counted in executions of any kind: where the first and the latest came, and the least gap.
    first: u64,
    latest: u64,
    least_gap: u64,
}

#[derive(Default)]
pub(super) struct Executions {
    series: FxHashMap<Call, Series>,
    callers: FxHashMap<StackId, u64>,
    count: u64,
}

impl Executions {
    /// `like` says whether the start of each step is kept.
    pub fn closed(&mut self, call: &ScopeCall, name: &str, like: &Steps, stacks: &Stacks) {
        let lines = *self.callers.entry(call.stack).or_insert_with(|| callers(call.stack, stacks));
        self.count += 1;
        let (key, first) = ((without_numbers(name), lines), self.count);
        if self.series.len() == MOST_SERIES && !self.series.contains_key(&key) {
            self.series.retain(|_, it| it.steps.last > 1);
            if self.series.len() == MOST_SERIES {
                return;
            }
        }
        let new = || Series {
            steps: like.sibling(),
            allocated: 0,
            first,
            latest: 0,
            least_gap: u64::MAX,
        };
        let series = self.series.entry(key).or_insert_with(new);
        if series.latest > 0 {
            series.least_gap = series.least_gap.min(self.count - series.latest);
        }
        series.latest = self.count;
        series.allocated = series.allocated.saturating_add(call.allocated);
        series.steps.begin(call.start.max(series.steps.end));
        series.steps.end = call.end.max(series.steps.end);
    }

    /// The one that allocates most may be a layer. A rarer one that comes evenly is then the step,
    /// unless it is an evaluation.
    pub fn main(&self, first: Point, last: Point) -> Option<(&Call, &Steps)> {
        let recurring = self.series.iter().filter(|((name, _), Series { steps, .. })| {
            let lasts =
                steps.last >= MIN_RECURRENCES && covers_half(steps.start(), steps.end, first, last);
            lasts || steps.last > 1 && names_a_step(name)
        });
        let others = recurring.clone().filter(|((name, _), _)| !names_an_evaluation(name));
        let training = others.map(|(_, it)| it.allocated).max();
        let recurring = recurring.filter(|((name, _), it)| {
            !names_an_evaluation(name) || training < Some(it.allocated / LEAST_PART)
        });
        let most = recurring.clone().map(|(_, it)| it.allocated).max()?;
        let fit = recurring.filter(|((name, _), it)| {
            let is_even = 2 * (it.latest - it.first) <= 3 * it.least_gap * (it.steps.last - 1);
            it.allocated == most
                || it.allocated >= most / LEAST_PART && (is_even || names_a_step(name))
        });
        let best = fit.min_by_key(|((name, _), it)| match names_a_step(name) {
            true => (0, !it.allocated, it.first),
            false => (1, it.steps.last, it.first),
        });
        best.map(|(call, series)| (call, &series.steps))
    }
}

fn names_an_evaluation(name: &str) -> bool {
    has_word(name, |word| {
        ["val", "test"].contains(&word) || word.starts_with("eval") || word.starts_with("valid")
    })
}

pub(super) fn is_of(row: &FoldedScope, call: &Call, stacks: &Stacks) -> bool {
    row.source == ScopeSource::Execution
        && (without_numbers(&row.name), callers(row.stack, stacks)) == *call
}
