//! The records of a memtrace log, and the code that its writer and reader share.
//!
//! `docs/log-format.md` describes the file. This crate is internal to memtrace: the file is the
//! stable interface, not these types.

pub mod collections;
pub mod fold;
pub mod handles;
pub mod launcher;
pub mod memory;
pub mod naming;
mod records;
pub mod run;
pub mod tail;

pub use records::*;

/// The `format` field of a log's first line.
pub const FORMAT: &str = "memtrace";

/// Raised only when an older reader would misread a log. New fields and records do not need it.
pub const VERSION: u32 = 1;

/// What the CUDA driver, the CUDA runtime and HIP all return for a bad argument.
pub const INVALID_VALUE: u32 = 1;

/// What the CUDA driver, the CUDA runtime and HIP all return when memory has run out.
pub const OUT_OF_MEMORY: u32 = 2;

/// A reader forgets scopes beyond this many open on one thread. A program may never close them.
pub const MOST_OPEN_SCOPES: usize = 256;

/// A reader forgets ops beyond this many that await their `gpu_time`. A timer may never fire.
pub const MOST_AWAITED_TIMES: usize = 1 << 16;
