//! A batch of the second pass's allocations and frees.

use memtrace_format::collections::{Slab, Slot};

use super::Block;

#[derive(Clone, Copy)]
pub(super) enum Change {
    Allocated(Slot),
    Freed(Slot),
}

#[derive(Default)]
pub(crate) struct Changes {
    pub(super) order: Vec<Change>,
    /// Those of this batch, and those that a later one frees.
    pub(super) blocks: Slab<Block>,
}
