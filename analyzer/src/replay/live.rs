//! The blocks that are alive, by address.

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
