//! An interpreter frees everything as it shuts down, so a run's end is taken before that.

use super::accounts::Account;
use super::ledger::Released;
use super::state::State;
use crate::Record;
use crate::collections::Slot;

/// More work than this is not destructors': an embedded interpreter ended, and the program went on.
const MOST_WORK: u32 = 256;

/// The records since the teardown began, each with its thread, held back in case it is the end.
#[derive(Default)]
pub struct Teardown {
    pub records: Vec<(u32, Record)>,
    work: u32,
}

impl Teardown {
    /// Returns whether the program is evidently still at work, so the held records must be applied.
    pub fn hold(&mut self, tid: u32, record: Record) -> bool {
        self.work += u32::from(matches!(
            record,
            Record::Alloc(_)
                | Record::Tensor(_)
                | Record::Launch(_)
                | Record::GraphLaunch(_)
                | Record::Memcpy(_)
                | Record::Memset(_)
        ));
        self.records.push((tid, record));
        self.work > MOST_WORK
    }

    /// For a teardown that did end the run. Counts the driver's calls, leaves live bytes as they
    /// were, and returns the blocks that it freed.
    pub fn count<T>(&self, state: &mut State<T>) -> Vec<Slot> {
        let (mut new, mut freed, mut tensors) = (Vec::new(), Vec::new(), Vec::new());
        for (_, record) in &self.records {
            match record {
                Record::Alloc(alloc) if alloc.status == 0 => {
                    if let Some(account) = Account::of(alloc.kind, alloc.dev) {
                        state.accounts.of(account).driver.allocations += 1;
                        new.push((alloc.ptr, account));
                    }
                }
                Record::Free(free) if free.status == 0 => {
                    if let Some(index) = new.iter().position(|(ptr, _)| *ptr == free.ptr) {
                        state.accounts.of(new.swap_remove(index).1).driver.frees += 1;
                    } else if let Released::Freed(slot) = state.ledger.free(free) {
                        freed.push(slot);
                    }
                }
                Record::Unmap(unmap) => {
                    let ended = state.ledger.unmap(unmap).into_iter();
                    freed.extend(ended.filter(|it| it.was_last).map(|it| it.value));
                }
                Record::TensorFree(free) => tensors.extend(state.tensor_ranges.remove(free.ptr)),
                _ => {}
            }
        }
        for block in freed.iter().map(|&slot| &state.blocks[slot].block) {
            if let Some(account) = Account::of(block.kind, block.dev) {
                state.accounts.of(account).driver.frees += 1;
            }
        }
        [freed, tensors].concat()
    }
}
