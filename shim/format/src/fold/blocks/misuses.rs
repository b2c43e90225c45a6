//! Counts frees that the driver refused, and copies and memsets that touch freed memory.

use std::collections::BTreeMap;

use super::{Blocks, Books};
use crate::fold::accounts::{Account, Accounts, Asker};
use crate::misuse::{FreedBlocks, Target};
use crate::{Address, Direction, Fault, FoldedMisuse, Free, Memory, Nanos, StackId};

/// A stack, and that of a backward pass that was open on another thread.
type Call = (StackId, StackId);

/// What is known of a block that may be misused.
#[derive(Clone, Copy)]
pub(super) struct Known {
    pub size: u64,
    pub usage: usize,
    pub freed_by: Call,
    pub is_abandoned: bool,
    /// For a tensor: whether it was allocated during a capture.
    pub in_capture: Option<bool>,
}

/// What the fold knows of the process at the record that it applies.
#[derive(Clone, Copy, Default)]
pub(in crate::fold) struct Circumstances {
    pub has_graphs: bool,
    pub open_captures: u32,
    /// The driver may then refuse anything.
    pub is_exiting: bool,
}

#[derive(Default)]
pub(in crate::fold) struct Misuses {
    pub(super) freed: FreedBlocks<Known>,
    /// By the fault, the offending call, the block's usage, and `beside_graphs`.
    rows: BTreeMap<(Fault, Call, Option<usize>, bool), FoldedMisuse>,
}

impl Misuses {
    pub(in crate::fold) fn rows(&self, t: Nanos) -> impl Iterator<Item = FoldedMisuse> {
        self.rows.values().map(move |row| FoldedMisuse { t, ..row.clone() })
    }

    fn count(&mut self, case: FoldedMisuse, block: Option<Known>, accounts: &mut Accounts) {
        let key = (case.fault, case.call, block.map(|it| it.usage), case.beside_graphs);
        let row = self.rows.entry(key).or_insert_with(|| {
            accounts.new_rows += 1;
            let Some(Known { size, usage, freed_by, .. }) = block else { return case };
            let Asker { account, stack, backward } = accounts.asker(usage);
            let Account { kind, dev: block_dev } = account;
            FoldedMisuse { size, kind, block_dev, made_by: (stack, backward), freed_by, ..case }
        });
        row.count += 1;
    }
}

impl Blocks {
    /// The tensor, else the driver block that is no segment, in which an address lies.
    fn user_block_at(&self, ptr: Address) -> Option<(Address, u64, Option<usize>)> {
        let below = self.tensors.range(..=ptr).next_back();
        if let Some((&start, tensor)) = below.filter(|(start, it)| ptr.0 - start.0 < it.size) {
            return Some((start, tensor.size, tensor.usage.map(|(_, usage)| usage)));
        }
        let (&start, (size, life)) = self.ranges.range(..=ptr).next_back()?;
        let block = self.driver.get(life).filter(|it| !it.is_segment && ptr.0 - start.0 < *size)?;
        Some((start, block.size, block.usage))
    }
}

impl Books<'_> {
    pub(super) fn refused(&mut self, free: &Free) {
        let live = self.blocks.user_block_at(free.ptr).and_then(|(start, size, usage)| {
            let (freed_by, is_abandoned, in_capture) = Default::default();
            Some((start, Known { size, usage: usage?, freed_by, is_abandoned, in_capture }))
        });
        let (target, block) = match (live, self.blocks.misuses.freed.at(free.ptr)) {
            (Some((start, block)), _) => (Target::Live(start), Some(block)),
            (None, Some(&block)) if block.is_abandoned => (Target::Abandoned, Some(block)),
            (None, Some(&block)) => (Target::Freed, Some(block)),
            (None, None) => (Target::Nothing, None),
        };
        let (fault, call) = (Fault::of_free(free.ptr, target), (free.stack, StackId::NONE));
        let case = FoldedMisuse { fault, call, dev: free.dev, ptr: free.ptr, ..Default::default() };
        self.blocks.misuses.count(case, block, self.accounts);
    }

    /// Takes one end of a copy or memset.
    pub(super) fn access(&mut self, by: Access, ptr: Address, writes: bool) {
        let Some(fault) = Fault::of_access(by.direction, writes) else { return };
        if by.size == 0 || ptr == Address(0) || self.blocks.user_block_at(ptr).is_some() {
            return;
        }
        let Some(&block) = self.blocks.misuses.freed.at(ptr) else { return };
        let beside_graphs = self.blocks.circumstances.has_graphs
            && block.in_capture.is_some()
            && self.blocks.beneath(ptr, 1).next().is_some();
        // A graph's pool keeps what was allocated in its capture, and the graph goes on using it.
        let is_graphs = beside_graphs && block.in_capture == Some(true);
        if !is_graphs && self.accounts.asker(block.usage).account.kind != Memory::Pinned {
            let (call, dev) = (self.call(by.stack), by.dev);
            let case = FoldedMisuse { fault, call, dev, ptr, beside_graphs, ..Default::default() };
            self.blocks.misuses.count(case, Some(block), self.accounts);
        }
    }

    pub(super) fn call(&self, stack: StackId) -> Call {
        (stack, self.backward.map_or(StackId::NONE, |backward| backward.stack))
    }
}

/// A copy or memset.
#[derive(Clone, Copy)]
pub(super) struct Access {
    pub stack: StackId,
    pub dev: u32,
    pub direction: Direction,
    pub size: u64,
}
