//! The stream that a block is allocated on. The allocator's report leaves it out.

use std::mem::transmute;

use memtrace_format::Stream;

use crate::resolve::Function;

/// `getCurrentCUDAStream` and `CUDAStream::stream`, then their ROCm twins.
static FUNCTIONS: [[Function; 2]; 2] = [
    [
        Function::new(c"_ZN3c104cuda20getCurrentCUDAStreamEa"),
        Function::new(c"_ZNK3c104cuda10CUDAStream6streamEv"),
    ],
    [
        Function::new(c"_ZN3c103hip19getCurrentHIPStreamEa"),
        Function::new(c"_ZNK3c103hip9HIPStream6streamEv"),
    ],
];

/// `c10::cuda::CUDAStream`: a device and an id, which are returned in registers.
#[repr(C)]
struct TorchStream([u64; 2]);

/// The allocator has just made the same two calls, so they only read a thread-local.
#[inline]
pub(super) fn current(gpu: u8) -> Option<Stream> {
    /// `cudaStreamLegacy`, the explicit name of the null stream.
    const EXPLICIT_LEGACY: u64 = 1;
    let (current, handle) = FUNCTIONS.iter().find_map(|[a, b]| a.address().zip(b.address()))?;
    // SAFETY: these are the signatures in `c10/cuda/CUDAStream.h`.
    let handle = unsafe {
        let current = transmute::<usize, extern "C-unwind" fn(i8) -> TorchStream>(current);
        let handle = transmute::<usize, extern "C-unwind" fn(&TorchStream) -> u64>(handle);
        handle(&current(gpu.cast_signed()))
    };
    Some(if handle == EXPLICIT_LEGACY { Stream::LEGACY } else { Stream(handle) })
}
