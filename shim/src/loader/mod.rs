//! What the dynamic loader has loaded, read from its own tables and never by calling it.
//!
//! Each of the loader's functions takes a lock, and the thread that holds that lock may be waiting
//! for ours: a Python callback of `dl_iterate_phdr` waits for the GIL, and a constructor may wait
//! for a worker. `dlsym` would also clear the program's `dlerror`.

mod forks;
mod layout;
mod list;
mod local_symbols;
mod maps;
mod memory;
pub(crate) mod notes;
mod object;
mod relocations;
mod symbols;

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

pub(crate) use forks::{after_fork_in_child, after_fork_in_parent, before_fork};
pub(crate) use forks::{in_system_unwinder, is_in_system_unwinder};
pub(crate) use layout::is_understood;
pub(crate) use maps::mapped_file;
pub(crate) use memory::Memory;
pub(crate) use object::Object;
pub(crate) use relocations::{Reference, ReferenceKind};
pub(crate) use symbols::{Definition, Symbols};

static UNLOADS: AtomicU64 = AtomicU64::new(0);

/// Changes whenever a library may have been unloaded, so that cached code addresses are stale.
#[inline]
pub(crate) fn unloads() -> u64 {
    UNLOADS.load(SeqCst)
}

pub(crate) fn note_unload() {
    UNLOADS.fetch_add(1, SeqCst);
}
