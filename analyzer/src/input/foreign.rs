//! Other tools' files that are read as if they were logs. `frameworks` has the table of them.

use anyhow::Result;
use memtrace_format::{Header, Record};

pub(crate) struct Format {
    /// Whether a file that starts with these bytes is of this format.
    pub recognises: fn(&[u8]) -> bool,
    pub read: fn(&[u8]) -> Result<Converted>,
}

pub(crate) type Converted = (Header, Vec<Record>);

/// A `fact` just before a `tensor_oom`: the device's free bytes then.
pub(crate) const DEVICE_FREE: &str = "device_free";
/// A `fact` just before a `tensor_oom`: the device had room, so the pool has a limit of its own.
pub(crate) const AT_OWN_LIMIT: &str = "at_own_limit";
/// The `what` of a `note`: each `t` is only a place in the order.
pub(crate) const TIME: &str = "time";
