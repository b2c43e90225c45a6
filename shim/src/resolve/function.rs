//! Functions that the shim calls for itself.

use std::ffi::CStr;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use super::objects;
use crate::loader;

/// A symbol of any loaded object but the shim. One that follows the shim is preferred, since an
/// earlier one may be another tool's wrapper around ours.
fn find(name: &CStr) -> Option<usize> {
    let mut earlier = None;
    let later = objects::find_map(|object| {
        let address = object.definition(name).filter(|_| !object.is_shim())?.address;
        earlier = earlier.or(Some(address));
        object.follows_shim.then_some(address)
    });
    later.or(earlier)
}

/// What `find` gave, kept until a library is unloaded. Absence is kept too, so ask only once the
/// library is known to be loaded.
pub(crate) struct Function {
    name: &'static CStr,
    address: AtomicUsize,
    unloads: AtomicU64,
}

impl Function {
    pub(crate) const fn new(name: &'static CStr) -> Self {
        Self { name, address: AtomicUsize::new(0), unloads: AtomicU64::new(u64::MAX) }
    }

    #[inline]
    pub(crate) fn address(&self) -> Option<usize> {
        let unloads = loader::unloads();
        if self.unloads.load(Ordering::Acquire) != unloads {
            self.refresh(unloads);
        }
        Some(self.address.load(Ordering::Relaxed)).filter(|&address| address != 0)
    }

    #[cold]
    fn refresh(&self, unloads: u64) {
        self.address.store(find(self.name).unwrap_or(0), Ordering::Relaxed);
        self.unloads.store(unloads, Ordering::Release);
    }
}
