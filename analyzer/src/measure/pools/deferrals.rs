//! Finds the frees that a pool put off until other streams were done.
//!
//! Just before it reports such a free, the pool records an event on each other stream that used the
//! block. The block can serve again once a later request has found those events done.

use memtrace_format::{Handle, Order, Ordering, Stream};
use rustc_hash::FxHashMap;

use crate::replay::Block;

#[derive(Default)]
pub(crate) struct Deferrals {
    /// An unbroken run of event records, and the record at which it ended.
    run: Vec<(Handle, Stream)>,
    run_end: u64,
    /// The tensor, by the record that made it, that waits for each event.
    waiting: FxHashMap<Handle, u64>,
    released: FxHashMap<u64, u64>,
}

impl Deferrals {
    /// The record from which a freed tensor's block could be used again, if that was later. It is
    /// the highest number if that never came.
    pub fn held_until(&self, tensor: &Block) -> Option<u64> {
        self.released.get(&tensor.born.seq).copied()
    }

    pub(super) fn finish(&mut self) {
        self.released.extend(self.waiting.drain().map(|(_, tensor)| (tensor, u64::MAX)));
    }

    pub fn ordered(&mut self, order: &Order, seq: u64) {
        match order.op {
            Ordering::EventRecord => {
                if self.run_end + 1 != seq {
                    self.run.clear();
                }
                self.run.push((order.event, order.stream));
                self.run_end = seq;
                self.waiting.remove(&order.event);
            }
            Ordering::EventSync => {
                self.released.extend(self.waiting.remove(&order.event).map(|tensor| (tensor, seq)));
            }
            Ordering::EventDestroy => _ = self.waiting.remove(&order.event),
            _ => {}
        }
    }

    #[inline]
    pub fn freed(&mut self, tensor: &Block) {
        if self.run_end + 1 == tensor.died.seq {
            let elsewhere = self.run.drain(..).filter(|(_, stream)| *stream != tensor.stream());
            self.waiting.extend(elsewhere.map(|(event, _)| (event, tensor.born.seq)));
        }
    }
}
