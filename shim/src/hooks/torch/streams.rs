//! The stream that a block is allocated on. The allocator's report leaves it out.

use std::mem::transmute;

use memtrace_format::Stream;

use super::interpose::find;
use super::survey::note_missing;
use crate::lane;
use crate::sync::RaceCell;

/// `getCurrentCUDAStream` and `CUDAStream::stream`, then their ROCm twins.
const NAMES: [(&str, &str); 2] = [
    ("_ZN3c104cuda20getCurrentCUDAStreamEa", "_ZNK3c104cuda10CUDAStream6streamEv"),
    ("_ZN3c103hip19getCurrentHIPStreamEa", "_ZNK3c103hip9HIPStream6streamEv"),
];

/// `c10::cuda::CUDAStream`: a device and an id, which are returned in registers.
#[repr(C)]
struct TorchStream([u64; 2]);

type Current = extern "C-unwind" fn(i8) -> TorchStream;
type Handle = extern "C-unwind" fn(&TorchStream) -> u64;

fn functions() -> Option<(Current, Handle)> {
    static FOUND: RaceCell<Option<(Current, Handle)>> = RaceCell::new();
    *FOUND.get_or_init(|| {
        let found = NAMES.iter().find_map(|(current, handle)| find(current).zip(find(handle)));
        if found.is_none() {
            let result = "all count as on the default stream";
            lane::with(|lane| note_missing(lane, "the streams of tensors", result));
        }
        // SAFETY: these are the signatures in `c10/cuda/CUDAStream.h`.
        found.map(|(current, handle)| unsafe {
            (transmute::<usize, Current>(current), transmute::<usize, Handle>(handle))
        })
    })
}

/// The allocator has just made the same two calls, so they only read a thread-local.
#[inline]
pub(super) fn current(gpu: u8) -> Stream {
    /// `cudaStreamLegacy`, the explicit name of the null stream.
    const EXPLICIT_LEGACY: u64 = 1;
    match functions().map(|(current, handle)| handle(&current(gpu.cast_signed()))) {
        None | Some(EXPLICIT_LEGACY) => Stream::LEGACY,
        Some(handle) => Stream(handle),
    }
}
