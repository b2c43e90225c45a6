//! The blocks that are alive.

use std::cell::Cell;
use std::ops::{Index, IndexMut};

use memtrace_format::Address;

use super::Block;

/// Names a block while it lives. The number is used again after that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Slot(u32);

impl Slot {
    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct LiveBlock {
    pub block: Block,
    /// The number of ops up to just after its last use, or the highest number before its first.
    pub idle_from: u64,
}

impl LiveBlock {
    pub fn unused(block: Block) -> Self {
        Self { block, idle_from: u64::MAX }
    }
}

/// Values in reusable slots.
pub(super) struct Slab<T> {
    values: Vec<T>,
    vacant: Vec<Slot>,
}

impl<T> Default for Slab<T> {
    fn default() -> Self {
        Self { values: Vec::new(), vacant: Vec::new() }
    }
}

impl<T> Slab<T> {
    #[inline]
    pub fn insert(&mut self, value: T) -> Slot {
        if let Some(slot) = self.vacant.pop() {
            self[slot] = value;
            return slot;
        }
        self.values.push(value);
        Slot(self.values.len() as u32 - 1)
    }

    pub fn get(&self, slot: Slot) -> Option<&T> {
        self.values.get(slot.0 as usize)
    }

    /// The value stays readable until the next insert.
    pub fn vacate(&mut self, slot: Slot) {
        self.vacant.push(slot);
    }

    /// Every slot that has been used, vacant or not.
    pub fn slots(&self) -> impl Iterator<Item = Slot> + use<T> {
        (0..self.values.len() as u32).map(Slot)
    }
}

impl<T> Index<Slot> for Slab<T> {
    type Output = T;

    fn index(&self, slot: Slot) -> &T {
        &self.values[slot.0 as usize]
    }
}

impl<T> IndexMut<Slot> for Slab<T> {
    fn index_mut(&mut self, slot: Slot) -> &mut T {
        &mut self.values[slot.0 as usize]
    }
}

/// The slot that each address last led to. A hint: its block may have died since.
pub(super) struct Hints(Box<[Cell<Slot>]>);

impl Default for Hints {
    fn default() -> Self {
        Self(vec![Cell::new(Slot(0)); 1 << Self::BITS].into())
    }
}

impl Hints {
    const BITS: u32 = 14;

    #[inline]
    pub fn at(&self, address: Address) -> &Cell<Slot> {
        &self.0[(address.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - Self::BITS)) as usize]
    }
}
