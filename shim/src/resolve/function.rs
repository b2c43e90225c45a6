//! Functions that the shim calls for itself.

use std::ffi::CStr;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use crate::loader::{self, Memory, Object};

/// A function's address, kept until a library is unloaded. Absence is kept too, so ask only once
/// its library is loaded.
pub(crate) struct Function {
    /// The start of its file's name, and which copy of that.
    library: Option<(&'static str, usize)>,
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

    /// If files whose names start with `library` are loaded, only this `copy` of it is searched.
    /// Frameworks export stubs under the vendors' names, which may abort when the library lacks the
    /// function.
    pub(crate) const fn in_library(
        library: &'static str,
        copy: usize,
        name: &'static CStr,
    ) -> Self {
        Self { library: Some((library, copy)), ..Self::new(name) }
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
        let old = self.address.load(Ordering::Relaxed);
        // Which copy is the second depends on the first.
        let is_later_copy = self.library.is_some_and(|(_, copy)| copy > 0);
        if old == 0 || is_later_copy || !is_export(old, self.name) {
            self.address.store(self.find().unwrap_or(0), Ordering::Relaxed);
        }
        self.unloads.store(unloads, Ordering::Release);
    }

    fn find(&self) -> Option<usize> {
        let memory = Memory::checked();
        let copies = self.library.map(|(file, copy)| (Object::with_file_name(memory, file), copy));
        match copies.filter(|(copies, _)| !copies.is_empty()) {
            Some((copies, copy)) => copies.get(copy)?.function(self.name),
            None => after_shim(memory, self.name),
        }
    }
}

/// The function of the C library that an export of the shim hides, or another tool's hook for it.
pub(crate) struct Next(&'static CStr, AtomicUsize);

impl Next {
    pub(crate) const fn new(name: &'static CStr) -> Self {
        Self(name, AtomicUsize::new(0))
    }

    /// Allocators and sanitizers ask before they are ready, so it uses nothing that they intercept.
    #[inline]
    pub(crate) fn address(&self) -> usize {
        if self.1.load(Ordering::Relaxed) == 0 {
            // SAFETY: the search ends at the C library, and what is loaded before that stays.
            let found = after_shim(unsafe { Memory::direct() }, self.0);
            self.1.store(found.unwrap_or(0), Ordering::Relaxed);
        }
        self.1.load(Ordering::Relaxed)
    }
}

/// The first function of this name that was loaded after the shim.
pub(super) fn after_shim(memory: Memory, name: &CStr) -> Option<usize> {
    Object::shim(memory)?
        .find_onwards(|object| (!object.is_shim()).then(|| object.function(name))?)
}

/// Whether `address` is the function that some object exports as `name`.
pub(super) fn is_export(address: usize, name: &CStr) -> bool {
    Object::at(Memory::checked(), address).and_then(|object| object.function(name)) == Some(address)
}
