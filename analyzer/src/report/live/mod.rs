//! Follows a running job: `watcher` reads what is new, and `frame` is what it knows then.

mod frame;
mod growth;
mod process;
#[cfg(test)]
pub(crate) mod tests;
mod watcher;

pub(crate) use frame::{DeviceRow, Frame, NO_MEMORY_YET, SiteRow};
pub(crate) use watcher::Watcher;
