//! Copies and memsets.

use memtrace_format::{Address, Direction, Memcpy, Memset};

use super::addresses::{self, ON_DEVICE};
use super::transfers::{Describes, Transfer, between};
use super::{graphs, hip_copies};
use crate::hooks::abi::*;
use crate::hooks::call::{Call, logs_work};
use crate::hooks::device::DeviceContext;
use crate::hooks::queries::{Api, get};
use crate::host::read_memory;
use crate::lane::Lane;

/// A copy to the device of up to this size may be a table of pointers.
const LARGEST_TABLE: usize = 4096;

impl Call {
    #[inline(never)]
    pub(in crate::hooks) fn copy(&mut self, copy: impl Describes) {
        let timer = self.stop_timer();
        self.log_copies(timer, std::iter::once(copy));
    }

    /// A batch is not timed: one time for all of it would give each copy a wrong bandwidth.
    pub(in crate::hooks) fn copy_batch(
        &mut self,
        stream: RawStream,
        copies: impl Iterator<Item = impl Describes>,
    ) {
        self.stream = self.normalise(stream);
        self.log_copies(0, copies);
    }

    #[inline]
    fn log_copies(&mut self, timer: u32, copies: impl Iterator<Item = impl Describes>) {
        let api = self.api;
        match logs_work() {
            true => self.log_transfers(timer, &mut copies.map(|copy| copy.transfer(api))),
            false if self.is_runtime() => {}
            false => {
                self.claim();
                self.count_op(self.stream);
            }
        }
    }

    fn log_transfers(&mut self, timer: u32, transfers: &mut dyn Iterator<Item = Transfer>) {
        let mut transfers = transfers.peekable();
        // The runtime answers these without the driver.
        let is_trivial = |copy: &Transfer| copy.size == 0 || copy.dir == Direction::OnHost;
        if self.is_runtime() && transfers.peek().is_some_and(is_trivial) {
            return;
        }
        self.claim();
        self.record(|call, lane, DeviceContext { dev, .. }| {
            let (stream, stack) = (call.stream, lane.stack());
            let mut captured = call.captures(stream);
            // Which node holds which copy of a batch cannot be told.
            if captured && call.api == Api::Hip && transfers.size_hint().1 == Some(1) {
                captured = transfers.peek().is_some_and(|it| hip_copies::keep_captured(stream, it));
            }
            let mut dur = call.dur;
            for mut transfer in transfers {
                if transfer.dir == Direction::ByAddress {
                    transfer.dir = direction_by_address(call.api, &transfer);
                }
                let ptrs = pointers_in(&transfer, lane);
                let Transfer { dir, dst, src, size, shape } = transfer;
                if captured {
                    graphs::note_used(call.captured_graph(stream), ptrs.iter().copied());
                }
                lane.write(&Memcpy {
                    t: call.start,
                    dur: std::mem::take(&mut dur),
                    stack,
                    dev,
                    stream,
                    dir,
                    dst,
                    src,
                    size,
                    shape,
                    ptrs,
                    blocking: call.blocking,
                    captured,
                    timer,
                });
            }
        });
    }

    pub(in crate::hooks) fn set(&mut self, stream: RawStream, dst: Address, size: u64) {
        self.set_rows(stream, dst, size, size, 1);
    }

    pub(in crate::hooks) fn set_rows(
        &mut self,
        stream: RawStream,
        ptr: Address,
        pitch: u64,
        width: u64,
        height: u64,
    ) {
        let dst = hipPitchedPtr { ptr, pitch, ysize: height, ..Default::default() };
        self.set_box(stream, dst, hipExtent { width, height, depth: 1 });
    }

    pub(in crate::hooks) fn set_box(
        &mut self,
        on: RawStream,
        dst: hipPitchedPtr,
        extent: hipExtent,
    ) {
        if !logs_work() {
            return self.count_op(self.normalise(on));
        }
        let hipExtent { width, height, depth } = extent;
        let size = width.saturating_mul(height).saturating_mul(depth);
        let shape = match height.max(depth) {
            0 | 1 => Vec::new(),
            _ => vec![width, height, dst.pitch, dst.pitch.saturating_mul(dst.ysize.max(height))],
        };
        self.record(|call, lane, DeviceContext { dev, .. }| {
            let (t, dur, stream, stack) = (call.start, call.dur, call.normalise(on), lane.stack());
            let (dst, captured) = (dst.ptr, call.captures(stream));
            if captured {
                graphs::note_used(call.captured_graph(stream), [dst]);
            }
            lane.write(&Memset { t, dur, stack, dev, stream, dst, size, shape, captured });
        });
    }
}

/// The host can get an address that the device has given up. The log would show only a freed block
/// there, so such a copy gets its direction stated. Any other is left to the analyzer.
fn direction_by_address(api: Api, copy: &Transfer) -> Direction {
    let sides = [copy.dst, copy.src];
    let were_devices = sides.map(|ptr| ON_DEVICE.may_hold(ptr));
    let are_devices = [0, 1].map(|side| were_devices[side] && !is_hosts(api, sides[side]));
    match are_devices {
        [dst, src] if are_devices != were_devices => between(dst, src),
        _ => Direction::ByAddress,
    }
}

/// An address that neither the device nor the host has is a use after free, and stays the device's.
fn is_hosts(api: Api, ptr: Address) -> bool {
    // Asking first saves a system call, and one that would pull a managed page to the host.
    let is_drivers = match api {
        // Unlike the query for one attribute, this is no error for an unknown address.
        Api::Cuda => {
            let (mut which, mut kind) = (CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 0_u32);
            let mut place = Address((&raw mut kind).expose_provenance() as u64);
            api.pointer_attributes(1, &mut which, &mut place, ptr).is_ok()
                && kind == CU_MEMORYTYPE_DEVICE
        }
        Api::Hip => get(|dev| api.pointer_attribute(dev, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, ptr))
            .is_some(),
    };
    // Where the probe itself is forbidden, it is evidence enough that the copy succeeded.
    let is_unmapped = |error: std::io::Error| error.raw_os_error() == Some(libc::EFAULT);
    !is_drivers && !read_memory(ptr.0 as usize, &mut [0]).is_err_and(is_unmapped)
}

#[inline]
fn pointers_in(copy: &Transfer, lane: &mut Lane) -> Vec<Address> {
    let from_host = match copy.dir {
        Direction::ToDevice => true,
        Direction::ByAddress => !ON_DEVICE.may_hold(copy.src),
        _ => false,
    };
    let is_small = (8..=LARGEST_TABLE as u64).contains(&copy.size) && copy.shape.is_empty();
    if from_host && is_small { read_table(copy, lane) } else { Vec::new() }
}

/// The kernel does the reading, because a source that is said to be on the host may not be.
#[inline(never)]
fn read_table(copy: &Transfer, lane: &mut Lane) -> Vec<Address> {
    let mut buffer = [0; LARGEST_TABLE];
    let bytes = &mut buffer[..copy.size as usize];
    if let Err(error) = read_memory(copy.src.0 as usize, bytes) {
        if error.raw_os_error() != Some(libc::EFAULT) {
            let why = format!("small copies could not be read (process_vm_readv: {error})");
            lane.note("pointer tables", &why);
        }
        return Vec::new();
    }
    let words = bytes.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word));
    words.filter_map(addresses::pointer).collect()
}
