//! Tensors whose memory is unmapped under them, as an inference server's sleep mode does.
//!
//! Such a tensor stays one live block until it is freed, but is in use only while it has memory. Its
//! first stretch with memory ends at its first sleep, and each later one is a block of its own.

#[cfg(test)]
mod tests;

use memtrace_format::{Address, Backing};

use super::live::{LiveBlock, Slot};
use super::{Flag, Point, Replay};

pub(super) struct Sleeper {
    pub first_sleep: Point,
    /// The present stretch with memory.
    stretch: Option<Slot>,
}

impl Replay {
    /// Some live tensor has slept.
    pub fn has_sleepers(&self) -> bool {
        !self.sleepers.is_empty()
    }

    /// Memory came or went at these addresses of a pool. Returns whether any tensor lies there.
    pub(super) fn review_backing(&mut self, ptr: Address, size: u64) -> bool {
        let end = Address(ptr.0.saturating_add(size));
        let tensors: Vec<_> = self.tensor_ranges.overlapping(ptr, end).collect();
        // A thinned stretch lacks most mappings, and has `backing` records instead.
        if !self.is_thinned() {
            for &slot in &tensors {
                let block = self.block(slot);
                self.set_backing(slot, self.vacancies.backed(block.ptr(), block.size));
            }
        }
        !tensors.is_empty()
    }

    pub(super) fn apply_backing(&mut self, backing: &Backing) {
        if let Some(slot) = self.tensor_ranges.containing(backing.ptr) {
            self.set_backing(slot, backing.size.min(self.block(slot).size));
        }
    }

    /// The tensor has no memory from now on, and never had if it was born just now.
    pub(super) fn begin_sleep(&mut self, tensor: Slot) {
        self.live[tensor].block.set(Flag::Slept, true);
        self.sleepers.insert(tensor, Sleeper { first_sleep: self.now, stretch: None });
        self.has_slept = true;
    }

    pub(super) fn set_backing(&mut self, tensor: Slot, size: u64) {
        let stretch = self.sleepers.get(&tensor).map_or(Some(tensor), |sleeper| sleeper.stretch);
        let before = stretch.map_or(0, |slot| self.block(slot).size);
        if size == before {
            return;
        }
        // One mapping may wake many tensors, and blocks are told apart by their births.
        self.now.seq += 1;
        if let Some(slot) = stretch {
            self.end_use(slot, 0, size < before);
            if slot == tensor {
                self.begin_sleep(tensor);
            } else {
                self.live[slot].block.died = self.now;
                self.close_life(slot);
                self.live.vacate(slot);
            }
        }
        let stretch = (size > 0).then(|| {
            let block = self.block(tensor).woken(size, self.now);
            let slot = self.live.insert(LiveBlock::unused(block));
            self.spill.iter_mut().for_each(|spill| spill.reserve(slot));
            self.begin_use(slot);
            slot
        });
        self.sleepers.entry(tensor).and_modify(|sleeper| sleeper.stretch = stretch);
    }
}
