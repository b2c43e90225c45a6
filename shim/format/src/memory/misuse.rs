//! The rules for bad frees and for accesses to freed memory, which the fold and the replay share.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;

use crate::{Address, Direction, Fault};

/// How many of the latest frees are remembered.
const REMEMBERED: usize = 1 << 14;
/// Most host addresses are far from any device memory, which spares them the search.
const REGION_BITS: u32 = 26;
/// No real block spans this many regions (4 TiB).
const MAX_REGIONS_A_BLOCK: usize = 1 << 16;

/// The blocks that were freed last, each with what its user wants to know of it.
pub struct FreedBlocks<T> {
    blocks: VecDeque<(Address, u64, T)>,
    regions: FxHashSet<u64>,
    /// Some of those, by their low bits: most frees are in a region that is known.
    recent_regions: [Option<u64>; 32],
}

impl<T> Default for FreedBlocks<T> {
    fn default() -> Self {
        Self { blocks: VecDeque::new(), regions: FxHashSet::default(), recent_regions: [None; 32] }
    }
}

impl<T> FreedBlocks<T> {
    #[inline]
    pub fn add(&mut self, ptr: Address, size: u64, about: T) {
        if self.blocks.len() == REMEMBERED {
            self.blocks.pop_front();
        }
        self.blocks.push_back((ptr, size, about));
        let (first, last) = (ptr.0 >> REGION_BITS, ptr.0.saturating_add(size) >> REGION_BITS);
        let recent = &mut self.recent_regions[first as usize % self.recent_regions.len()];
        if recent.replace(first) != Some(first) || last != first {
            self.regions.extend((first..=last).take(MAX_REGIONS_A_BLOCK));
        }
    }

    /// The latest one that held this address.
    pub fn at(&self, ptr: Address) -> Option<&T> {
        self.regions.get(&(ptr.0 >> REGION_BITS))?;
        let block =
            self.blocks.iter().rfind(|(start, size, _)| ptr.0.wrapping_sub(start.0) < *size);
        block.map(|(.., about)| about)
    }
}

/// What lies at an address.
#[derive(Clone, Copy)]
pub enum Target {
    /// A live block, which starts here.
    Live(Address),
    Freed,
    /// A block that ended with its context.
    Abandoned,
    Nothing,
}

impl Fault {
    /// Why the driver refused to free `ptr`.
    pub fn of_free(ptr: Address, target: Target) -> Self {
        match target {
            Target::Live(start) if start == ptr => Self::WrongFunction,
            Target::Live(_) => Self::InteriorFree,
            Target::Freed => Self::DoubleFree,
            Target::Abandoned => Self::FreeAfterContext,
            Target::Nothing => Self::NeverAllocated,
        }
    }

    /// What it would be if one end of a copy lay in a freed block. The host reuses addresses too,
    /// so an end that the log calls host memory is no fault.
    pub fn of_access(direction: Direction, writes: bool) -> Option<Self> {
        match (direction, writes) {
            (Direction::OnHost, _) | (Direction::ToDevice, false) | (Direction::ToHost, true) => {
                None
            }
            (_, false) => Some(Self::ReadAfterFree),
            (_, true) => Some(Self::WriteAfterFree),
        }
    }

    pub fn is_access(self) -> bool {
        matches!(self, Self::ReadAfterFree | Self::WriteAfterFree)
    }
}
