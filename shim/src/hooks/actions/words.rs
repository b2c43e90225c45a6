//! Compares a launch's arguments with those of the kernel's earlier launches.
//!
//! The padding and unused fields of a structure hold whatever the stack held before. Such a word
//! can look like an address, and only the shim sees where among the arguments it was.

use std::ops::Range;

use memtrace_format::{Address, FewPointers, Pointers};
use smallvec::SmallVec;

use super::addresses;

/// Every allocator aligns its blocks at least this well.
const BLOCK_ALIGNMENT: u64 = 256;
/// The lower half of a word is taken for a count or an index below this.
const SMALL_NUMBER: u32 = 1 << 16;

/// One kernel's. A *place* is the number of an 8-byte word among its arguments. There can be
/// thousands, and few hold addresses, so the others take one bit each.
#[derive(Default)]
pub(super) struct History {
    /// The places that have held something that was neither null nor a GPU address.
    held_other: SmallVec<[u64; 2]>,
    /// The addresses of the last launch, in order of their places.
    last: SmallVec<[(usize, Address); 5]>,
}

struct Pointer {
    place: usize,
    ptr: Address,
    is_doubtful: bool,
    is_unchanged: bool,
}

/// What one launch's arguments hold. The public fields go into its record.
#[derive(Default)]
pub(super) struct Found {
    pub ptrs: Pointers,
    pub doubtful: FewPointers,
    pointers: Vec<Pointer>,
    bounds: Range<u64>,
    words_read: usize,
}

impl History {
    /// Takes in the launch's next `count` words.
    #[inline(always)]
    pub(super) fn read(
        &mut self,
        mut words: impl Iterator<Item = u64>,
        count: usize,
        is_structure: bool,
        found: &mut Found,
    ) {
        let (mut start, end) = (found.words_read, found.words_read + count);
        found.words_read = end;
        if self.held_other.len() < end.div_ceil(64) {
            self.held_other.resize(end.div_ceil(64), 0);
        }
        let (lowest, span) =
            (found.bounds.start, found.bounds.end.saturating_sub(found.bounds.start));
        while start < end {
            let stop = end.min((start / 64 + 1) * 64);
            let mut held_other = self.held_other[start / 64];
            for (place, word) in (start..stop).zip(&mut words) {
                if word.wrapping_sub(lowest) < span
                    && let Some(ptr) = addresses::pointer(word)
                {
                    let is_torn = may_be_torn(word, held_other >> (place % 64) & 1 == 1);
                    let is_doubtful = is_structure && is_torn;
                    found.pointers.push(Pointer { place, ptr, is_doubtful, is_unchanged: false });
                } else {
                    held_other |= u64::from(word != 0) << (place % 64);
                }
            }
            self.held_other[start / 64] = held_other;
            start = stop;
        }
    }

    /// Ends a launch whose words were read. Leaves each address in `found.ptrs` once, and returns
    /// how many at its end are unchanged.
    #[inline]
    pub(super) fn finish(&mut self, found: &mut Found) -> u32 {
        let Found { ptrs, doubtful, pointers, .. } = found;
        let mut last = self.last.iter().peekable();
        for Pointer { place, ptr, is_unchanged, .. } in pointers.iter_mut() {
            while last.next_if(|earlier| earlier.0 < *place).is_some() {}
            *is_unchanged = last.peek() == Some(&&(*place, *ptr));
        }
        self.last.clear();
        self.last.extend(pointers.iter().map(|it| (it.place, it.ptr)));

        // One place that has changed, or that is beyond doubt, speaks for an address.
        pointers.sort_unstable_by_key(|it| it.ptr);
        pointers.dedup_by(|later, first| {
            let is_same = later.ptr == first.ptr;
            first.is_doubtful &= later.is_doubtful || !is_same;
            first.is_unchanged &= later.is_unchanged || !is_same;
            is_same
        });
        doubtful.extend(pointers.iter().filter(|it| it.is_doubtful).map(|it| it.ptr));
        ptrs.extend(pointers.iter().filter(|it| !it.is_unchanged).map(|it| it.ptr));
        let changed = ptrs.len();
        ptrs.extend(pointers.iter().filter(|it| it.is_unchanged).map(|it| it.ptr));
        (ptrs.len() - changed) as u32
    }
}

/// A 32-bit field leaves the upper half of an old pointer in the padding beside it. The whole then
/// points anywhere within 4 GiB, which may be the middle of a block.
#[inline]
fn may_be_torn(word: u64, has_held_other: bool) -> bool {
    (word as u32) < SMALL_NUMBER || has_held_other && !word.is_multiple_of(BLOCK_ALIGNMENT)
}

impl Found {
    #[inline]
    pub(super) fn clear(&mut self) {
        self.ptrs.clear();
        self.doubtful.clear();
        self.pointers.clear();
        (self.bounds, self.words_read) = (addresses::bounds(), 0);
    }
}
