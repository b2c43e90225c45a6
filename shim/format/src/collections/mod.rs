//! Tables that every event passes through. Each is faster there than the standard one, or never
//! stalls a hook as that would; `scripts/bench` shows the difference.

mod block_map;
mod few_map;
mod ranges;
mod slab;

pub(crate) use block_map::BlockMap;
pub use few_map::FewMap;
pub(crate) use ranges::Ranges;
pub use slab::{Slab, Slot};
