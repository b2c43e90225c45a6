//! The second pass: every allocation and free, in order.

use anyhow::Result;
use memtrace_format::collections::Slot;

use super::changes::{Change, Changes};
use super::deadlines::DeadlineQueue;
use super::{Block, Observer, Topics, Trace};

/// An observer takes this many changes at a time, so that its code and state stay in the cache.
const BATCH: usize = 256;

struct LifetimePass<'a, 'o> {
    trace: &'a Trace,
    observers: Vec<&'a mut &'o mut dyn Observer>,
    wants_frees: bool,
    changes: Changes,
    dying: DeadlineQueue<Slot>,
    /// The slots that no later batch needs.
    spent: Vec<Slot>,
}

impl Trace {
    /// The second pass: `prepare`, then allocations and frees in order. It can be repeated.
    pub fn visit_lifetimes(&self, observers: &mut [&mut dyn Observer]) -> Result<()> {
        observers.iter_mut().for_each(|observer| observer.prepare(self));
        let observers = observers.iter_mut().filter(|it| it.topics().contains(Topics::ALLOCS));
        let (whole, others) =
            observers.partition(|it| self.has_slept && it.topics().contains(Topics::WHOLE_LIVES));
        self.run_pass(whole, true)?;
        self.run_pass(others, false)
    }

    fn run_pass(&self, observers: Vec<&mut &mut dyn Observer>, is_whole: bool) -> Result<()> {
        if observers.is_empty() {
            return Ok(());
        }
        let wants_frees = observers.iter().any(|it| it.topics().contains(Topics::LIFETIMES));
        let (changes, dying, spent) = Default::default();
        let mut pass = LifetimePass { trace: self, observers, wants_frees, changes, dying, spent };
        match is_whole {
            true => self.each_allocation(|block| pass.add(block))?,
            false => self.each_block(|block| pass.add(block))?,
        }
        pass.free_until(u64::MAX);
        pass.deliver();
        Ok(())
    }
}

impl LifetimePass<'_, '_> {
    #[inline]
    fn add(&mut self, block: &Block) {
        self.free_until(block.born.seq);
        let slot = self.changes.blocks.insert(*block);
        if block.is_freed() && self.wants_frees {
            self.dying.push(block.died.seq, slot);
        } else {
            self.spent.push(slot);
        }
        self.note(Change::Allocated(slot));
    }

    #[inline]
    fn free_until(&mut self, seq: u64) {
        while let Some((_, slot)) = self.dying.pop_by(seq) {
            self.spent.push(slot);
            self.note(Change::Freed(slot));
        }
    }

    #[inline]
    fn note(&mut self, change: Change) {
        self.changes.order.push(change);
        if self.changes.order.len() == BATCH {
            self.deliver();
        }
    }

    fn deliver(&mut self) {
        self.observers.iter_mut().for_each(|observer| observer.follow(&self.changes, self.trace));
        self.changes.order.clear();
        self.spent.drain(..).for_each(|slot| self.changes.blocks.vacate(slot));
    }
}
