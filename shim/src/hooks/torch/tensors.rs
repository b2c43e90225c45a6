//! The caching allocator's reports to PyTorch's own profiler, which it makes under its lock.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};

use memtrace_format::{
    Address, LayerId, PoolId, ShapeId, StackId, Stream, Tensor, TensorFree, TensorOom,
};

use super::interpose::interpose;
use super::{grad_mode, scopes, settings, shapes, streams, survey};
use crate::host::guarded;
use crate::lane::{self, Lane};
use crate::stack::python;
use crate::{census, config, log};

interpose! {
    USAGE = ["_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"];
    fn real(ptr: u64, change: i64, allocated: u64, reserved: u64, device: Device) -> () {
        match device.gpu() {
            Some(gpu) if change > 0 => log_allocation(gpu, Address(ptr), change as u64, reserved),
            Some(gpu) if change < 0 => log_free(gpu, Address(ptr)),
            _ => {}
        }
        if device.gpu().is_some() && change != 0 && log::is_open() && config::get().holders {
            guarded(|| census::saw_change(change, survey::version));
        }
        real()
    }

    FAILURE = ["_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE"];
    fn real(size: i64, allocated: u64, reserved: u64, device: Device) -> () {
        REQUESTED.take();
        if let Some(gpu) = device.gpu() {
            log_failure(gpu, size.unsigned_abs(), allocated, reserved);
            if config::get().holders {
                guarded(|| census::saw_failure(survey::version));
            }
        }
        real()
    }

    REQUEST = [
        "_ZN3c1016CachingAllocator26AcceleratorAllocatorConfig24roundup_power2_divisionsEm",
        "_ZN3c104cuda20CUDACachingAllocator19CUDAAllocatorConfig24roundup_power2_divisionsEm",
        "_ZN3c103hip19HIPCachingAllocator18HIPAllocatorConfig24roundup_power2_divisionsEm",
    ];
    fn real(size: u64) -> u64 {
        REQUESTED.set(size);
        real()
    }
}

/// `c10::Device`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Device {
    kind: i8,
    index: i8,
}

impl Device {
    /// Its index, if it is a GPU: the same reports are made of CPU tensors.
    fn gpu(self) -> Option<u8> {
        const CUDA: i8 = 1;
        const HIP: i8 = 6;
        u8::try_from(self.index).ok().filter(|_| matches!(self.kind, CUDA | HIP))
    }
}

thread_local! {
    /// The size that the allocator is rounding for its next report. It skips those under 512 bytes.
    static REQUESTED: Cell<u64> = const { Cell::new(0) };
}

/// The last figure logged for each device.
static RESERVED: [AtomicU64; 128] = [const { AtomicU64::new(0) }; 128];

fn log_allocation(gpu: u8, ptr: Address, size: u64, reserved: u64) {
    let requested = Some(REQUESTED.take()).filter(|&requested| requested <= size).unwrap_or(0);
    let (stream, shape) = (stream_of(gpu), shapes::take(size, requested));
    let last = &RESERVED[usize::from(gpu)];
    let reserved = Some(reserved).filter(|&now| now != last.load(Ordering::Relaxed));
    let grad = grad_mode::is_on();
    catch_up();
    let t = lane::now();
    lane::with(|lane| {
        let (stack, shape, layer) = describe(shape.as_ref(), lane);
        let (dev, pool) = (gpu.into(), PoolId::DEFAULT);
        lane.write(&Tensor {
            t,
            stack,
            dev,
            stream,
            ptr,
            size,
            requested,
            reserved,
            pool,
            shape,
            layer,
            grad,
        });
        if let Some(reserved) = reserved {
            last.store(reserved, Ordering::Relaxed);
        }
    });
}

fn log_free(gpu: u8, ptr: Address) {
    let t = lane::now();
    // A forked child that drops its parent's tensors has not used the GPU.
    lane::with_if_open(|lane| {
        let stack = lane.stack();
        lane.write(&TensorFree { t, stack, dev: gpu.into(), ptr, gc: python::is_collecting() });
    });
}

fn log_failure(gpu: u8, size: u64, allocated: u64, reserved: u64) {
    let (stream, shape) = (stream_of(gpu), shapes::take(size, 0));
    catch_up();
    let t = lane::now();
    lane::with(|lane| {
        let (stack, shape, layer) = describe(shape.as_ref(), lane);
        let (dev, pool) = (gpu.into(), PoolId::DEFAULT);
        lane.write(&TensorOom {
            t,
            stack,
            dev,
            stream,
            size,
            allocated,
            reserved,
            pool,
            shape,
            layer,
        });
        lane.flush();
    });
}

#[inline]
fn describe(shape: Option<&shapes::Shape>, lane: &mut Lane) -> (StackId, ShapeId, LayerId) {
    if !config::get().shapes {
        return (lane.stack(), ShapeId::NONE, LayerId::NONE);
    }
    let (stack, layer) = lane.stack_and_layer();
    (stack, shape.map_or(ShapeId::NONE, |shape| shapes::id_of(shape, lane)), layer)
}

#[inline]
fn stream_of(gpu: u8) -> Stream {
    streams::current(gpu).unwrap_or_else(|| {
        let result = "all count as on the default stream";
        lane::with(|lane| survey::note_missing(lane, "the streams of tensors", result));
        Stream::LEGACY
    })
}

/// Logs what happened before the process had a log.
#[inline]
fn catch_up() {
    survey::log_once(super::FEATURES);
    settings::log_changes();
    scopes::log_earlier();
}
