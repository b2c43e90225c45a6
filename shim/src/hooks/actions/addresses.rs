//! Which words could be addresses of GPU memory.
//!
//! The log must not hold a program's other arguments, and the hot path must not search a table of
//! live blocks. So this is coarse and never forgets, and the analyzer matches what passes to
//! blocks.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use memtrace_format::Address;

/// Drivers take address space in at least this unit, so host memory seldom shares one.
const GRANULE_BITS: u32 = 21;
/// Addresses 2 TiB apart share a bit.
const WORDS: usize = 1 << 14;

pub(super) static ON_DEVICE: Filter = Filter::new();
/// Host memory that a kernel can reach.
pub(super) static PINNED: Filter = Filter::new();

pub(super) struct Filter {
    /// Inverted, so that the whole filter starts as zeros and takes no room in the file.
    not_lowest: AtomicU64,
    end: AtomicU64,
    granules: [AtomicU64; WORDS],
}

impl Filter {
    const fn new() -> Self {
        let granules = [const { AtomicU64::new(0) }; WORDS];
        Self { not_lowest: AtomicU64::new(0), end: AtomicU64::new(0), granules }
    }

    pub(super) fn add(&self, Address(start): Address, size: u64) {
        let last = start.saturating_add(size.saturating_sub(1));
        // Reading first keeps the cache lines shared once the program's addresses repeat.
        if !start > self.not_lowest.load(Relaxed) || last >= self.end.load(Relaxed) {
            self.not_lowest.fetch_max(!start, Relaxed);
            self.end.fetch_max(last.saturating_add(1), Relaxed);
        }
        let (first, last) = (start >> GRANULE_BITS, last >> GRANULE_BITS);
        for index in (first / 64..=last / 64).take(WORDS + 1) {
            let from = if index == first / 64 { first % 64 } else { 0 };
            let to = if index == last / 64 { last % 64 } else { 63 };
            let bits = (u64::MAX << from) & (u64::MAX >> (63 - to));
            let word = &self.granules[index as usize % WORDS];
            if word.load(Relaxed) & bits != bits {
                word.fetch_or(bits, Relaxed);
            }
        }
    }

    #[inline]
    pub(super) fn may_hold(&self, Address(address): Address) -> bool {
        let granule = address >> GRANULE_BITS;
        !address <= self.not_lowest.load(Relaxed)
            && address < self.end.load(Relaxed)
            && self.granules[granule as usize / 64 % WORDS].load(Relaxed) >> (granule % 64) & 1 == 1
    }
}

/// No word outside this is a `pointer`.
#[inline]
pub(super) fn bounds() -> Range<u64> {
    let lowest = !ON_DEVICE.not_lowest.load(Relaxed).max(PINNED.not_lowest.load(Relaxed));
    lowest..ON_DEVICE.end.load(Relaxed).max(PINNED.end.load(Relaxed))
}

/// The word as an address, if a kernel could use it as one.
#[inline]
pub(super) fn pointer(word: u64) -> Option<Address> {
    Some(Address(word)).filter(|&word| ON_DEVICE.may_hold(word) || PINNED.may_hold(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_holds_every_byte_of_a_block_and_nothing_a_granule_away() {
        static FILTER: Filter = Filter::new();
        assert!(!FILTER.may_hold(Address(0)));
        let (low, high, size) = (0x7f00_07e0_0200, 0x7f40_0000_0000, 300 << 20);
        FILTER.add(Address(high), 512);
        FILTER.add(Address(low), size);

        let mut inside = (low..low + size).step_by(1 << 20).chain([low + size - 1, high + 511]);
        assert!(inside.all(|address| FILTER.may_hold(Address(address))));
        for outside in [low - 1, low + size + (2 << 20), high - 1, high + 512, 42, u64::MAX] {
            assert!(!FILTER.may_hold(Address(outside)), "{outside:#x}");
        }
    }
}
