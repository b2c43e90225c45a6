//! Live blocks' address ranges, in order.
//!
//! Every allocation, free and stale kernel argument comes here. Short sorted pages, on sorted
//! shelves, take a third of the time that a `BTreeMap` does.

use super::Slot;
use crate::Address;

/// A page or a shelf is halved at this length, so that no change moves many bytes.
const FULL: usize = 32;
/// With more shelves, the one that is wanted and its page are seldom in the processor's cache.
const CACHED_SHELVES: usize = 32;

#[derive(Clone, Copy)]
struct Range {
    start: Address,
    end: Address,
    slot: Slot,
}

/// The items for a stretch of addresses.
struct Part<T> {
    /// The lowest start that it may hold.
    floor: Address,
    items: Vec<T>,
}

type Page = Part<Range>;
type Shelf = Part<Page>;

/// The ranges are disjoint, unless the log has lost a free.
pub(crate) struct Ranges {
    /// Each has a page, whose floor is its own. Only a lone shelf's lone page may be empty.
    shelves: Vec<Shelf>,
}

impl Default for Ranges {
    fn default() -> Self {
        let page = Page { floor: Address(0), items: Vec::new() };
        Self { shelves: vec![Shelf { floor: page.floor, items: vec![page] }] }
    }
}

/// The shelf and the page for an address, and how many of that page's ranges start there or below.
type Place = (usize, usize, usize);

impl Ranges {
    /// Returns the slot that began at the same address, if any.
    pub fn insert(&mut self, start: Address, size: u64, slot: Slot) -> Option<Slot> {
        let range = Range { start, end: Address(start.0.saturating_add(size)), slot };
        let (shelf, page, index) = self.after(start);
        let pages = &mut self.shelves[shelf].items;
        let ranges = &mut pages[page].items;
        if let Some(same) = ranges[..index].last_mut().filter(|last| last.start == start) {
            return Some(std::mem::replace(same, range).slot);
        }
        ranges.insert(index, range);
        if ranges.len() >= FULL {
            halve(pages, page, |range| range.start);
            if pages.len() >= FULL {
                halve(&mut self.shelves, shelf, |page| page.floor);
            }
        }
        None
    }

    pub fn remove(&mut self, start: Address) -> Option<Slot> {
        let (shelf, page, index) = self.after(start);
        let ranges = &mut self.shelves[shelf].items[page].items;
        ranges[..index].last().filter(|last| last.start == start)?;
        let slot = ranges.remove(index - 1).slot;
        if ranges.len() < FULL / 4 {
            self.tidy(shelf, page);
        }
        Some(slot)
    }

    #[inline]
    pub fn containing(&self, address: Address) -> Option<Slot> {
        let place @ (shelf, page, index) = self.after(address);
        let in_page = self.shelves[shelf].items[page].items[..index].last();
        let range = in_page.or_else(|| self.below(place).next())?;
        (address < range.end).then_some(range.slot)
    }

    /// Highest first.
    #[inline]
    pub fn overlapping(&self, start: Address, end: Address) -> impl Iterator<Item = Slot> {
        let last = end.0.checked_sub(1).map(Address);
        let below = self.below(last.map_or((0, 0, 0), |last| self.after(last)));
        below.take_while(move |range| range.end > start).map(|range| range.slot)
    }

    /// Highest first.
    fn below(&self, (shelf, page, index): Place) -> impl Iterator<Item = &Range> {
        let (lower, pages) = (&self.shelves[..shelf], &self.shelves[shelf].items);
        let whole = lower.iter().flat_map(|shelf| &shelf.items).chain(&pages[..page]);
        whole.flat_map(|page| &page.items).chain(&pages[page].items[..index]).rev()
    }

    #[inline(always)]
    fn after(&self, address: Address) -> Place {
        let shelf = self.shelves[1..].partition_point(|shelf| shelf.floor <= address);
        let (pages, is_cached) = (&self.shelves[shelf].items, self.shelves.len() <= CACHED_SHELVES);
        let page = count_leading(&pages[1..], is_cached, |page| page.floor <= address);
        (shelf, page, count_leading(&pages[page].items, is_cached, |range| range.start <= address))
    }

    /// Joins a sparse page to its neighbour, and then a sparse shelf. An empty shelf goes.
    #[inline]
    fn tidy(&mut self, shelf: usize, page: usize) {
        let pages = &mut self.shelves[shelf].items;
        join_if_sparse(pages, page, pages[page].items.is_empty());
        if pages.len() >= FULL / 4 {
            return;
        }
        let (is_empty, floor) = (pages.len() == 1 && pages[0].items.is_empty(), pages[0].floor);
        if is_empty && self.shelves.len() > 1 {
            self.shelves.remove(shelf);
            if shelf == 0 {
                (self.shelves[0].floor, self.shelves[0].items[0].floor) = (floor, floor);
            }
        } else {
            join_if_sparse(&mut self.shelves, shelf, false);
        }
    }
}

/// The reads of a scan overlap, where each of a bisection's waits for the one before.
#[inline(always)]
fn count_leading<T>(items: &[T], is_cached: bool, is_leading: impl Fn(&T) -> bool) -> usize {
    match is_cached {
        true => items.partition_point(is_leading),
        false => items.iter().filter(|item| is_leading(item)).count(),
    }
}

fn halve<T>(parts: &mut Vec<Part<T>>, number: usize, floor_of: impl Fn(&T) -> Address) {
    let lower = &mut parts[number].items;
    let items = lower.split_off(lower.len() / 2);
    lower.shrink_to_fit();
    parts.insert(number + 1, Part { floor: floor_of(&items[0]), items });
}

#[inline]
fn join_if_sparse<T>(parts: &mut Vec<Part<T>>, number: usize, must_go: bool) {
    let lower = number.saturating_sub(1);
    let Some([a, b]) = parts.get(lower..lower + 2) else { return };
    if must_go || a.items.len() + b.items.len() <= FULL / 2 {
        let upper = parts.remove(lower + 1);
        parts[lower].items.extend(upper.items);
    }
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

    #[test]
    fn shelves_split_and_join() {
        const COUNT: u64 = 40_000;
        let (mut ranges, mut map, mut slots) =
            (Ranges::default(), BTreeMap::new(), Slab::default());
        let scattered = |number: u64| number * 7919 % COUNT;
        for order in [scattered, |number| number, |number| COUNT - 1 - number] {
            for start in (0..COUNT).map(|number| Address(10 * scattered(number))) {
                let slot = slots.insert(());
                assert_eq!(ranges.insert(start, 5, slot), map.insert(start, slot));
            }
            assert!(ranges.shelves.len() > CACHED_SHELVES);
            for (turn, start) in (0..COUNT).map(|number| Address(10 * order(number))).enumerate() {
                assert_eq!(ranges.containing(Address(start.0 + 4)), map.get(&start).copied());
                assert_eq!(ranges.remove(start), map.remove(&start));
                let next_below = map.range(..start).next_back().map(|(_, slot)| *slot);
                assert_eq!(ranges.overlapping(Address(0), start).next(), next_below, "{turn}");
            }
            assert_eq!((ranges.shelves.len(), ranges.shelves[0].items.len()), (1, 1));
        }
    }
}
