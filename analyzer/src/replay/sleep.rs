//! Tensors whose memory is unmapped under them, as an inference server's sleep mode does.
//!
//! Such a tensor stays one live block until it is freed, but is in use only while it has memory.
//! Its first stretch with memory ends at its first sleep, and each later one is a block of its own.

#[cfg(test)]
mod tests;

use memtrace_format::collections::Slot;
use rustc_hash::FxHashMap;

use super::spill::LifeId;
use super::{Block, Flag, Point, Replay};

#[derive(Default)]
pub(super) struct Sleepers {
    live: FxHashMap<Slot, Sleeper>,
    pub any_ever: bool,
}

struct Sleeper {
    first_sleep: Point,
    /// The present stretch with memory.
    stretch: Option<Block>,
}

impl Replay {
    /// Some live tensor has slept.
    pub fn has_sleepers(&self) -> bool {
        !self.sleepers.live.is_empty()
    }

    /// The tensor has no memory from now on, and never had if it was born just now.
    pub(super) fn begin_sleep(&mut self, tensor: Slot) {
        self.block_mut(tensor).set(Flag::Slept, true);
        self.sleepers.live.insert(tensor, Sleeper { first_sleep: self.now(), stretch: None });
        self.sleepers.any_ever = true;
    }

    /// Ends the tensor's stretch with memory, and begins another if it has any now.
    pub(super) fn change_backing(&mut self, tensor: Slot) {
        if !self.block(tensor).has(Flag::Slept) {
            self.begin_sleep(tensor);
        }
        self.close_stretch(tensor, self.now());
        let backed = self.memory[tensor].block.backed;
        if backed > 0 {
            let stretch = Some(self.block(tensor).woken(backed, self.now()));
            self.spill.iter_mut().for_each(|spill| spill.reserve(LifeId::stretch_of(tensor)));
            self.sleepers.live.entry(tensor).and_modify(|sleeper| sleeper.stretch = stretch);
        }
    }

    /// For the end of the tensor or of the log. Returns when it first slept.
    #[cold]
    pub(super) fn end_sleeps(&mut self, tensor: Slot) -> Point {
        self.close_stretch(tensor, Point::NEVER);
        self.sleepers.live.remove(&tensor).map_or(Point::NEVER, |sleeper| sleeper.first_sleep)
    }

    fn close_stretch(&mut self, tensor: Slot, died: Point) {
        let sleeper = self.sleepers.live.get_mut(&tensor);
        if let Some(mut stretch) = sleeper.and_then(|sleeper| sleeper.stretch.take()) {
            stretch.died = died;
            stretch.set(Flag::Early, stretch.has(Flag::Early) && stretch.has(Flag::SurelyUsed));
            self.ops.mark_unseen_uses(&mut stretch);
            self.spill.iter_mut().for_each(|it| it.fill(LifeId::stretch_of(tensor), &stretch));
        }
    }
}
