//! Finds the stacks that a folded log can do without: their lanes have retired them, and its state
//! does not name them.

use rustc_hash::FxHashSet;

use crate::{Record, StackId};

#[derive(Default)]
pub(super) struct Retirees {
    all: FxHashSet<StackId>,
    /// Those that the state being written has not named so far.
    unnamed: FxHashSet<StackId>,
}

impl Retirees {
    pub(super) fn define(&mut self, record: &Record) {
        match record {
            Record::Retired(retired) => self.all.extend(&retired.stacks),
            Record::Stack(stack) => _ = self.all.remove(&stack.id),
            _ => {}
        }
    }

    pub(super) fn has(&self, stack: StackId) -> bool {
        self.all.contains(&stack)
    }

    /// Before a state that is to drop what it can.
    pub(super) fn begin_search(&mut self) {
        self.unnamed = self.all.clone();
    }

    /// For each record of that state.
    pub(super) fn saw(&mut self, record: &Record) {
        if !self.unnamed.is_empty() {
            record.each_stack(|stack| _ = self.unnamed.remove(&stack));
        }
    }

    pub(super) fn is_unnamed(&self, stack: StackId) -> bool {
        self.unnamed.contains(&stack)
    }

    /// After it.
    pub(super) fn take_unnamed(&mut self) -> FxHashSet<StackId> {
        self.all.retain(|stack| !self.unnamed.contains(stack));
        std::mem::take(&mut self.unnamed)
    }
}
