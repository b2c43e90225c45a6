//! The rules for the blocks of a framework's pool.

use super::accounts::raise;
use super::listener::{End, Listener, Peak, Request};
use super::rules::{end_block, enter_use, insert, make_segment, set_backing};
use super::state::{Block, Role};
use crate::{Address, Backing, Memory, PoolId, Tensor, TensorFree};

#[inline]
pub(super) fn allocate(listener: &mut impl Listener, tensor: &Tensor) {
    let Tensor { dev, ptr, size, stack, stream, pool, .. } = *tensor;
    let beneath = claim_segments(listener, ptr, Address(ptr.0.saturating_add(size)), pool);

    let state = listener.state();
    let vacant = state.vacancies.home_in(ptr, size).map(|home| home.kind);
    let kind = vacant.or(state.pool_kinds.get(&pool).copied()).unwrap_or(beneath).of_tensors();
    let block = Block {
        role: Role::Tensor,
        pool,
        backed: if vacant.is_some() { 0 } else { size },
        slept: vacant.is_some(),
        ..state.new_block(kind, dev, ptr, size)
    };
    let requested = if tensor.requested > 0 { tensor.requested } else { size };
    let request = Request { stack, stream, requested, dur: 0 };
    let slot = insert(listener, block, &request);
    let state = listener.state();
    if let Some(older) = state.tensor_ranges.insert(ptr, size, slot) {
        state.missed_frees += 1;
        end_block(listener, older, End::Displaced);
    }

    let totals = listener.state().accounts.pool_mut(dev, pool);
    totals.kind = kind;
    totals.reserved = totals.reserved_count.at_tensor(tensor.reserved).unwrap_or(totals.reserved);
    let peaks = [totals.tensors.add(size), raise(&mut totals.peak_reserved, totals.reserved)];
    listener.started(slot, &request);
    if peaks[0] {
        listener.peaked(Peak::Tensors(dev, pool));
    }
    if peaks[1] {
        listener.peaked(Peak::Reserved(dev, pool));
    }

    if vacant.is_none() {
        enter_use(listener, slot);
    } else {
        let state = listener.state();
        let backed = state.vacancies.backed(ptr, size);
        if state.is_thinned {
            state.vacancies.remove(ptr, size);
        }
        set_backing(listener, slot, backed);
    }
    listener.allocated(slot);
}

/// A driver block that a tensor lands in is a segment. Returns the kind of memory there.
#[inline]
fn claim_segments(
    listener: &mut impl Listener,
    start: Address,
    end: Address,
    pool: PoolId,
) -> Memory {
    const GRANULE_BITS: u32 = 21;
    let state = &*listener.state();
    let hint = state.hints.at(Address(start.0 >> GRANULE_BITS));
    if let Some(block) = state.blocks.get(hint.get()).map(|entry| &entry.block)
        && block.role == Role::Segment
        && block.holds(start, end)
    {
        return block.kind;
    }
    let mut kind = Memory::Device;
    let beneath = state.driver_ranges.overlapping(start, end).inspect(|&slot| {
        hint.set(slot);
        kind = state[slot].block.kind;
    });
    let new: Vec<_> = beneath.filter(|&slot| state[slot].block.role == Role::Plain).collect();
    for slot in new.into_iter().rev() {
        // One block may be mapped twice under the same tensor.
        if listener.state()[slot].block.role == Role::Plain {
            make_segment(listener, slot, pool);
        }
    }
    kind
}

#[inline]
pub(super) fn free(listener: &mut impl Listener, free: &TensorFree) {
    let state = listener.state();
    match state.tensor_ranges.remove(free.ptr) {
        Some(slot) => end_block(listener, slot, End::Freed { stack: free.stack, dur: 0 }),
        None => state.unknown_frees += 1,
    }
}

/// Memory came or went at these addresses of a pool. Returns whether any tensor lies there.
pub(super) fn review_backing(listener: &mut impl Listener, ptr: Address, size: u64) -> bool {
    let state = listener.state();
    let end = Address(ptr.0.saturating_add(size));
    let tensors: Vec<_> = state.tensor_ranges.overlapping(ptr, end).collect();
    // A thinned stretch lacks most mappings, and has `backing` records instead.
    if !state.is_thinned {
        for &slot in &tensors {
            let state = listener.state();
            let backed = state.vacancies.backed(state[slot].block.ptr, state[slot].block.size);
            set_backing(listener, slot, backed);
        }
    }
    !tensors.is_empty()
}

pub(super) fn apply_backing(listener: &mut impl Listener, backing: &Backing) {
    let state = listener.state();
    if let Some(slot) = state.tensor_ranges.containing(backing.ptr) {
        let size = backing.size.min(state[slot].block.size);
        set_backing(listener, slot, size);
    }
}
