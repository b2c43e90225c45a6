//! The blocks that are alive, by address.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};

use memtrace_format::Address;

use super::Block;

/// Names a block while it lives. The number is used again after that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Slot(u32);

#[derive(Clone, Copy, Debug)]
pub(super) struct LiveBlock {
    pub block: Block,
    /// Its place in allocation order.
    pub serial: u64,
    /// The number of ops up to its last use.
    pub last_op: u64,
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
    const BITS: u32 = 15;

    #[inline]
    pub fn at(&self, address: Address) -> &Cell<Slot> {
        &self.0[(address.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - Self::BITS)) as usize]
    }
}

/// Disjoint address ranges.
#[derive(Default)]
pub(super) struct Ranges {
    by_start: BTreeMap<Address, (Address, Slot)>,
}

impl Ranges {
    /// Returns the slot that began at the same address, if any.
    pub fn insert(&mut self, start: Address, size: u64, slot: Slot) -> Option<Slot> {
        let end = Address(start.0.saturating_add(size));
        self.by_start.insert(start, (end, slot)).map(|(_, slot)| slot)
    }

    pub fn remove(&mut self, start: Address) -> Option<Slot> {
        self.by_start.remove(&start).map(|(_, slot)| slot)
    }

    pub fn containing(&self, address: Address) -> Option<Slot> {
        let (_, &(end, slot)) = self.by_start.range(..=address).next_back()?;
        (address < end).then_some(slot)
    }

    /// Highest first.
    pub fn overlapping(&self, start: Address, end: Address) -> impl Iterator<Item = Slot> {
        let below = self.by_start.range(..end).rev().map(|(_, range)| range);
        below.take_while(move |(end, _)| *end > start).map(|&(_, slot)| slot)
    }
}
