//! What holds for tensors and driver blocks alike: when they are in use, and how they end.

use super::accounts::{Account, raise};
use super::listener::{Change, End, Listener, Peak, Request};
use super::state::{Block, Entry, Role, State};
use crate::collections::Slot;
use crate::{Memory, PoolId};

#[inline]
pub(super) fn insert(listener: &mut impl Listener, block: Block, request: &Request) -> Slot {
    let data = listener.data(&block, request);
    let state = listener.state();
    let slot = state.blocks.insert(Entry { block, data });
    state.hints.at(block.ptr).set(slot);
    slot
}

#[inline]
pub(super) fn enter_use(listener: &mut impl Listener, slot: Slot) {
    let state = listener.state();
    let block = &state.blocks[slot].block;
    let Some(account) = block.account() else { return };
    let in_use = &mut state.accounts.of(account).in_use;
    in_use.live = in_use.live.saturating_add(block.backed);
    match block.kind {
        Memory::Physical => state.new_pages.push((slot, account, in_use.last_rise)),
        _ => state.new_pages.clear(),
    }
    in_use.last_rise = state.now;
    listener.entered_use(slot, account);
}

#[inline]
fn leave_use(listener: &mut impl Listener, slot: Slot, is_fall: bool) {
    let state = listener.state();
    let block = &state.blocks[slot].block;
    let Some(account) = block.account() else { return };
    let in_use = &mut state.accounts.of(account).in_use;
    let is_peak = is_fall && in_use.take_peak();
    if is_fall {
        in_use.last_fall = state.now.seq;
        state.new_pages.clear();
    }
    in_use.live = in_use.live.saturating_sub(block.backed);
    if is_peak {
        listener.peaked(Peak::InUse(account));
    }
    listener.left_use(slot, account, is_fall);
}

/// Takes a plain block out of use, as one of a pool's segments. The pool's count is left as it is.
pub(super) fn join_pool(listener: &mut impl Listener, slot: Slot, pool: PoolId) {
    leave_use(listener, slot, false);
    let State { blocks, accounts, new_pages, .. } = listener.state();
    let block = &mut blocks[slot].block;
    let account = block.account();
    (block.role, block.pool) = (Role::Segment, pool);
    while let Some((_, account, rise_before)) =
        new_pages.pop_if(|(page, ..)| blocks[*page].block.role == Role::Segment)
    {
        accounts.of(account).in_use.last_rise = rise_before;
    }
    listener.changed(slot, Change::BecameSegment(account));
}

/// The same, for memory that the pool has just reserved.
pub(super) fn make_segment(listener: &mut impl Listener, slot: Slot, pool: PoolId) {
    join_pool(listener, slot, pool);
    let state = listener.state();
    let Block { dev, size, kind, .. } = state[slot].block;
    let totals = state.accounts.pool_mut(dev, pool);
    totals.reserved = totals.reserved.saturating_add(size);
    totals.expandable |= kind == Memory::Physical;
    if state.is_snapshot {
        raise(&mut totals.peak_reserved, totals.reserved);
    }
}

/// From now on, `size` bytes of a tensor have memory.
pub(super) fn set_backing(listener: &mut impl Listener, slot: Slot, size: u64) {
    let state = listener.state();
    let before = state[slot].block.backed;
    if size == before {
        return;
    }
    // One mapping may wake many tensors, and each waking is a moment of its own.
    state.now.seq += 1;
    if before > 0 {
        leave_use(listener, slot, size < before);
    }
    let block = &mut listener.state()[slot].block;
    (block.backed, block.slept) = (size, true);
    listener.changed(slot, Change::Backing { before });
    if size > 0 {
        enter_use(listener, slot);
    }
}

/// The ledger, or the tensors' ranges, must have let go of it.
#[inline]
pub(super) fn end_block(listener: &mut impl Listener, slot: Slot, end: End) {
    let state = listener.state();
    match state[slot].block {
        Block { role: Role::Tensor, slept: true, .. } => set_backing(listener, slot, 0),
        // The pages of a failed attempt to grow an expandable segment never receive a tensor.
        Block { role: Role::Plain, kind: Memory::Physical, was_mapped: false, .. }
            if state.has_default_framework =>
        {
            make_segment(listener, slot, PoolId::DEFAULT);
        }
        _ => leave_use(listener, slot, true),
    }

    let state = listener.state();
    state.blocks.vacate(slot);
    let block = &mut state.blocks[slot].block;
    block.is_live = false;
    if block.role == Role::Tensor {
        let pool = state.accounts.pool_mut(block.dev, block.pool);
        pool.tensors.remove(block.size, end.counts_as_free());
        return listener.ended(slot, end);
    }
    if block.role == Role::Segment {
        let pool = state.accounts.pool_mut(block.dev, block.pool);
        let bytes = pool.reserved_count.freed(block.size, block.has_handle, block.slept);
        pool.reserved = pool.reserved.saturating_sub(bytes);
    }
    if !block.has_handle {
        state.driver_ranges.remove(block.ptr);
    }
    if let Some(account) = Account::of(block.kind, block.dev) {
        state.accounts.of(account).driver.remove(block.size, end.counts_as_free());
    }
    listener.ended(slot, end);
}
