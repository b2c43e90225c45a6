//! The rules for memory from the driver.

use super::ledger::{Released, Taken};
use super::listener::{Change, End, Listener, Peak, Request};
use super::rules::{end_block, enter_use, insert, join_pool, make_segment};
use super::state::{Block, Role};
use super::tensors::review_backing;
use crate::collections::Slot;
use crate::{Address, Alloc, Context, Free, Map, Memory, PoolId, Unmap};

#[inline]
pub(super) fn allocate(listener: &mut impl Listener, alloc: &Alloc) {
    let Alloc { kind, dev, ptr, size, stack, dur, .. } = *alloc;
    let has_handle = alloc.mappable || matches!(kind, Memory::Physical | Memory::Array);
    let block = Block { has_handle, ..listener.state().new_block(kind, dev, ptr, size) };
    let request = Request { stack, stream: alloc.stream.unwrap_or_default(), requested: size, dur };
    let slot = insert(listener, block, &request);

    let state = listener.state();
    match state.ledger.allocate(alloc, slot) {
        Taken::New => {}
        Taken::Again(_) => {
            state[slot].block.is_live = false;
            state.blocks.vacate(slot);
            let space = if alloc.mappable { Memory::Physical } else { kind };
            let older = state.ledger.get(space, ptr).copied();
            return older.into_iter().for_each(|it| listener.changed(it, Change::Referenced));
        }
        Taken::Displaced(older) => {
            state.missed_frees += 1;
            end_block(listener, older, End::Displaced);
        }
    }
    listener.started(slot, &request);

    let state = listener.state();
    if !has_handle {
        state.driver_ranges.insert(ptr, size, slot);
        state.vacancies.remove(ptr, size);
    }
    if let Some(account) = block.account()
        && state.accounts.of(account).driver.add(size)
    {
        listener.peaked(Peak::Driver(account));
    }
    enter_use(listener, slot);
    listener.allocated(slot);
    if listener.state().is_snapshot {
        make_segment(listener, slot, PoolId::DEFAULT);
    }
}

#[inline]
pub(super) fn free(listener: &mut impl Listener, free: &Free) {
    let state = listener.state();
    match state.ledger.free(free) {
        Released::Freed(slot) => {
            end_block(listener, slot, End::Freed { stack: free.stack, dur: free.dur });
        }
        Released::StillHeld => {
            let slot = state.ledger.get(free.kind, free.ptr).copied();
            slot.into_iter().for_each(|slot| listener.changed(slot, Change::Released));
        }
        Released::Unknown => state.unknown_frees += 1,
    }
}

pub(super) fn retain(listener: &mut impl Listener, handle: Address) {
    let ledger = &mut listener.state().ledger;
    ledger.retain(handle);
    if let Some(&slot) = ledger.get(Memory::Physical, handle) {
        listener.changed(slot, Change::Referenced);
    }
}

pub(super) fn map(listener: &mut impl Listener, map: &Map) {
    let (state, ptr, size) = (listener.state(), map.ptr, map.size);
    let Some(&slot) = state.ledger.map(map) else { return };
    state.driver_ranges.insert(ptr, size, slot);
    state[slot].block.was_mapped = true;

    let block = state[slot].block;
    let pool = state.vacancies.fill(ptr, size, block.kind);
    let joined = pool.filter(|_| block.role == Role::Plain);
    joined.into_iter().for_each(|pool| join_pool(listener, slot, pool));
    listener.changed(slot, Change::Mapped { ptr, size, joined_pool: joined.is_some() });

    let has_tensors = pool.is_some() && review_backing(listener, ptr, size);
    if let Some(pool) = joined {
        let pool = listener.state().accounts.pool_mut(block.dev, pool);
        let bytes = pool.reserved_count.refilled(block.size, has_tensors);
        pool.reserved = pool.reserved.saturating_add(bytes);
    }
}

pub(super) fn unmap(listener: &mut impl Listener, unmap: &Unmap) {
    for ended in listener.state().ledger.unmap(unmap) {
        let (state, slot, ptr, size) = (listener.state(), ended.value, ended.ptr, ended.size);
        state.driver_ranges.remove(ptr);
        let block = state[slot].block;
        if block.role == Role::Segment {
            // What filled the vacancy may be missing from a thinned stretch.
            if !state.is_thinned {
                state.vacancies.add(ptr, size, block.home());
            }
            if review_backing(listener, ptr, size) {
                listener.state()[slot].block.slept = true;
                listener.changed(slot, Change::Slept);
            }
        }
        match ended.was_last {
            true => end_block(listener, slot, End::Unmapped { ptr, size }),
            false => listener.changed(slot, Change::Unmapped { ptr, size }),
        }
    }
}

pub(super) fn end_context(listener: &mut impl Listener, context: &Context) {
    let end = End::WithContext(context.stack);
    for slot in listener.state().ledger.end_context(context.dev, context.ctx) {
        for tensor in tensors_in(listener, slot) {
            let state = listener.state();
            state.tensor_ranges.remove(state.blocks[tensor].block.ptr);
            end_block(listener, tensor, end);
        }
        end_block(listener, slot, end);
    }
}

/// A framework exports a whole segment, and passes a tensor's offset by other means.
pub(super) fn export(listener: &mut impl Listener, ptr: Address) {
    let state = listener.state();
    let physical = state.ledger.get(Memory::Physical, ptr).copied();
    let Some(slot) = physical.or_else(|| state.driver_block_at(ptr)) else { return };
    for slot in tensors_in(listener, slot).into_iter().chain([slot]) {
        listener.changed(slot, Change::Exported);
    }
}

fn tensors_in(listener: &mut impl Listener, slot: Slot) -> Vec<Slot> {
    let state = listener.state();
    let block = &state[slot].block;
    let tensors = state.tensor_ranges.overlapping(block.ptr, block.end());
    tensors.filter(|_| block.role == Role::Segment && !block.has_handle).collect()
}
