//! `tsl::BFCAllocator`, which JAX and TensorFlow use for a device's memory and for the host's alike.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use memtrace_format::Address;

use super::{Pool, Request};
use crate::hooks::abi::*;
use crate::hooks::queries::Api;
use crate::host::guarded;

/// An allocator's address, or a block's.
pub(in crate::hooks) type Pointer = u64;

/// An `AllocationAttributes`, which starts with `retry_on_failure`.
pub(in crate::hooks) type Attributes<'a> = &'a u8;

const HOST: u64 = 0xff;

/// Each allocator's address, then in the lowest byte its device or `HOST`.
static HOMES: [AtomicU64; 64] = [const { AtomicU64::new(0) }; 64];

/// The memory under an allocator's first block tells whose it is. `None` for the host's.
fn device(allocator: Pointer, block: Option<Pointer>) -> Option<u32> {
    let mut all = HOMES.iter().map(|home| home.load(Relaxed)).take_while(|&home| home != 0);
    let known = all.find(|home| home >> 8 == allocator).map(|home| home & 0xff);
    let home = known.or_else(|| {
        let home = ask_the_driver(Address(block?)).map_or(HOST, u64::from);
        let claim =
            |slot: &AtomicU64| slot.compare_exchange(0, allocator << 8 | home, Relaxed, Relaxed);
        HOMES.iter().find(|slot| claim(slot).is_ok());
        Some(home)
    });
    home.filter(|&home| home != HOST).map(|dev| dev as u32)
}

/// Unlike the query for one attribute, this is no error for an unknown address.
fn ask_the_driver(ptr: Address) -> Option<u32> {
    let attribute = |mut which| {
        let mut value = 0_u32;
        let mut place = Address((&raw mut value).expose_provenance() as u64);
        Api::Cuda.pointer_attributes(1, &mut which, &mut place, ptr).ok().map(|()| value)
    };
    attribute(CU_POINTER_ATTRIBUTE_MEMORY_TYPE).filter(|&kind| kind == CU_MEMORYTYPE_DEVICE)?;
    attribute(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
}

pub(in crate::hooks) fn allocated(
    pool: Pool,
    allocator: Pointer,
    ptr: Pointer,
    bytes: u64,
    size: impl FnOnce() -> u64,
) {
    let mut block = None;
    guarded(|| block = device(allocator, Some(ptr)).map(|dev| (dev, size())));
    if let Some((dev, size)) = block {
        pool.allocated(Request { dev, bytes, ..Request::default() }, Address(ptr), size);
    }
}

pub(in crate::hooks) fn freed(pool: Pool, allocator: Pointer, ptr: Pointer) {
    device(allocator, None)
        .filter(|_| ptr != 0)
        .into_iter()
        .for_each(|dev| pool.freed(dev, Address(ptr)));
}

/// A request that is not to be retried is for scratch memory that its caller can do without.
pub(in crate::hooks) fn refused(
    pool: Pool,
    allocator: Pointer,
    bytes: u64,
    attributes: Option<Attributes>,
) {
    let is_needed = bytes > 0 && attributes.is_none_or(|&retries| retries != 0);
    let is_new = HOMES.iter().all(|home| home.load(Relaxed) >> 8 != allocator);
    // One that has yet to give a block is taken for the first device's.
    if let Some(dev) = device(allocator, None).or(is_new.then_some(0)).filter(|_| is_needed) {
        pool.refused(Request { dev, bytes, ..Request::default() });
    }
}
