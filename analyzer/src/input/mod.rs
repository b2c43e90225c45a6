//! Files to records: memtrace's own logs, other tools' files, and Nsight Compute's exports.

mod coverage;
pub(crate) mod foreign;
pub(crate) mod log;
pub(crate) mod ncu;

pub(crate) use coverage::Coverage;
