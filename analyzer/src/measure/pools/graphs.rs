//! Which tensors lie in the private pool of a graph.
//!
//! Freeing such a tensor gives nothing back: the pool keeps its memory, and each launch of the
//! graph uses it again. Compilers and inference servers free a graph's inputs and outputs on
//! purpose once it is recorded, and go on reading and writing them.

use memtrace_format::StackId;
use rustc_hash::FxHashMap;

use crate::replay::{Block, Flag};
use crate::symbols::{Marks, Stacks};

/// What a block's own flags say about whether it is in a graph's pool.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sign {
    NoTensor,
    Captured,
    /// Captured work named it, which it may also do to a tensor outside the graph's pool.
    Named,
    Nothing,
}

impl Sign {
    #[inline]
    pub fn of(block: &Block) -> Self {
        match block {
            _ if !block.has(Flag::Tensor) => Self::NoTensor,
            _ if block.has(Flag::BornInCapture) => Self::Captured,
            _ if block.has(Flag::InGraph) => Self::Named,
            _ => Self::Nothing,
        }
    }
}

#[derive(Default)]
pub(crate) struct GraphPools {
    is_marked: FxHashMap<StackId, bool>,
}

impl GraphPools {
    /// `stack` is the one that allocated the block.
    pub fn hold(&mut self, sign: Sign, stack: StackId, stacks: &Stacks) -> bool {
        match sign {
            Sign::NoTensor => false,
            Sign::Captured => true,
            // With no Python frames, being named by captured work is the only sign of an input of
            // PyTorch's graph trees.
            _ if !stacks.has_python(stack) => sign == Sign::Named,
            _ => *self
                .is_marked
                .entry(stack)
                .or_insert_with(|| stacks.has_mark(stack, Marks::GRAPH_POOL)),
        }
    }
}
