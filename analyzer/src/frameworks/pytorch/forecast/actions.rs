//! Turns a device's recorded blocks into what the program asked of one pool.

use anyhow::Result;

use super::private_pools::PrivatePools;
use super::runner::Action;
use crate::frameworks::pytorch::allocator::{Recorded, Request};
use crate::measure::pools::{Deferrals, DevicePool, Failure, PoolWatch, is_usable_segment};
use crate::replay::{Account, Block, Flag, Observer, Topics, Trace};

/// What an action comes from.
#[derive(Clone, Copy)]
pub(super) enum Origin<'a> {
    Birth(&'a Block),
    Failure(&'a Failure),
    Other,
}

/// Calls `act` with each action, and its record. A tensor's id is the record that made it.
pub(super) fn each(
    trace: &Trace,
    pool: DevicePool,
    watch: &PoolWatch,
    act: impl FnMut(u64, Action, Origin),
) -> Result<()> {
    let (dev, events) = (pool.dev, &watch.events);
    let flushes = events.of(dev).flushes.iter().map(|&(seq, _)| (seq, None));
    let failures = events.failures.on(dev).map(|it| (it.at.seq, Some(it)));
    let mut interludes: Vec<_> = flushes.chain(failures).collect();
    interludes.sort_by_key(|(seq, _)| std::cmp::Reverse(*seq));
    let (deferrals, private) = (&events.deferrals, PrivatePools::find(trace, pool, watch)?);
    let mut reader = Reader { pool, interludes, deferrals, private, segment: None, act };
    trace.visit_lifetimes(&mut [&mut reader])?;
    reader.catch_up(u64::MAX);
    Ok(())
}

struct Reader<'a, F> {
    pool: DevicePool,
    /// The failures and the flushes, which come between the births and deaths. The next is last.
    interludes: Vec<(u64, Option<&'a Failure>)>,
    deferrals: &'a Deferrals,
    private: PrivatePools,
    /// The segment that the recorded run has just taken.
    segment: Option<Recorded>,
    act: F,
}

impl<F: FnMut(u64, Action, Origin)> Reader<'_, F> {
    fn catch_up(&mut self, until: u64) {
        while let Some((seq, failure)) = self.interludes.pop_if(|(seq, _)| *seq <= until) {
            let Some(failure) = failure else {
                (self.act)(seq, Action::Flush, Origin::Other);
                continue;
            };
            let Failure { size: Some(size), stream, in_capture, survived, .. } = *failure else {
                continue;
            };
            let private = if in_capture { self.private.of_capture_at(seq) } else { 0 };
            let request = Request { size, stream, private, in_capture, recorded: None };
            let is_own = failure.pool == Some(self.pool.id);
            let attempt = Action::Attempt { request, is_own, was_caught: survived };
            (self.act)(seq, attempt, Origin::Failure(failure));
        }
    }

    fn is_own(&self, block: &Block, role: Flag) -> bool {
        block.has(role) && block.pool() == self.pool.id
    }

    /// To the model, another pool's segments are memory outside it, and its tensors are nothing.
    fn concerns(&self, block: &Block) -> bool {
        block.home() == Some(Account::Device(self.pool.dev))
            && (!block.has(Flag::Tensor) || self.is_own(block, Flag::Tensor))
    }
}

impl<F: FnMut(u64, Action, Origin)> Observer for Reader<'_, F> {
    fn topics(&self) -> Topics {
        Topics::LIFETIMES
    }

    fn on_alloc(&mut self, block: &Block, _: &Trace) {
        if !self.concerns(block) {
            return;
        }
        let seq = block.born.seq;
        self.catch_up(seq);
        if self.is_own(block, Flag::Segment) {
            self.private.add_segment(block);
            self.segment = block.address().map(|at| Recorded { address: at.0, size: block.size });
        } else if block.has(Flag::Tensor) {
            let request = Request {
                size: block.requested,
                stream: block.stream().0,
                private: self.private.of_tensor(block),
                in_capture: block.has(Flag::BornInCapture),
                recorded: self.segment.take(),
            };
            (self.act)(seq, Action::Take { id: seq, request }, Origin::Birth(block));
        } else {
            (self.act)(seq, Action::TakeOutside(block.size), Origin::Birth(block));
        }
    }

    fn on_free(&mut self, block: &Block, _: &Trace) {
        if !self.concerns(block) {
            return;
        }
        self.catch_up(block.died.seq);
        let action = if block.has(Flag::Tensor) {
            Action::Give { id: block.born.seq, release: self.deferrals.held_until(block) }
        } else if !self.is_own(block, Flag::Segment) {
            Action::GiveOutside(block.size)
        } else {
            // Only a flush after its owner's end releases a private pool's segment.
            match self.private.remove_segment(block) {
                private @ 1.. if is_usable_segment(block) => Action::Abandon(private),
                _ => return,
            }
        };
        (self.act)(block.died.seq, action, Origin::Other);
    }
}
