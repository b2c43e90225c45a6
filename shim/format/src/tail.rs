//! A log's *tail*: the hidden file that holds each lane's latest lines, until the log has them.
//!
//! The shim stores into a mapping of it, so a kill loses nothing. The log itself is not mapped,
//! because users truncate logs, and a store past a file's end is `SIGBUS`.
//!
//! It is a row of slots. Each is two little-endian 64-bit numbers, the offset in the log at which
//! its lines belong and their length, and then the lines. The log may have some of them already.

pub const SLOT: usize = 64 << 10;
/// The bytes of a slot before its lines.
pub const SLOT_HEADER: usize = 16;

const PREFIX: &str = ".memtrace-";
const SUFFIX: &str = ".tail";

/// Unlike the log's own name, it stays the same when a run is moved aside.
pub fn new_name() -> String {
    format!("{PREFIX}{}{SUFFIX}", crate::run::new_id())
}

/// Whether `new_name` could have given this. A name from a log must not lead to any other file.
pub fn is_name(name: &str) -> bool {
    let id = name.strip_prefix(PREFIX).and_then(|rest| rest.strip_suffix(SUFFIX));
    id.is_some_and(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit()))
}
