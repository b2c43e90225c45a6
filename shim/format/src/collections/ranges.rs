//! Live blocks' address ranges, in order.
//!
//! Every allocation, free and stale kernel argument comes here. Sorted pages under one sorted index
//! take a third of the time that a `BTreeMap` does.

use super::Slot;
use crate::Address;

const SMALLEST_PAGE: usize = 32;

#[derive(Clone, Copy)]
struct Range {
    start: Address,
    end: Address,
    slot: Slot,
}

/// The ranges are disjoint, unless the log has lost a free.
pub(crate) struct Ranges {
    /// Only a lone page may be empty.
    pages: Vec<Vec<Range>>,
    /// The lowest start that each page but the first may have.
    floors: Vec<Address>,
}

impl Default for Ranges {
    fn default() -> Self {
        Self { pages: vec![Vec::new()], floors: Vec::new() }
    }
}

impl Ranges {
    /// Returns the slot that began at the same address, if any.
    pub fn insert(&mut self, start: Address, size: u64, slot: Slot) -> Option<Slot> {
        let range = Range { start, end: Address(start.0.saturating_add(size)), slot };
        let ((number, index), limit) = (self.after(start), self.page_limit());
        let page = &mut self.pages[number];
        if let Some(same) = page[..index].last_mut().filter(|last| last.start == start) {
            return Some(std::mem::replace(same, range).slot);
        }
        page.insert(index, range);
        if page.len() >= limit {
            let upper = page.split_off(page.len() / 2);
            page.shrink_to_fit();
            self.floors.insert(number, upper[0].start);
            self.pages.insert(number + 1, upper);
        }
        None
    }

    pub fn remove(&mut self, start: Address) -> Option<Slot> {
        let (number, index) = self.after(start);
        let page = &mut self.pages[number];
        page[..index].last().filter(|last| last.start == start)?;
        let slot = page.remove(index - 1).slot;
        if page.len() < SMALLEST_PAGE / 4 && !self.floors.is_empty() {
            self.join_if_sparse(number);
        }
        Some(slot)
    }

    #[inline]
    pub fn containing(&self, address: Address) -> Option<Slot> {
        let (number, index) = self.after(address);
        let before = || self.pages[..number].last()?.last();
        let range = self.pages[number][..index].last().or_else(before)?;
        (address < range.end).then_some(range.slot)
    }

    /// Highest first.
    #[inline]
    pub fn overlapping(&self, start: Address, end: Address) -> impl Iterator<Item = Slot> {
        let last = end.0.checked_sub(1).map(Address);
        let (number, index) = last.map_or((0, 0), |last| self.after(last));
        let below = self.pages[..number].iter().flatten().chain(&self.pages[number][..index]);
        below.rev().take_while(move |range| range.end > start).map(|range| range.slot)
    }

    /// The page for an address, and how many of its ranges start there or below.
    #[inline(always)]
    fn after(&self, address: Address) -> (usize, usize) {
        let number = self.floors.partition_point(|floor| *floor <= address);
        match self.pages[number].as_slice() {
            page if page.len() > SMALLEST_PAGE => (number, search_long_page(page, address)),
            page => (number, page.partition_point(|range| range.start <= address)),
        }
    }

    /// Pages grow with their number, so that neither an insert nor a split moves many bytes.
    fn page_limit(&self) -> usize {
        SMALLEST_PAGE.max(self.pages.len() / 64)
    }

    fn join_if_sparse(&mut self, number: usize) {
        let lower = number.saturating_sub(1);
        let together = self.pages[lower].len() + self.pages[lower + 1].len();
        if self.pages[number].is_empty() || together <= self.page_limit() / 2 {
            let upper = self.pages.remove(lower + 1);
            self.floors.remove(lower);
            self.pages[lower].extend(upper);
        }
    }
}

/// A long page is seldom in the processor's cache. Unlike a bisection's, these reads overlap.
#[inline(never)]
fn search_long_page(page: &[Range], address: Address) -> usize {
    const STRIDE: usize = 16;
    let is_below = |range: &&Range| range.start <= address;
    let passed = STRIDE * page.iter().step_by(STRIDE).skip(1).filter(is_below).count();
    passed + page[passed..].iter().take(STRIDE).filter(is_below).count()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::collections::Slab;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 16,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn it_answers_as_an_ordered_map_does(
            moves in prop::collection::vec((0..100usize, 0..300u64, 0..12u64, 0..3000u64), 3000),
        ) {
            let (mut ranges, mut map, mut slots) = (Ranges::default(), BTreeMap::new(), Slab::default());
            for (turn, (chance, start, size, probe)) in moves.into_iter().enumerate() {
                let start = Address(10 * start);
                // It fills up and then drains, so that pages split and join.
                if chance < [90, 0, 50][turn / 1000] {
                    let slot = slots.insert(());
                    let replaced = map.insert(start, (start.0 + size, slot));
                    prop_assert_eq!(ranges.insert(start, size, slot), replaced.map(|old| old.1));
                } else {
                    prop_assert_eq!(ranges.remove(start), map.remove(&start).map(|old| old.1));
                }
                let (from, to) = (Address(probe), Address(probe + 30 * size));
                let holder = map.range(..=from).next_back().filter(|(_, (end, _))| probe < *end);
                prop_assert_eq!(ranges.containing(from), holder.map(|(_, (_, slot))| *slot));
                let below = map.range(..to).rev().take_while(|(_, (end, _))| *end > probe);
                prop_assert!(ranges.overlapping(from, to).eq(below.map(|(_, (_, slot))| *slot)));
            }
        }
    }
}
