//! Compares a launch's arguments with those of the kernel's earlier launches.
//!
//! The padding and unused fields of a structure hold whatever the stack held before. Such a word
//! can look like an address, and only the shim sees where among the arguments it was.

use memtrace_format::{Address, Pointers};

use super::addresses;

/// Every allocator aligns its blocks at least this well.
const BLOCK_ALIGNMENT: u64 = 256;
/// The lower half of a word is taken for a count or an index below this.
const SMALL_NUMBER: u32 = 1 << 16;

/// One kernel's, with a place for each 8-byte word of its arguments.
#[derive(Default)]
pub(super) struct History {
    places: Vec<Place>,
}

#[derive(Clone, Copy, Default)]
struct Place {
    last: u64,
    /// It has held something that was neither null nor a GPU address.
    held_other: bool,
}

/// What one launch's arguments hold. The public fields go into its record.
#[derive(Default)]
pub(super) struct Found {
    pub ptrs: Pointers,
    pub doubtful: Vec<Address>,
    undoubted: Vec<Address>,
    unchanged: Vec<Address>,
    words_read: usize,
}

impl History {
    /// Takes in the launch's next `count` words.
    #[inline]
    pub(super) fn read(
        &mut self,
        words: impl Iterator<Item = u64>,
        count: usize,
        is_structure: bool,
        found: &mut Found,
    ) {
        let range = found.words_read..found.words_read + count;
        found.words_read = range.end;
        if self.places.len() < range.end {
            self.places.resize(range.end, Place::default());
        }
        for (word, place) in words.zip(&mut self.places[range]) {
            let is_unchanged = std::mem::replace(&mut place.last, word) == word;
            let Some(ptr) = addresses::pointer(word) else {
                place.held_other |= word != 0;
                continue;
            };
            match is_unchanged {
                true => found.unchanged.push(ptr),
                false => found.ptrs.push(ptr),
            }
            match is_structure && may_be_torn(word, place) {
                true => found.doubtful.push(ptr),
                false => found.undoubted.push(ptr),
            }
        }
    }
}

/// A 32-bit field leaves the upper half of an old pointer in the padding beside it. The whole then
/// points anywhere within 4 GiB, which may be the middle of a block.
#[inline]
fn may_be_torn(word: u64, place: &Place) -> bool {
    (word as u32) < SMALL_NUMBER || place.held_other && !word.is_multiple_of(BLOCK_ALIGNMENT)
}

impl Found {
    #[inline]
    pub(super) fn clear(&mut self) {
        self.ptrs.clear();
        self.doubtful.clear();
        self.undoubted.clear();
        self.unchanged.clear();
        self.words_read = 0;
    }

    /// Leaves each address in `ptrs` once, and returns how many at its end are unchanged.
    #[inline]
    pub(super) fn finish(&mut self) -> u32 {
        let Self { ptrs, doubtful, undoubted, unchanged, .. } = self;
        ptrs.sort_unstable();
        ptrs.dedup();
        for list in [&mut *doubtful, &mut *unchanged] {
            list.sort_unstable();
            list.dedup();
        }
        // One place that has changed, or that is beyond doubt, speaks for an address.
        doubtful.retain(|ptr| !undoubted.contains(ptr));
        unchanged.retain(|ptr| ptrs.binary_search(ptr).is_err());
        ptrs.extend_from_slice(unchanged);
        unchanged.len() as u32
    }
}
