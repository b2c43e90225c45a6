//! Functions that the shim calls for itself.

use std::ffi::CStr;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use super::objects::{self, Object};
use crate::loader;

/// A function's address, kept until a library is unloaded. Absence is kept too, so ask only once
/// its library is loaded.
pub(crate) struct Function {
    library: Option<&'static str>,
    name: &'static CStr,
    address: AtomicUsize,
    unloads: AtomicU64,
}

impl Function {
    /// The first definition after the shim's.
    pub(crate) const fn new(name: &'static CStr) -> Self {
        Self {
            library: None,
            name,
            address: AtomicUsize::new(0),
            unloads: AtomicU64::new(u64::MAX),
        }
    }

    /// If a file whose name starts with `library` is loaded, only that is searched. Frameworks
    /// export stubs under the vendors' names, which may abort when the library lacks the function.
    pub(crate) const fn in_library(library: &'static str, name: &'static CStr) -> Self {
        Self { library: Some(library), ..Self::new(name) }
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
        let define = |object: &Object| object.definition(self.name).map(|found| found.address);
        let in_library = self.library.and_then(|library| {
            let is_library = |object: &Object| object.file_name().starts_with(library.as_bytes());
            objects::find_map(|object| is_library(object).then(|| define(object)))
        });
        let address = in_library.unwrap_or_else(|| {
            objects::find_map(|object| define(object).filter(|_| object.follows_shim))
        });
        self.address.store(address.unwrap_or(0), Ordering::Relaxed);
        self.unloads.store(unloads, Ordering::Release);
    }
}
