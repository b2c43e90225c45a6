//! Rules by return address.
//!
//! A walk is a chain of lookups, each waiting for the one before, so what counts is the latency of
//! one. This table takes one load where a general hash map takes two.

use super::rule::Rule;

const FIRST_SLOTS: usize = 256;
/// Kept this sparse, since each collision is a mispredicted branch.
const SLOTS_PER_RULE: usize = 8;
const VACANT: (usize, Rule) = (0, Rule::UNUSUAL);

pub(super) struct RuleCache {
    /// Open addressing. The length is a power of two.
    slots: Box<[(usize, Rule)]>,
    used: usize,
}

impl Default for RuleCache {
    fn default() -> Self {
        Self::with_slots(FIRST_SLOTS)
    }
}

impl RuleCache {
    fn with_slots(slots: usize) -> Self {
        Self { slots: vec![VACANT; slots].into(), used: 0 }
    }

    /// The slot that holds `pc`, or the vacant one where it belongs.
    #[inline(always)]
    fn slot_of(&self, pc: usize) -> usize {
        let mask = self.slots.len() - 1;
        let mut slot = (pc.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) & mask;
        while self.slots[slot].0 != pc && self.slots[slot].0 != VACANT.0 {
            slot = (slot + 1) & mask;
        }
        slot
    }

    #[inline(always)]
    pub(super) fn get(&self, pc: usize) -> Option<&Rule> {
        let (key, rule) = &self.slots[self.slot_of(pc)];
        (*key == pc).then_some(rule)
    }

    pub(super) fn insert(&mut self, pc: usize, rule: Rule) {
        if self.used * SLOTS_PER_RULE >= self.slots.len() {
            let old = std::mem::replace(self, Self::with_slots(2 * self.slots.len()));
            for &(pc, rule) in old.slots.iter().filter(|(pc, _)| *pc != VACANT.0) {
                self.insert(pc, rule);
            }
        }
        self.slots[self.slot_of(pc)] = (pc, rule);
        self.used += 1;
    }
}
