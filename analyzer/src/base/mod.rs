//! What every layer uses, and that knows nothing of GPUs.

pub(crate) mod bookmark;
pub(crate) mod destination;
mod process_id;
pub(crate) mod shell;
pub(crate) mod statistics;
pub(crate) mod text;
pub(crate) mod units;

pub use process_id::ProcessId;
