//! The turns of a run's loops.
//!
//! Steps hold rounds of forward passes: the batches of an evaluation, or the tokens of a request.
//! Trials and epochs need no level of their own, since a line that runs once in each allocates in
//! turns that lie far apart. Neither the layers of one pass nor a loop that only builds are turns.

use super::{Block, Flag, Trace};

/// A fold has no passes. There, blocks of one site with more records between them are of two turns.
const RECORDS_OF_A_BURST: u64 = 16;

/// The innermost turn that a block was made in. Only its being the same as another's tells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Turn {
    step: u64,
    round: u64,
    /// The block's record, if it is from a fold and no module made it.
    in_fold: Option<u64>,
}

impl Turn {
    /// `earlier` is the turn of the same site's block before this one.
    #[inline]
    pub fn follows(self, earlier: Self) -> bool {
        let is_apart = |(now, before): (u64, u64)| now > before + RECORDS_OF_A_BURST;
        match self.in_fold.zip(earlier.in_fold) {
            Some(records) if self.step == earlier.step => is_apart(records),
            _ => (self.step, self.round) != (earlier.step, earlier.round),
        }
    }
}

/// Gives the turns of blocks that come in the order of their births.
#[derive(Default)]
pub(crate) struct TurnCursor {
    passes_begun: usize,
    round: u64,
}

impl TurnCursor {
    #[inline]
    pub fn turn_of(&mut self, block: &Block, trace: &Trace) -> Turn {
        let (seq, passes) = (block.born.seq, trace.passes.all());
        while let Some(pass) = passes.get(self.passes_begun).filter(|pass| pass.first <= seq) {
            (self.passes_begun, self.round) = (self.passes_begun + 1, pass.round);
        }
        let is_loose = block.has(Flag::BornInFold) && block.layer() == Default::default();
        Turn { step: trace.steps.of(seq), round: self.round, in_fold: is_loose.then_some(seq) }
    }
}
