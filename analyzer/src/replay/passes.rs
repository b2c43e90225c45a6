//! The forward passes: calls of a module that no other module made.

use memtrace_format::StackId;
use rustc_hash::FxHashMap;

use super::{Block, LayerIndex, Layers};
use crate::base::bookmark::Bookmark;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Pass {
    /// The records of its first and its last tensor.
    pub first: u64,
    pub last: u64,
    pub tensors: u32,
    pub module: LayerIndex,
    pub tid: u32,
    /// From 1. A round ends when one of its modules is called again, so the encoder and the decoder
    /// of one batch share a round, as do layers that a plain function calls one after the other.
    pub round: u64,
}

/// The pass that a thread is in.
#[derive(Clone, Copy)]
struct Open {
    index: usize,
    /// The stack and the layer of its first tensor in the first module that has no children. A
    /// parent's own tensors may recur for each child, as FSDP's gathered weights do.
    first: (StackId, LayerIndex),
}

/// How one row of the usages allocates.
#[derive(Clone, Copy, Default)]
struct Habit {
    /// The round of its last tensor, and the passes that had begun by then.
    last: Option<(u64, usize)>,
    tensors: u64,
    /// Those that it made for a further layer of the same round.
    repeats: u64,
    is_in_module: bool,
}

/// Nothing hooks a module's call, so its tensors must tell. A pass ends when its thread makes or
/// frees one outside it, or makes its first one again. Only the detailed part of a log counts.
#[derive(Default)]
pub(crate) struct Passes {
    all: Vec<Pass>,
    /// Of each module: its passes, and the round of the last.
    modules: FxHashMap<LayerIndex, (u64, u64)>,
    open: FxHashMap<u32, Open>,
    /// By row of the usages.
    habits: Vec<Habit>,
    bookmark: Bookmark,
}

impl Passes {
    /// For a tensor that was made outside any backward pass: a checkpoint runs a `forward` again.
    #[inline]
    pub(super) fn made(&mut self, block: &Block, tid: u32, layers: &Layers) {
        let module = layers.lineage(block.layer()).last();
        match module {
            Some(module) => self.add(block, module, tid, layers),
            None => self.leave(tid),
        }
        let (row, round, begun) = (block.usage as usize, self.rounds(), self.all.len());
        if row >= self.habits.len() {
            self.habits.resize(row + 1, Habit::default());
        }
        let habit = &mut self.habits[row];
        let last = habit.last.replace((round, begun)).filter(|&(last, _)| last == round);
        habit.repeats += u64::from(last.is_some_and(|(_, then)| module.is_some() || then < begun));
        (habit.tensors, habit.is_in_module) = (habit.tensors + 1, module.is_some());
    }

    fn add(&mut self, block: &Block, module: LayerIndex, tid: u32, layers: &Layers) {
        let (first, seq) = ((block.stack(), block.layer()), block.born.seq);
        let open = self.open.get(&tid).copied();
        let open = open.filter(|it| self.all[it.index].module == module && it.first != first);
        let index = open.map_or(self.all.len(), |open| open.index);
        if open.is_none() {
            self.begin(module, seq, tid);
        }
        if open.is_none_or(|it| layers.lineage(first.1).skip(1).any(|above| above == it.first.1)) {
            self.open.insert(tid, Open { index, first });
        }
        let pass = &mut self.all[index];
        (pass.last, pass.tensors) = (seq, pass.tensors.saturating_add(1));
    }

    fn begin(&mut self, module: LayerIndex, seq: u64, tid: u32) {
        let current = self.rounds();
        let (count, last_round) = self.modules.entry(module).or_default();
        let round = current + u64::from(*last_round == current);
        (*count, *last_round) = (*count + 1, round);
        self.all.push(Pass { first: seq, last: seq, tensors: 0, module, tid, round });
    }

    #[inline]
    pub(super) fn is_open(&self, tid: u32) -> bool {
        !self.open.is_empty() && self.open.contains_key(&tid)
    }

    #[inline]
    pub(super) fn leave(&mut self, tid: u32) {
        self.open.remove(&tid);
    }

    /// In the order in which they began.
    pub fn all(&self) -> &[Pass] {
        &self.all
    }

    pub fn rounds(&self) -> u64 {
        self.all.last().map_or(0, |pass| pass.round)
    }

    /// How many had begun by this record, of any module.
    pub fn begun_by(&self, seq: u64) -> usize {
        self.bookmark.partition_point(&self.all, |pass| pass.first <= seq)
    }

    /// The latest that had begun by this record.
    pub fn at(&self, seq: u64) -> Option<&Pass> {
        self.all[..self.begun_by(seq)].last()
    }

    /// 0 before the first.
    pub fn round_of(&self, seq: u64) -> u64 {
        self.at(seq).map_or(0, |pass| pass.round)
    }

    /// Where a round begins.
    pub fn start_of(&self, round: u64) -> Option<u64> {
        Some(self.all.get(self.all.partition_point(|pass| pass.round < round))?.first)
    }

    pub fn count_of(&self, module: LayerIndex) -> Option<u64> {
        self.modules.get(&module).map(|&(count, _)| count)
    }

    /// Whether several threads began passes over these records.
    pub fn overlap(&self, from: u64, to: u64) -> bool {
        let during = self.all.get(self.begun_by(from)..self.begun_by(to)).unwrap_or_default();
        during.windows(2).any(|pair| pair[0].tid != pair[1].tid)
    }

    /// Whether a row of the usages allocates for layer after layer. `None` if no pass tells.
    pub(super) fn follows_layers(&self, row: usize) -> Option<bool> {
        let habit = self.habits.get(row)?;
        let repeats = 3 * habit.repeats > habit.tensors;
        (repeats || habit.is_in_module).then_some(repeats)
    }
}
