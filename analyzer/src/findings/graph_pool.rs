//! Which tensors lie in the private pool of a graph.
//!
//! Freeing such a tensor gives nothing back: the pool keeps its memory, and each launch of the graph
//! uses it again. `torch.compile` and inference servers free a graph's inputs and outputs on purpose
//! once it is recorded, and go on reading and writing them.

use memtrace_format::StackId;
use rustc_hash::FxHashMap;

use crate::replay::{Block, Flag};
use crate::symbols::Stacks;

/// PyTorch's graph trees also allocate in the pool outside a capture: to warm up, and for inputs.
const GRAPH_TREES: &str = "torch/_inductor/cudagraph_trees.py";

/// What a block itself shows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sign {
    NoTensor,
    Captured,
    /// Captured work named it, as it may any tensor.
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
pub(super) struct GraphPools {
    is_of_trees: FxHashMap<StackId, bool>,
}

impl GraphPools {
    /// `stack` is the one that allocated the block.
    pub fn hold(&mut self, sign: Sign, stack: StackId, stacks: &Stacks) -> bool {
        match sign {
            Sign::NoTensor => false,
            Sign::Captured => true,
            // With no Python frames, that is all that tells an input of a graph tree.
            _ if !stacks.has_python(stack) => sign == Sign::Named,
            _ => *self.is_of_trees.entry(stack).or_insert_with(|| {
                let frames = stacks.frames(stack);
                frames.iter().flat_map(|it| &it.file).any(|file| file.ends_with(GRAPH_TREES))
            }),
        }
    }
}
