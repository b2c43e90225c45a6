//! Applies the records that allocate and free.

use memtrace_format::ledger::{Released, Taken};
use memtrace_format::{Address, Alloc, Context, Free, Map, Memory, Nanos, Record, Tensor};
use memtrace_format::{StackId, TensorFree, Unmap};

use super::live::{LiveBlock, Slot};
use super::totals::Pool;
use super::{Account, Audience, Block, Event, Flag, Point, Replay, Topics};

/// How a block ended.
#[derive(Clone, Copy)]
struct Death<'a> {
    record: &'a Record,
    stack: StackId,
    dur: Nanos,
    /// It counts among the frees.
    counts: bool,
}

impl<'a> Death<'a> {
    fn implied_by(record: &'a Record) -> Self {
        Self { record, stack: StackId::NONE, dur: 0, counts: false }
    }
}

impl Replay {
    pub(super) fn allocate(&mut self, alloc: &Alloc, record: &Record, audience: &mut Audience) {
        let (stack, stream) = (self.whole_stack(alloc.stack), alloc.stream.unwrap_or_default());
        let block = Block::new(alloc.kind, alloc.dev, alloc.ptr, alloc.size, self.now);
        let mut block = block.made_by(stack, stream, self.scope());
        let has_handle = alloc.mappable || matches!(alloc.kind, Memory::Physical | Memory::Array);
        block.set(Flag::HasHandle, has_handle);
        let slot = self.live.insert(LiveBlock::unused(block));
        match self.ledger.allocate(alloc, slot) {
            Taken::New => {}
            Taken::Again(_) => {
                self.live[slot].block.died = self.now;
                return self.live.vacate(slot);
            }
            Taken::Displaced(older) => {
                self.health.missed_frees += 1;
                self.bury(older, Death::implied_by(record), audience);
            }
        }
        if !has_handle {
            self.driver_ranges.insert(alloc.ptr, alloc.size, slot);
            self.vacancies.remove(alloc.ptr, alloc.size);
        }
        if let Some(account) = block.account() {
            self.totals.account(account).driver.add(alloc.size);
        }
        self.admit(slot, alloc.dur);
        self.begin_use(slot);
        let event = Event::Allocated { block: &self.live[slot].block, record };
        audience.tell(Topics::DRIVER_BLOCKS, &event, self);
        if self.holds_only_segments {
            self.make_segment(slot);
        }
    }

    pub(super) fn free(&mut self, free: &Free, record: &Record, audience: &mut Audience) {
        match self.ledger.free(free) {
            Released::Freed(slot) => {
                let death = Death { record, stack: free.stack, dur: free.dur, counts: true };
                self.bury(slot, death, audience);
            }
            Released::StillHeld => {}
            Released::Unknown => self.health.unknown_frees += 1,
        }
    }

    pub(super) fn map(&mut self, map: &Map) {
        let Some(&slot) = self.ledger.map(map) else { return };
        self.driver_ranges.insert(map.ptr, map.size, slot);
        self.live[slot].block.map_at(map.ptr);
        let block = *self.block(slot);
        if !self.vacancies.fill(map.ptr, map.size, block.kind()) {
            return;
        }
        let is_new = !block.has(Flag::Segment);
        if is_new {
            self.disown(slot);
        }
        let has_tensors = self.review_backing(map.ptr, map.size);
        if is_new {
            let pool = self.pool(block.dev);
            let bytes = pool.reserved_count.refilled(block.size, has_tensors);
            pool.reserved = pool.reserved.saturating_add(bytes);
        }
    }

    pub(super) fn unmap(&mut self, unmap: &Unmap, record: &Record, audience: &mut Audience) {
        for (address, dead) in self.ledger.unmap(unmap) {
            if let Some((slot, size)) = self.driver_ranges.take(address)
                && self.block(slot).has(Flag::Segment)
            {
                // A thinned stretch states its vacancies: what filled one may not be in it.
                if !self.is_thinned() {
                    self.vacancies.add(address, size, self.block(slot).kind());
                }
                if self.review_backing(address, size) {
                    self.live[slot].block.set(Flag::Slept, true);
                }
            }
            if let Some(slot) = dead {
                self.bury(slot, Death { counts: true, ..Death::implied_by(record) }, audience);
            }
        }
    }

    pub(super) fn end_context(&mut self, end: &Context, record: &Record, audience: &mut Audience) {
        for slot in self.ledger.end_context(end.dev, end.ctx) {
            let block = self.live[slot].block;
            let tensors = self.tensor_ranges.overlapping(block.ptr(), block.end());
            let tensors: Vec<_> = tensors.filter(|_| block.has(Flag::Segment)).collect();
            for slot in tensors.into_iter().chain([slot]) {
                let block = &mut self.live[slot].block;
                block.set(Flag::Abandoned, true);
                if block.has(Flag::Tensor) {
                    self.tensor_ranges.remove(block.ptr());
                }
                self.bury(slot, Death { stack: end.stack, ..Death::implied_by(record) }, audience);
            }
        }
    }

    pub(super) fn export(&mut self, ptr: Address) {
        let physical = self.ledger.get(Memory::Physical, ptr).copied();
        let Some(slot) = physical.or_else(|| self.driver_ranges.containing(ptr)) else { return };
        self.live[slot].block.set(Flag::Exported, true);
        // A framework exports the whole segment, and passes the tensor's offset by other means.
        let block = self.live[slot].block;
        for tensor in self.tensor_ranges.overlapping(block.ptr(), block.end()) {
            self.live[tensor].block.set(Flag::Exported, true);
        }
    }

    pub(super) fn tensor(&mut self, tensor: &Tensor, record: &Record, audience: &mut Audience) {
        let stack = self.whole_stack(tensor.stack);
        let (ptr, size) = (tensor.ptr, tensor.size);
        let beneath = self.claim_segments(ptr, Address(ptr.0.saturating_add(size)));
        let vacant = self.vacancies.kind_in(ptr, size);
        let kind = vacant.unwrap_or(beneath.of_tensors());
        let block = Block::new(kind, tensor.dev, ptr, size, self.now);
        let mut block = block.made_by(stack, tensor.stream, self.scope());
        block.set(Flag::Tensor, true);
        if tensor.requested > 0 {
            block.requested = tensor.requested;
        }
        let slot = self.live.insert(LiveBlock::unused(block));
        if let Some(older) = self.tensor_ranges.insert(tensor.ptr, tensor.size, slot) {
            self.health.missed_frees += 1;
            self.bury(older, Death::implied_by(record), audience);
        }
        let pool = self.pool(tensor.dev);
        pool.tensors.add(size);
        pool.reserved = pool.reserved_count.at_tensor(tensor.reserved).unwrap_or(pool.reserved);
        pool.peak_reserved = pool.peak_reserved.max(pool.reserved);
        self.admit(slot, 0);
        if vacant.is_none() {
            self.begin_use(slot);
        } else {
            self.begin_sleep(slot);
            self.set_backing(slot, self.vacancies.backed(ptr, size));
            if self.is_thinned() {
                self.vacancies.remove(ptr, size);
            }
        }
        let event = Event::Allocated { block: &self.live[slot].block, record };
        audience.tell(Topics::TENSORS, &event, self);
    }

    /// A driver block that a tensor lands in is a segment. Returns the kind of memory there.
    #[inline]
    fn claim_segments(&mut self, start: Address, end: Address) -> Memory {
        const GRANULE_BITS: u32 = 21;
        let hint = self.hints.at(Address(start.0 >> GRANULE_BITS));
        let holds = |block: &Block| {
            let is_whole_segment = block.has(Flag::Segment) && !block.has(Flag::HasHandle);
            is_whole_segment && !block.is_freed() && block.ptr() <= start && end <= block.end()
        };
        if let Some(live) = self.live.get(hint.get()).filter(|live| holds(&live.block)) {
            return live.block.kind();
        }
        let mut kind = Memory::Device;
        let beneath = self.driver_ranges.overlapping(start, end).inspect(|&slot| {
            hint.set(slot);
            kind = self.block(slot).kind();
        });
        let new: Vec<_> = beneath.filter(|&slot| !self.block(slot).has(Flag::Segment)).collect();
        new.into_iter().rev().for_each(|slot| self.make_segment(slot));
        kind
    }

    pub(super) fn tensor_free(&mut self, free: &TensorFree, record: &Record, to: &mut Audience) {
        let Some(slot) = self.tensor_ranges.remove(free.ptr) else {
            self.health.unknown_frees += 1;
            return;
        };
        self.live[slot].block.set(Flag::Collected, free.gc);
        self.bury(slot, Death { record, stack: free.stack, dur: 0, counts: true }, to);
    }

    fn pool(&mut self, dev: u32) -> &mut Pool {
        self.totals.account(Account::Device(dev)).pool.get_or_insert_default()
    }

    /// Starts the life of the block in this slot.
    #[inline]
    fn admit(&mut self, slot: Slot, dur: Nanos) {
        let is_thinned = self.is_thinned();
        let block = &mut self.live[slot].block;
        block.set(Flag::BornInCapture, self.open_captures > 0);
        block.set(Flag::BornInFold, is_thinned);
        self.hints.at(block.ptr()).set(slot);
        if let Some(spill) = &mut self.spill {
            spill.reserve(slot);
        }
        let Some(account) = block.account() else { return };
        block.usage = self.usages.count(block, account, dur);
        if account.device().is_some() {
            self.totals.allocated = self.totals.allocated.saturating_add(block.size);
        }
        self.worked();
    }

    /// Adds a block to the memory in use.
    #[inline]
    pub(super) fn begin_use(&mut self, slot: Slot) {
        let block = &self.live[slot].block;
        let Some(account) = block.account() else { return };
        let demand = &mut self.totals.account(account).demand;
        demand.live = demand.live.saturating_add(block.size);
        demand.last_rise = self.now;
        self.usages.add(block, demand.peak_at);
        if account.device().is_some() {
            self.totals.demand = self.totals.demand.saturating_add(block.size);
        }
    }

    /// Takes it out again. Unless `is_fall`, it was never in use or more takes its place at once.
    #[inline]
    pub(super) fn end_use(&mut self, slot: Slot, dur: Nanos, is_fall: bool) {
        let block = &self.live[slot].block;
        let Some(account) = block.account() else { return };
        let demand = &mut self.totals.account(account).demand;
        if is_fall {
            demand.settle();
            demand.last_fall = self.now.seq;
        }
        demand.live = demand.live.saturating_sub(block.size);
        self.usages.remove(block, demand.peak_at, dur);
        if account.device().is_some() {
            if is_fall {
                self.scopes.saw_demand(self.totals.demand);
            }
            self.totals.demand = self.totals.demand.saturating_sub(block.size);
        }
    }

    /// Takes back the counting of a block that turned out to be a segment.
    fn disown(&mut self, slot: Slot) {
        self.end_use(slot, 0, false);
        let block = &mut self.live[slot].block;
        if let Some(account) = block.account() {
            self.usages.uncount(block);
            if account.device().is_some() {
                self.totals.allocated = self.totals.allocated.saturating_sub(block.size);
            }
        }
        block.set(Flag::Segment, true);
    }

    fn make_segment(&mut self, slot: Slot) {
        let block = self.live[slot].block;
        if block.has(Flag::Segment) {
            return;
        }
        self.disown(slot);
        let (dev, pool) = (block.dev, self.pool(block.dev));
        pool.reserved = pool.reserved.saturating_add(block.size);
        pool.expandable |= block.kind() == Memory::Physical;
        if self.holds_only_segments {
            let pool = self.pool(dev);
            pool.peak_reserved = pool.peak_reserved.max(pool.reserved);
        }
    }

    fn bury(&mut self, slot: Slot, death: Death, audience: &mut Audience) {
        // The pages of a failed attempt to grow an expandable segment never receive a tensor.
        let block = self.block(slot);
        if block.kind() == Memory::Physical
            && block.address().is_none()
            && self.health.facts.contains_key("torch_version")
        {
            self.make_segment(slot);
        }
        if self.block(slot).is_tensor_that_slept() {
            self.set_backing(slot, 0);
        } else {
            self.end_use(slot, death.dur, true);
        }
        let free_stack = self.whole_stack(death.stack);
        let block = &mut self.live[slot].block;
        (block.died, block.free_stack) = (self.now, free_stack.0);
        self.close_life(slot);
        self.live.vacate(slot);

        let block = &self.live[slot].block;
        let is_tensor = block.has(Flag::Tensor);
        if !is_tensor && !block.has(Flag::HasHandle) {
            self.driver_ranges.remove(block.ptr());
        }
        if is_tensor || block.has(Flag::Segment) {
            let pool = self.totals.account(Account::Device(block.dev)).pool.get_or_insert_default();
            if is_tensor {
                pool.tensors.remove(block.size, death.counts);
            } else {
                let (was_mapped, slept) = (block.has(Flag::HasHandle), block.has(Flag::Slept));
                let bytes = pool.reserved_count.freed(block.size, was_mapped, slept);
                pool.reserved = pool.reserved.saturating_sub(bytes);
            }
        }
        if !is_tensor && let Some(account) = Account::of(block.kind(), block.dev) {
            self.totals.account(account).driver.remove(block.size, death.counts);
        }
        let topic = if is_tensor { Topics::TENSORS } else { Topics::DRIVER_BLOCKS };
        audience.tell(topic, &Event::Freed { block, record: death.record }, self);
    }

    /// Adds what is known only at a block's end, or at the log's, and spills it.
    #[inline]
    pub(super) fn close_life(&mut self, slot: Slot) {
        let block = &mut self.live[slot].block;
        if !block.has(Flag::SurelyUsed) {
            (block.first_use, block.last_use) = (Point::NEVER, Point::NEVER);
            block.set(Flag::Early, false);
        }
        if block.is_tensor_that_slept()
            && let Some(sleeper) = self.sleepers.remove(&slot)
        {
            block.set_first_sleep(sleeper.first_sleep);
        }
        block.set(Flag::SawBlindLaunch, self.last_blind_launch.seq > block.born.seq);
        block.set(Flag::SawCommunication, self.last_communication.seq > block.born.seq);
        if let (Some(last_use), Some(account)) = (block.last_use(), block.account()) {
            block.set(Flag::Late, self.totals.demand_on(account).last_rise.seq > last_use.seq);
        }
        if let Some(spill) = &mut self.spill {
            spill.fill(slot, block);
        }
    }
}
