//! Inputs to records in time order.
//!
//! `input` makes any input seekable, `index` finds its chunks, `layout` says which of them count,
//! `lane` parses one writer's chunks, and `merge` interleaves the lanes by time.

mod batch;
mod chunks;
mod damage;
mod discover;
mod first_line;
mod folder;
mod follow;
mod index;
mod input;
mod lane;
mod layout;
mod liveness;
mod log_file;
mod merge;
mod process;
#[cfg(test)]
mod tests;
mod window;

pub use damage::Damage;
pub use discover::Run;
pub(crate) use discover::open;
pub(crate) use folder::has_logs_beside;
pub use follow::Follower;
pub(crate) use liveness::{has_ended, start_ticks};
pub use process::ProcessLog;
