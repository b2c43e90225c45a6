//! Listens to the rules of memory, and writes each block's life from what they do.

use memtrace_format::collections::Slot;
use memtrace_format::memory::{self, Account, Change, End, Listener, Request, Role, State};
use memtrace_format::{Record, TensorFree};

use super::spill::LifeId;
use super::{Amount, Block, Event, Flag, Observers, Point, Replay, Topics};

#[derive(Clone, Copy, Debug)]
pub(super) struct LiveBlock {
    pub block: Block,
    /// The count of ops just after its last use, or `u64::MAX` if it has not been used.
    pub idle_from: u64,
}

/// A `Replay` while it takes one record.
struct Applying<'a, 'b, 'o> {
    replay: &'a mut Replay,
    observers: &'a mut Observers<'b, 'o>,
    record: &'a Record,
}

impl Replay {
    #[inline(never)]
    pub(super) fn apply_memory(&mut self, record: &Record, observers: &mut Observers) {
        memory::apply(&mut Applying { replay: self, observers, record }, record);
    }

    #[inline]
    pub(super) fn block_mut(&mut self, slot: Slot) -> &mut Block {
        &mut self.memory[slot].data.block
    }

    /// Adds what is known only at a block's end, or at the log's, and spills it.
    #[inline]
    pub(super) fn close_life(&mut self, slot: Slot) {
        let first_sleep = self.block(slot).is_tensor_that_slept().then(|| self.end_sleeps(slot));
        let block = &mut self.memory[slot].data.block;
        if !block.has(Flag::SurelyUsed) {
            (block.first_use, block.last_use) = (Point::NEVER, Point::NEVER);
            block.set(Flag::Early, false);
        }
        first_sleep.into_iter().for_each(|at| block.set_first_sleep(at));
        self.ops.mark_unseen_uses(block);
        if let (Some(last_use), Some(account)) = (block.last_use(), block.account()) {
            let is_late = self.memory.accounts.in_use(account).last_rise.seq > last_use.seq;
            self.block_mut(slot).set(Flag::Late, is_late);
        }
        if let Some(spill) = &mut self.spill {
            spill.fill(LifeId::of(slot), &self.memory[slot].data.block);
        }
    }
}

impl Applying<'_, '_, '_> {
    #[inline]
    fn topic(&self, slot: Slot) -> Topics {
        match self.replay.memory[slot].block.role {
            Role::Tensor => Topics::TENSORS,
            Role::Plain | Role::Segment => Topics::DRIVER_BLOCKS,
        }
    }
}

impl Listener for Applying<'_, '_, '_> {
    type Data = LiveBlock;

    #[inline]
    fn state(&mut self) -> &mut State<LiveBlock> {
        &mut self.replay.memory
    }

    #[inline]
    fn data(&mut self, new: &memory::Block, request: &Request) -> LiveBlock {
        let replay = &mut *self.replay;
        let stack = replay.whole_stack(request.stack);
        let block = Block::new(new.kind, new.dev, new.ptr, new.size, replay.now());
        let mut block = block.made_by(stack, request.stream, replay.scope());
        block.requested = request.requested;
        block.set(Flag::HasHandle, new.has_handle);
        block.set(Flag::BornInCapture, new.born_in_capture);
        block.set(Flag::BornInFold, replay.memory.is_thinned());
        if new.role == Role::Tensor {
            block.join(new.pool, Flag::Tensor);
            if let Record::Tensor(tensor) = self.record {
                let shape = replay.shapes.of_id(tensor.shape);
                block.set_shape_and_layer(shape, replay.layers.of_id(tensor.layer));
                block.set(Flag::NoGrad, replay.coverage.grad_mode && !tensor.grad);
            }
        }
        LiveBlock { block, idle_from: u64::MAX }
    }

    #[inline]
    fn started(&mut self, slot: Slot, request: &Request) {
        let replay = &mut *self.replay;
        if let Some(spill) = &mut replay.spill {
            spill.reserve(LifeId::of(slot));
        }
        if replay.memory[slot].block.slept {
            replay.begin_sleep(slot);
        }
        let block = &mut replay.memory[slot].data.block;
        let Some(account) = block.account() else { return };
        block.usage = replay.usages.count(block, account, request.dur);
        if account.device().is_some() {
            replay.totals.allocated = replay.totals.allocated.saturating_add(block.size);
        }
        // A replay that follows a running job keeps nothing that grows with its length.
        if replay.spill.is_some()
            && !replay.layers.is_empty()
            && block.has(Flag::Tensor)
            && !block.has(Flag::BornInFold)
            && replay.scopes.backward().is_none()
        {
            replay.passes.made(block, replay.tid, &replay.layers);
        }
        replay.worked();
    }

    #[inline]
    fn allocated(&mut self, slot: Slot) {
        let event = Event::Allocated { block: self.replay.block(slot), record: self.record };
        self.observers.notify(self.topic(slot), &event, self.replay);
    }

    #[inline]
    fn entered_use(&mut self, slot: Slot, account: Account) {
        let Replay { memory, usages, totals, .. } = self.replay;
        let (live, peak) = (&memory[slot], memory.accounts.in_use(account).peak_at);
        let amount = Amount { bytes: live.block.backed, blocks: 1 };
        usages.add(&live.data.block, amount, live.block.slept, peak);
        if account.device().is_some() {
            totals.in_use = totals.in_use.saturating_add(amount.bytes);
        }
    }

    #[inline]
    fn left_use(&mut self, slot: Slot, account: Account, is_fall: bool) {
        let Replay { memory, usages, totals, scopes, .. } = self.replay;
        let (live, peak) = (&memory[slot], memory.accounts.in_use(account).peak_at);
        let amount = Amount { bytes: live.block.backed, blocks: 1 };
        usages.remove(&live.data.block, amount, peak);
        if account.device().is_some() {
            if is_fall {
                scopes.saw_in_use(totals.in_use);
            }
            totals.in_use = totals.in_use.saturating_sub(amount.bytes);
        }
    }

    fn changed(&mut self, slot: Slot, change: Change) {
        let Replay { memory, usages, totals, .. } = self.replay;
        let (pool, block) = (memory[slot].block.pool, &mut memory[slot].data.block);
        match change {
            Change::BecameSegment(account) => {
                if let Some(account) = account {
                    usages.uncount(block);
                    let bytes = account.device().map_or(0, |_| block.size);
                    totals.allocated = totals.allocated.saturating_sub(bytes);
                }
                block.join(pool, Flag::Segment);
            }
            Change::Mapped { ptr, .. } => block.map_at(ptr),
            Change::Slept => block.set(Flag::Slept, true),
            Change::Exported => block.set(Flag::Exported, true),
            Change::Backing { .. } => self.replay.change_backing(slot),
            Change::Referenced | Change::Released | Change::Unmapped { .. } => {}
        }
    }

    #[inline]
    fn ended(&mut self, slot: Slot, end: End) {
        let replay = &mut *self.replay;
        let (now, free_stack) = (replay.now(), replay.whole_stack(end.stack()));
        let block = &mut replay.memory[slot].data.block;
        (block.died, block.free_stack) = (now, free_stack.0);
        block.set(Flag::Abandoned, matches!(end, End::WithContext(_)));
        let is_collected = matches!(self.record, Record::TensorFree(TensorFree { gc: true, .. }));
        block.set(Flag::Collected, is_collected);
        if end.dur() > 0 && block.account().is_some() {
            replay.usages.add_time(block, end.dur());
        }
        if let Record::TensorFree(free) = self.record
            && replay.passes.is_open(replay.tid)
            && !replay.stacks.is_in_module(free.stack)
        {
            replay.passes.leave(replay.tid);
        }
        replay.close_life(slot);
        let event = Event::Freed { block: self.replay.block(slot), record: self.record };
        self.observers.notify(self.topic(slot), &event, self.replay);
    }
}
