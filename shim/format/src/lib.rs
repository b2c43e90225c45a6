//! The records of a memtrace log, and the code that its writer and reader share.
//!
//! `docs/log-format.md` describes the file. This crate is internal to memtrace: the file is the
//! stable interface, not these types.

mod block_map;
mod cursor;
mod digits;
mod field;
pub mod fold;
pub mod launcher;
pub mod ledger;
mod line;
pub mod misuse;
pub mod naming;
pub mod pool;
mod records;
pub mod run;
pub mod tail;
mod values;

pub use field::{Field, Sink};
pub use line::{Line, Malformed};
pub use records::*;
pub use values::*;

/// The `format` field of a log's first line.
pub const FORMAT: &str = "memtrace";

/// Raised only when an older reader would misread a log. New fields and records do not need it.
pub const VERSION: u32 = 1;

/// What the CUDA driver, the CUDA runtime and HIP all return for a bad argument.
pub const INVALID_VALUE: u32 = 1;

/// What the CUDA driver, the CUDA runtime and HIP all return when memory has run out.
pub const OUT_OF_MEMORY: u32 = 2;
