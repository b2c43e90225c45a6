//! The interpreter frees everything as it shuts down, so the run's end is taken before that.

use memtrace_format::Record;
use memtrace_format::ledger::Released;

use super::live::Slot;
use super::{Account, Flag, Replay};

/// More work than destructors do: an embedded interpreter ended and the program went on.
const MAX_WORK: u32 = 256;

/// The records since the teardown began, held back in case it is the end.
#[derive(Default)]
pub(super) struct Teardown {
    pub records: Vec<(u32, Record)>,
    work: u32,
}

impl Teardown {
    /// Returns whether the program is evidently still at work.
    pub fn hold(&mut self, tid: u32, record: &Record) -> bool {
        let is_work = matches!(record, Record::Alloc(_) | Record::Tensor(_) | Record::Launch(_));
        self.work += u32::from(is_work);
        self.records.push((tid, record.clone()));
        self.work > MAX_WORK
    }
}

impl Replay {
    /// Counts the driver's calls, and leaves live bytes and lifetimes as they were.
    pub(super) fn count_teardown(&mut self, teardown: Teardown) {
        let mut newcomers = Vec::new();
        for (_, record) in &teardown.records {
            match record {
                Record::Launch(launch) if !launch.captured => self.totals.launches += 1,
                Record::Memcpy(copy) if !copy.captured => self.totals.copies += 1,
                Record::Alloc(alloc) if alloc.status == 0 => {
                    if let Some(account) = Account::of(alloc.kind, alloc.dev) {
                        self.totals.account(account).driver.allocations += 1;
                        newcomers.push((alloc.ptr, account));
                    }
                }
                Record::Free(free) if free.status == 0 => {
                    if let Some(index) = newcomers.iter().position(|(ptr, _)| *ptr == free.ptr) {
                        self.totals.account(newcomers.swap_remove(index).1).driver.frees += 1;
                    } else if let Released::Freed(slot) = self.ledger.free(free) {
                        self.count_free(slot);
                    }
                }
                Record::Unmap(unmap) => {
                    let ended = self.ledger.unmap(unmap).into_iter();
                    ended.filter_map(|(_, dead)| dead).for_each(|slot| self.count_free(slot));
                }
                Record::TensorFree(free) => {
                    if let Some(slot) = self.tensor_ranges.remove(free.ptr) {
                        self.live[slot].block.set(Flag::FreedInTeardown, true);
                    }
                }
                _ => {}
            }
        }
    }

    fn count_free(&mut self, slot: Slot) {
        let block = &mut self.live[slot].block;
        block.set(Flag::FreedInTeardown, true);
        if let Some(account) = Account::of(block.kind(), block.dev) {
            self.totals.account(account).driver.frees += 1;
        }
    }
}
