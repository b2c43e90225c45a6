//! Reads memory that the GIL does not protect. The kernel copies it a page at a time, so a read of
//! what another thread has freed gives nothing or nonsense, and never faults.

use crate::loader::Memory;

const PAGE: usize = 4096;
const WORD: usize = size_of::<usize>();
const PAGES_KEPT: usize = 512;

pub(super) struct Pages {
    memory: Memory,
    /// The number of the page in each place.
    numbers: Vec<usize>,
    contents: Vec<u8>,
}

impl Pages {
    pub fn new() -> Self {
        let (numbers, contents) = (vec![usize::MAX; PAGES_KEPT], vec![0; PAGES_KEPT * PAGE]);
        Self { memory: Memory::checked(), numbers, contents }
    }

    /// The word that lies `offset` bytes from `base`.
    pub fn word(&mut self, base: usize, offset: isize) -> Option<usize> {
        let address = base.checked_add_signed(offset).filter(|it| it % WORD == 0)?;
        let (number, place) = (address / PAGE, address / PAGE % PAGES_KEPT);
        let page = &mut self.contents[place * PAGE..][..PAGE];
        if self.numbers[place] != number {
            self.numbers[place] = usize::MAX;
            self.memory.copy(number * PAGE, page)?;
            self.numbers[place] = number;
        }
        Some(usize::from_ne_bytes(*page[address % PAGE..].first_chunk()?))
    }

    /// The same, unless it is null.
    pub fn pointer(&mut self, base: usize, offset: isize) -> Option<usize> {
        self.word(base, offset).filter(|&word| word != 0)
    }
}
