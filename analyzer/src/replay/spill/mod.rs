//! Every block's whole life, in allocation order, on disk once there are many.
//!
//! A block's place is reserved at its birth and filled at its death. Most die while they are among
//! the recent ones, and are then packed. The others get a place in `long_lived`.

mod long_lived;
mod packing;

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use bytemuck::Zeroable;
use memtrace_format::collections::Slot;

use self::long_lived::LongLivedBlocks;
use self::packing::{GROUP, Holes};
use super::Block;

/// Few enough to stay in the processor's cache.
const RECENT: usize = 32 * GROUP;
/// Packed groups go to the file once they take this many bytes.
const PIECE: usize = 256 << 10;

/// Names a life that has not ended: a live block's, or the present stretch of one that has slept.
#[derive(Clone, Copy)]
pub(super) struct LifeId {
    slot: Slot,
    is_stretch: bool,
}

impl LifeId {
    #[inline]
    pub fn of(slot: Slot) -> Self {
        Self { slot, is_stretch: false }
    }

    pub fn stretch_of(slot: Slot) -> Self {
        Self { slot, is_stretch: true }
    }
}

/// Each is an index in the ring or, counted from `RECENT`, the number of a long-lived block. An enum
/// would take twice the room, and with millions of live blocks miss the cache more.
#[derive(Default)]
struct Places([Vec<u64>; 2]);

impl Places {
    #[inline]
    fn of(&mut self, LifeId { slot, is_stretch }: LifeId) -> &mut u64 {
        let places = &mut self.0[usize::from(is_stretch)];
        if places.len() <= slot.index() {
            places.resize(slot.index() + 1, 0);
        }
        &mut places[slot.index()]
    }
}

/// A run of packed groups in the file.
struct Piece {
    end: u64,
    /// No block that is packed in it died later.
    last_death: u64,
    /// How many long-lived blocks there are up to its end.
    long_lived: u64,
}

#[derive(Default)]
pub(super) struct Spill {
    /// A ring, and the id of each block in it that is still live.
    recent: Vec<Block>,
    awaited: Vec<Option<LifeId>>,
    next: usize,
    places: Places,
    packed: Vec<u8>,
    file: Scratch,
    pieces: Vec<Piece>,
    /// The latest death among the blocks in `packed`.
    last_death: u64,
    long_lived: LongLivedBlocks,
    /// Kept for `finish`, so that the replay itself cannot fail.
    error: Option<io::Error>,
}

impl Spill {
    #[inline]
    pub fn reserve(&mut self, life: LifeId) {
        let index = self.next;
        if self.recent.len() < RECENT {
            self.recent.push(Block::zeroed());
            self.awaited.push(None);
        } else if index.is_multiple_of(GROUP) {
            let result = self.pack_group(index);
            self.remember(result);
        }
        self.awaited[index] = Some(life);
        *self.places.of(life) = index as u64;
        self.next = (index + 1) % RECENT;
    }

    #[inline]
    pub fn fill(&mut self, life: LifeId, block: &Block) {
        let place = *self.places.of(life);
        match place.checked_sub(RECENT as u64) {
            None => (self.recent[place as usize], self.awaited[place as usize]) = (*block, None),
            Some(number) => {
                let result = self.long_lived.fill(number, block);
                self.remember(result);
            }
        }
    }

    /// Every place must have been filled.
    pub fn finish(&mut self) -> io::Result<()> {
        self.error.take().map_or_else(|| self.long_lived.finish(), Err)
    }

    pub fn each(&self, visit: impl FnMut(&Block)) -> io::Result<()> {
        self.each_for(None, visit)
    }

    /// Given a moment, it may pass over blocks that are not live then, which saves most of the work.
    pub fn each_for(&self, moment: Option<u64>, mut visit: impl FnMut(&Block)) -> io::Result<()> {
        self.each_group(moment, &mut |group| {
            for block in group {
                visit(block);
            }
        })
    }

    fn each_group(&self, moment: Option<u64>, visit: &mut dyn FnMut(&[Block])) -> io::Result<()> {
        let (mut group, mut long_lived) = ([Block::zeroed(); GROUP], self.long_lived.reader());
        let (mut buffer, mut start) = (Vec::new(), 0);
        for piece in self.pieces.iter().map(Some).chain([None]) {
            let mut bytes = &self.packed[..];
            if let Some(piece) = piece {
                let start = std::mem::replace(&mut start, piece.end);
                if moment.is_some_and(|moment| piece.last_death <= moment) {
                    while long_lived.position() < piece.long_lived {
                        visit(std::slice::from_ref(long_lived.next()?));
                    }
                    continue;
                }
                buffer.resize((piece.end - start) as usize, 0);
                self.file.read(&mut buffer, start)?;
                bytes = &buffer;
            }
            while !bytes.is_empty() {
                for index in packing::unpack(&mut bytes, &mut group)?.indices() {
                    group[index] = *long_lived.next()?;
                }
                if moment.is_some_and(|moment| moment < group[0].born.seq) {
                    return Ok(());
                }
                visit(&group);
            }
        }
        visit(&self.recent[self.next.next_multiple_of(GROUP).min(self.recent.len())..]);
        visit(&self.recent[..self.next]);
        Ok(())
    }

    fn remember(&mut self, result: io::Result<()>) {
        if let Err(error) = result {
            self.error.get_or_insert(error);
        }
    }

    #[inline(never)]
    fn pack_group(&mut self, first: usize) -> io::Result<()> {
        let (mut holes, mut result) = (Holes::default(), Ok(()));
        for (index, life) in self.awaited[first..first + GROUP].iter().enumerate() {
            if let Some(life) = *life {
                holes.add(index);
                *self.places.of(life) = RECENT as u64 + self.long_lived.len();
                result = result.and(self.long_lived.reserve());
            } else {
                self.last_death = self.last_death.max(self.recent[first + index].died.seq);
            }
        }
        packing::pack(&mut self.recent[first..first + GROUP], holes, &mut self.packed);
        if self.packed.len() >= PIECE {
            let start = self.pieces.last().map_or(0, |piece| piece.end);
            result = result.and(self.file.write(&self.packed, start));
            let (end, long_lived) = (start + self.packed.len() as u64, self.long_lived.len());
            let last_death = std::mem::take(&mut self.last_death);
            self.pieces.push(Piece { end, last_death, long_lived });
            self.packed.clear();
        }
        result
    }
}

/// A temporary file that is made by its first write, so that a small log needs none.
#[derive(Default)]
struct Scratch(Option<File>);

impl Scratch {
    fn write(&mut self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let file = match &self.0 {
            Some(file) => file,
            None => self.0.insert(tempfile::tempfile()?),
        };
        file.write_all_at(bytes, offset)
    }

    fn read(&self, bytes: &mut [u8], offset: u64) -> io::Result<()> {
        self.0.as_ref().ok_or(io::ErrorKind::UnexpectedEof)?.read_exact_at(bytes, offset)
    }
}

#[cfg(test)]
mod tests {
    use memtrace_format::{Address, Memory};

    use super::*;
    use crate::replay::Point;
    use memtrace_format::collections::Slab;

    /// Lives of every length, so that blocks pass through each of the places where they are kept.
    fn check_round_trip(count: u64) {
        let life =
            |number: u64| [1, 3000, 5000, 40_000, count][(number * number % 23 % 5) as usize];
        let block = |number: u64| {
            let noise = number.wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let [born, died] =
                [number, number + life(number)].map(|seq| Point { seq, t: 1000 * seq });
            let mut block =
                Block::new(Memory::Device, 0, Address(noise), noise >> (number / 500 % 64), born);
            block.died = died;
            block
        };
        let (mut spill, mut slab) = (Spill::default(), Slab::default());
        let mut deaths = std::collections::BTreeSet::new();
        for now in 0..2 * count + 40_000 {
            while let Some(&(_, slot)) = deaths.first().filter(|(due, _)| *due <= now) {
                deaths.pop_first();
                spill.fill(LifeId::of(slot), &block(slab[slot]));
                slab.vacate(slot);
            }
            if now < count {
                let slot = slab.insert(now);
                spill.reserve(LifeId::of(slot));
                deaths.insert((now + life(now), slot));
            }
        }
        spill.finish().unwrap();

        let mut numbers = 0..count;
        spill.each(|found| assert_eq!(Some(*found), numbers.next().map(block))).unwrap();
        assert_eq!(numbers.next(), None, "of {count}");

        for moment in [0, count / 3, count.saturating_sub(1)] {
            let mut live = (0..count).map(block).filter(|block| block.is_live_at(moment));
            let check =
                |found: &Block| assert!(!found.is_live_at(moment) || live.next() == Some(*found));
            spill.each_for(Some(moment), check).unwrap();
            assert_eq!(live.next(), None, "at {moment} of {count}");
        }
    }

    #[test]
    fn blocks_come_back_in_allocation_order_whenever_they_died() {
        let (group, recent) = (GROUP as u64, RECENT as u64);
        let edges = [group, recent, recent + group, 2 * recent];
        let near_edges = edges.into_iter().flat_map(|edge| edge - 1..=edge + 1);
        near_edges.chain([0, 1, 100_000]).for_each(check_round_trip);
    }
}
