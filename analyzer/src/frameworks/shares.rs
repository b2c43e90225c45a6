//! The bytes in each category at one moment.

use std::collections::BTreeMap;

use super::category::Category;
use crate::replay::Block;

#[derive(Clone, Debug, Default)]
pub(crate) struct Shares(BTreeMap<Category, u64>);

impl Shares {
    /// A block's category gets the bytes that were asked for, and `Rounding` the rest.
    pub fn add(&mut self, block: &Block, category: Category) {
        self.add_bytes(category, block.asked_for());
        self.add_bytes(Category::Rounding, block.size - block.asked_for());
    }

    pub fn add_bytes(&mut self, category: Category, bytes: u64) {
        let total = self.0.entry(category).or_default();
        *total = total.saturating_add(bytes);
    }

    pub fn of(&self, category: Category) -> u64 {
        self.0.get(&category).copied().unwrap_or(0)
    }

    pub fn total(&self) -> u64 {
        self.0.values().copied().fold(0, u64::saturating_add)
    }

    /// Those that have any, the most first.
    pub fn ranked(&self) -> Vec<(Category, u64)> {
        let mut all: Vec<_> = self.0.clone().into_iter().filter(|&(_, bytes)| bytes > 0).collect();
        all.sort_by_key(|&(_, bytes)| !bytes);
        all
    }
}
