//! The growth of an opaque pool. It takes few blocks, often each twice the last, and uses them all.

use super::track::{Growth, per_second};
use crate::replay::{Block, Point, Trace};

/// The blocks that it still has at the end.
#[derive(Debug, Default)]
pub(super) struct PoolRises {
    first: Option<Point>,
    last: Point,
    /// Those after the first.
    blocks: u64,
    bytes: u64,
}

impl PoolRises {
    pub fn add(&mut self, block: &Block) {
        if self.first.is_some() {
            (self.blocks, self.bytes) = (self.blocks + 1, self.bytes.saturating_add(block.size));
        }
        (self.first, self.last) = (self.first.or(Some(block.born)), block.born);
    }

    /// A pool that doubles under a steady leak last did so in the second half of the run.
    pub fn growth(&self, fewest: u64, trace: &Trace) -> Option<Growth> {
        let (first, last) = (self.first?, self.last);
        let length = trace.last_work.seq.saturating_sub(trace.origin().seq);
        let steps = trace.steps.of(last.seq) - trace.steps.of(first.seq);
        let goes_on = 2 * trace.last_work.seq.saturating_sub(last.seq) <= length
            && 3 * (last.seq - first.seq) >= length
            && (trace.steps.count() == 0 || steps >= fewest);
        (self.blocks >= fewest && goes_on).then(|| Growth {
            grown_bytes: self.bytes,
            in_blocks: true,
            bytes_per_step: (steps > 0).then(|| self.bytes as f64 / steps as f64),
            bytes_per_second: per_second(self.bytes as f64, first, last, trace),
            period: None,
            is_freed_later: false,
        })
    }
}
