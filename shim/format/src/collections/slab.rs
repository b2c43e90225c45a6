//! Values in reusable slots.

use std::ops::{Index, IndexMut};

/// Names a value until it is vacated. The number is used again after that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot(u32);

impl Slot {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

pub struct Slab<T> {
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
