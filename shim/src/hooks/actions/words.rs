//! Compares a launch's arguments with those of the kernel's earlier launches.
//!
//! The padding and unused fields of a structure hold whatever the stack held before. Such a word
//! can look like an address, and only the shim sees where among the arguments it was.

use std::ops::Range;

use memtrace_format::{Address, FewPointers, Pointers};
use smallvec::SmallVec;

use super::addresses;
use crate::prefetch::prefetch;

/// Every allocator aligns its blocks at least this well.
const BLOCK_ALIGNMENT: u64 = 256;
/// The lower half of a word is taken for a count or an index below this.
const SMALL_NUMBER: u32 = 1 << 16;
/// The processor itself foresees the rest of a longer read.
const MOST_PREFETCHED: usize = 1024;

/// One kernel's. A *place* is the number of an 8-byte word among its arguments.
#[derive(Default)]
pub(super) struct History {
    /// A bit for each place that has held something that was neither null nor a GPU address.
    held_other: SmallVec<[u64; 2]>,
    /// What each held at the last launch. A word may become an address only later.
    last: Vec<u64>,
}

struct Pointer {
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
        if self.last.len() < end {
            self.last.resize(end, 0);
            self.held_other.resize(end.div_ceil(64), 0);
        }
        let (lowest, span) =
            (found.bounds.start, found.bounds.end.saturating_sub(found.bounds.start));
        while start < end {
            let stop = end.min((start / 64 + 1) * 64);
            let mut held_other = self.held_other[start / 64];
            for ((place, last), word) in (start..).zip(&mut self.last[start..stop]).zip(&mut words)
            {
                let is_unchanged = std::mem::replace(last, word) == word;
                if word.wrapping_sub(lowest) < span
                    && let Some(ptr) = addresses::pointer(word)
                {
                    let is_torn = may_be_torn(word, held_other >> (place % 64) & 1 == 1);
                    let is_doubtful = is_structure && is_torn;
                    found.pointers.push(Pointer { ptr, is_doubtful, is_unchanged });
                } else {
                    held_other |= u64::from(word != 0) << (place % 64);
                }
            }
            self.held_other[start / 64] = held_other;
            start = stop;
        }
    }

    #[inline]
    pub(super) fn prefetch(&self) {
        prefetch(self.last.as_ptr(), size_of_val(self.last.as_slice()).min(MOST_PREFETCHED));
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

    /// Leaves each address in `ptrs` once, and returns how many at its end are unchanged.
    #[inline]
    pub(super) fn finish(&mut self) -> u32 {
        let Self { ptrs, doubtful, pointers, .. } = self;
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
