//! Every block's whole life, in allocation order, on disk once there are many.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use bytemuck::{Zeroable, cast_slice, cast_slice_mut};

use super::Block;

const WINDOW: usize = 1 << 14;
/// Reading and rewriting this many blocks costs about as much as one more system call.
const PATCH_GAP: u64 = 32;

/// A block's place is reserved at its birth and filled at its death. Most die inside the window
/// that is still in memory; the others are patched into the file in batches.
pub(super) struct Spill {
    file: Option<File>,
    capacity: usize,
    /// How many blocks are in the file.
    written: u64,
    window: Vec<Block>,
    patches: Vec<(u64, Block)>,
    /// Kept for `finish`, so that the replay itself cannot fail.
    error: Option<io::Error>,
}

impl Default for Spill {
    fn default() -> Self {
        Self::with_window(WINDOW)
    }
}

impl Spill {
    fn with_window(capacity: usize) -> Self {
        let (window, patches) = (Vec::new(), Vec::new());
        Self { file: None, capacity, written: 0, window, patches, error: None }
    }

    pub fn reserve(&mut self) -> u64 {
        if self.window.len() == self.capacity {
            let result = self.write_window();
            self.remember(result);
            self.written += self.window.len() as u64;
            self.window.clear();
        }
        self.window.push(Block::zeroed());
        self.written + self.window.len() as u64 - 1
    }

    pub fn fill(&mut self, serial: u64, block: &Block) {
        if let Some(index) = serial.checked_sub(self.written) {
            self.window[index as usize] = *block;
            return;
        }
        self.patches.push((serial, *block));
        if self.patches.len() == 8 * self.capacity {
            self.apply_patches();
        }
    }

    pub fn finish(&mut self) -> io::Result<()> {
        self.apply_patches();
        self.error.take().map_or(Ok(()), Err)
    }

    pub fn each(&self, mut visit: impl FnMut(&Block)) -> io::Result<()> {
        if let Some(file) = &self.file {
            let mut buffer = vec![Block::zeroed(); self.capacity.div_ceil(16)];
            for first in (0..self.written).step_by(buffer.len()) {
                let count = buffer.len().min((self.written - first) as usize);
                file.read_exact_at(cast_slice_mut(&mut buffer[..count]), offset_of(first))?;
                buffer[..count].iter().for_each(&mut visit);
            }
        }
        self.window.iter().for_each(visit);
        Ok(())
    }

    fn remember(&mut self, result: io::Result<()>) {
        self.error = self.error.take().or(result.err());
    }

    fn write_window(&mut self) -> io::Result<()> {
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile()?),
        };
        file.write_all_at(cast_slice(&self.window), offset_of(self.written))
    }

    fn apply_patches(&mut self) {
        self.patches.sort_unstable_by_key(|(serial, _)| *serial);
        let result = self.file.as_ref().map_or(Ok(()), |file| patch(file, &self.patches));
        self.remember(result);
        self.patches.clear();
    }
}

fn patch(file: &File, sorted: &[(u64, Block)]) -> io::Result<()> {
    let mut buffer = Vec::new();
    let near = sorted.chunk_by(|(a, _), (b, _)| b - a <= PATCH_GAP);
    for group in near.flat_map(|group| group.chunks(1024)) {
        let (first, last) = (group[0].0, group[group.len() - 1].0);
        buffer.resize((last - first + 1) as usize, Block::zeroed());
        if buffer.len() > group.len() {
            file.read_exact_at(cast_slice_mut(&mut buffer), offset_of(first))?;
        }
        for (serial, block) in group {
            buffer[(serial - first) as usize] = *block;
        }
        file.write_all_at(cast_slice(&buffer), offset_of(first))?;
    }
    Ok(())
}

fn offset_of(serial: u64) -> u64 {
    serial * size_of::<Block>() as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_come_back_in_allocation_order_whenever_they_died() {
        let sized = |size| {
            let mut block = Block::zeroed();
            block.size = size;
            block
        };
        let mut spill = Spill::with_window(4);
        let mut late = Vec::new();
        for size in 0..1000 {
            let serial = spill.reserve();
            if size % 7 == 0 || size % 100 == 1 {
                late.push(serial);
            } else {
                spill.fill(serial, &sized(size));
            }
        }
        late.iter().rev().for_each(|&serial| spill.fill(serial, &sized(serial)));
        spill.finish().unwrap();

        let mut sizes = Vec::new();
        spill.each(|block| sizes.push(block.size)).unwrap();
        assert_eq!(sizes, Vec::from_iter(0..1000));
    }
}
