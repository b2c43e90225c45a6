//! The blocks of a group that have the most bytes times time, for the row under the chart.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use memtrace_format::Nanos;

use crate::measure::tensors::shape_words;
use crate::replay::{Block, ShapeIndex, Trace};

/// A block's size, then when it was born, first used, last used and freed.
type Figures = (u64, Nanos, Option<Nanos>, Option<Nanos>, Option<Nanos>);
/// The same, with its shape.
pub(super) type Life = (Figures, Option<String>);

#[derive(Clone)]
pub(super) struct Lives {
    most: usize,
    kept: BinaryHeap<Reverse<(u128, Figures, ShapeIndex)>>,
}

impl Lives {
    pub fn new(most: usize) -> Self {
        Self { most, kept: BinaryHeap::new() }
    }

    pub fn consider(&mut self, block: &Block, trace: &Trace) {
        let length = block.died.t.min(trace.end.t).saturating_sub(block.born.t);
        let weight = u128::from(block.size) * u128::from(length);
        if self.kept.len() >= self.most {
            if self.kept.peek().is_none_or(|Reverse((least, ..))| *least >= weight) {
                return;
            }
            self.kept.pop();
        }
        let [first, last] = [block.first_use(), block.last_use()].map(|used| used.map(|at| at.t));
        let died = block.is_freed().then_some(block.died.t);
        self.kept.push(Reverse((
            weight,
            (block.size, block.born.t, first, last, died),
            block.shape(),
        )));
    }

    /// In the order of their births.
    pub fn finish(self, trace: &Trace) -> Vec<Life> {
        let life = |Reverse((_, figures, shape))| (figures, shape_words(shape, trace));
        let mut lives: Vec<Life> = self.kept.into_iter().map(life).collect();
        lives.sort_by_key(|((_, born, ..), _)| *born);
        lives
    }
}
