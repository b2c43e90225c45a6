//! When each forward pass begins: a call of a module that no other module made.

use memtrace_format::{Record, StackId};
use rustc_hash::FxHashMap;

use crate::replay::{Block, Event, Flag, LayerIndex, Observer, Replay, Topics};

/// The pass that a thread is in.
struct Open {
    top: LayerIndex,
    /// The stack and the layer of its first tensor.
    first: (StackId, LayerIndex),
}

/// Nothing hooks a module's call, so its tensors must tell. A pass ends when its thread makes or
/// frees one outside it, or makes its first one again. Only the detailed part of a log counts.
#[derive(Default)]
pub(crate) struct ForwardPasses {
    /// The record of each one's first tensor.
    starts: Vec<u64>,
    counts: FxHashMap<LayerIndex, u64>,
    open: FxHashMap<u32, Open>,
}

impl Observer for ForwardPasses {
    fn topics(&self) -> Topics {
        Topics::TENSORS
    }

    fn observe(&mut self, event: &Event, replay: &Replay) {
        match event {
            Event::Allocated { block, .. } if !replay.layers.is_empty() => self.made(block, replay),
            Event::Freed { record: Record::TensorFree(free), .. }
                if !self.open.is_empty() && !replay.stacks.is_in_module(free.stack) =>
            {
                self.open.remove(&replay.tid);
            }
            _ => {}
        }
    }
}

impl ForwardPasses {
    fn made(&mut self, block: &Block, replay: &Replay) {
        // A checkpoint runs a `forward` again inside backward.
        if block.has(Flag::BornInFold) || replay.scopes.backward().is_some() {
            return;
        }
        let Some(top) = replay.layers.lineage(block.layer()).last() else {
            self.open.remove(&replay.tid);
            return;
        };
        let first = (block.stack(), block.layer());
        if self.open.get(&replay.tid).is_none_or(|open| open.top != top || open.first == first) {
            self.open.insert(replay.tid, Open { top, first });
            self.starts.push(block.born.seq);
            *self.counts.entry(top).or_default() += 1;
        }
    }

    /// How many had begun by this record, of any module.
    pub fn begun_by(&self, seq: u64) -> usize {
        self.starts.partition_point(|&start| start <= seq)
    }

    pub fn count_of(&self, top: LayerIndex) -> Option<u64> {
        self.counts.get(&top).copied()
    }
}
