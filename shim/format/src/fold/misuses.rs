//! Counts frees that the driver refused, and copies and memsets that touch freed memory.

use std::collections::BTreeMap;

use super::usages::{Call, UsageKey};
use crate::memory::misuse::{FreedBlocks, Target};
use crate::memory::{Account, Role};
use crate::{Address, Fault, FoldedMisuse, Free, Nanos, StackId};

/// What is known of a block that may be misused.
#[derive(Clone, Copy)]
pub(super) struct Known {
    pub size: u64,
    pub usage: UsageKey,
    pub role: Role,
    pub born_in_capture: bool,
    pub freed_by: Call,
    pub is_abandoned: bool,
}

#[derive(Default)]
pub(super) struct Misuses {
    pub freed: FreedBlocks<Known>,
    /// By the fault, the offending call, the block's usage, and `beside_graphs`.
    rows: BTreeMap<(Fault, Call, Option<UsageKey>, bool), FoldedMisuse>,
}

impl Misuses {
    pub(super) fn records(&self, t: Nanos) -> impl Iterator<Item = FoldedMisuse> {
        self.rows.values().map(move |row| FoldedMisuse { t, ..row.clone() })
    }

    pub(super) fn count(&self) -> usize {
        self.rows.len()
    }

    /// `live` is the block in which the address lies, with its start.
    pub(super) fn refused(&mut self, free: &Free, live: Option<(Address, Known)>) {
        let (target, block) = match (live, self.freed.at(free.ptr)) {
            (Some((start, block)), _) => (Target::Live(start), Some(block)),
            (None, Some(&block)) if block.is_abandoned => (Target::Abandoned, Some(block)),
            (None, Some(&block)) => (Target::Freed, Some(block)),
            (None, None) => (Target::Nothing, None),
        };
        let (fault, call) = (Fault::of_free(free.ptr, target), (free.stack, StackId::NONE));
        let case = FoldedMisuse { fault, call, dev: free.dev, ptr: free.ptr, ..Default::default() };
        self.add(case, block);
    }

    /// An access at an address with no live block. `case.beside_graphs` says that there is a graph,
    /// and that the address still has a segment.
    pub(super) fn stray_access(&mut self, case: FoldedMisuse) {
        let Some(&block) = self.freed.at(case.ptr) else { return };
        let beside_graphs = case.beside_graphs && block.role == Role::Tensor;
        // A graph's pool keeps what was allocated in its capture, and the graph goes on using it.
        let is_graphs = beside_graphs && block.born_in_capture;
        if !is_graphs && block.usage.account != Account::Pinned {
            self.add(FoldedMisuse { beside_graphs, ..case }, Some(block));
        }
    }

    fn add(&mut self, case: FoldedMisuse, block: Option<Known>) {
        let key = (case.fault, case.call, block.map(|it| it.usage), case.beside_graphs);
        let row = self.rows.entry(key).or_insert_with(|| {
            let Some(Known { size, usage, freed_by, .. }) = block else { return case };
            let UsageKey { account, call: made_by } = usage;
            let (kind, block_dev) = account.fields();
            FoldedMisuse { size, kind, block_dev, made_by, freed_by, ..case }
        });
        row.count += 1;
    }
}
