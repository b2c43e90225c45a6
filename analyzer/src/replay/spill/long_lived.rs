//! The blocks that were still live when their neighbours were packed, in allocation order.
//!
//! Each has a place of a fixed size, so that it can be filled whenever the block dies.

use std::io;

use bytemuck::{Zeroable, cast_slice, cast_slice_mut};

use super::Scratch;
use crate::replay::Block;

const WINDOW: usize = 1 << 12;
const READ_AHEAD: usize = 1 << 9;
/// Reading and rewriting this many blocks costs about as much as one more system call.
const PATCH_GAP: u64 = 32;

/// The latest are in memory. The others are patched into the file in batches.
#[derive(Default)]
pub(super) struct LongLivedBlocks {
    file: Scratch,
    /// How many blocks are in the file.
    written: u64,
    window: Vec<Block>,
    patches: Vec<(u64, Block)>,
    unfilled: usize,
    most_unfilled: usize,
}

impl LongLivedBlocks {
    pub fn len(&self) -> u64 {
        self.written + self.window.len() as u64
    }

    /// Adds a place, even if it then fails.
    pub fn reserve(&mut self) -> io::Result<()> {
        self.window.push(Block::zeroed());
        self.unfilled += 1;
        self.most_unfilled = self.most_unfilled.max(self.unfilled);
        if self.window.len() < WINDOW {
            return Ok(());
        }
        // The newer half may yet be filled in memory.
        let older = &self.window[..WINDOW / 2];
        let result = self.file.write(cast_slice(older), offset_of(self.written));
        self.written += self.window.drain(..WINDOW / 2).len() as u64;
        result
    }

    pub fn fill(&mut self, number: u64, block: &Block) -> io::Result<()> {
        self.unfilled -= 1;
        if let Some(index) = number.checked_sub(self.written) {
            self.window[index as usize] = *block;
            return Ok(());
        }
        self.patches.push((number, *block));
        // With this many, even blocks that die in no order have near neighbours in a batch.
        if self.patches.len() < WINDOW.max(self.most_unfilled / 8) { Ok(()) } else { self.patch() }
    }

    pub fn finish(&mut self) -> io::Result<()> {
        let result = self.patch();
        self.patches = Vec::new();
        result
    }

    pub fn reader(&self) -> Reader<'_> {
        Reader { blocks: self, next: 0, buffer: Vec::new() }
    }

    fn patch(&mut self) -> io::Result<()> {
        self.patches.sort_unstable_by_key(|(number, _)| *number);
        let (file, mut buffer) = (&mut self.file, Vec::new());
        let near = self.patches.chunk_by(|(a, _), (b, _)| b - a <= PATCH_GAP);
        let result = near.flat_map(|group| group.chunks(256)).try_for_each(|group| {
            let (first, last) = (group[0].0, group[group.len() - 1].0);
            buffer.resize((last - first + 1) as usize, Block::zeroed());
            if buffer.len() > group.len() {
                file.read(cast_slice_mut(&mut buffer), offset_of(first))?;
            }
            for (number, block) in group {
                buffer[(number - first) as usize] = *block;
            }
            file.write(cast_slice(&buffer), offset_of(first))
        });
        self.patches.clear();
        result
    }
}

pub(super) struct Reader<'a> {
    blocks: &'a LongLivedBlocks,
    next: u64,
    buffer: Vec<Block>,
}

impl Reader<'_> {
    pub fn position(&self) -> u64 {
        self.next
    }

    pub fn next(&mut self) -> io::Result<&Block> {
        let (number, LongLivedBlocks { file, written, window, .. }) = (self.next, self.blocks);
        self.next += 1;
        if let Some(index) = number.checked_sub(*written) {
            return Ok(window.get(index as usize).ok_or(io::ErrorKind::UnexpectedEof)?);
        }
        let index = number as usize % READ_AHEAD;
        if index == 0 {
            self.buffer.resize(READ_AHEAD.min((written - number) as usize), Block::zeroed());
            file.read(cast_slice_mut(&mut self.buffer), offset_of(number))?;
        }
        Ok(&self.buffer[index])
    }
}

fn offset_of(number: u64) -> u64 {
    number * size_of::<Block>() as u64
}
