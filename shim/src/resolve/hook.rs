//! One hooked name: its wrappers, the functions that they are bound to, and who calls which.

use std::ffi::CStr;
use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use super::function::{after_shim, is_export};
use super::scope::Caller;
use crate::loader::{self, Memory, Object};

/// How many functions of one name can be traced at once: two runtimes, say, and another tool's.
const WAYS: usize = 3;
const CALLERS: usize = 16;

/// Made by `interpose!`, which puts them all in one section.
pub(crate) struct Hook {
    name: &'static CStr,
    wrappers: [*const (); WAYS],
    state: &'static State,
}

/// Kept apart and all zeros, so that loading the shim touches none of it.
pub(crate) struct State {
    reals: [AtomicUsize; WAYS],
    callers: [AtomicU64; CALLERS],
    /// The count of unloads at which `callers` was last emptied.
    unloads: AtomicU64,
}

// SAFETY: the only pointers are those of functions.
unsafe impl Sync for Hook {}

impl State {
    pub(crate) const fn new() -> Self {
        Self {
            reals: [const { AtomicUsize::new(0) }; WAYS],
            callers: [const { AtomicU64::new(0) }; CALLERS],
            unloads: AtomicU64::new(0),
        }
    }

    #[inline(always)]
    pub(crate) fn real(&self, way: usize) -> usize {
        self.reals[way].load(Acquire)
    }
}

impl Hook {
    pub(crate) const fn new(
        name: &'static str,
        wrappers: [*const (); WAYS],
        state: &'static State,
    ) -> Self {
        Self { name: super::c_name(name), wrappers, state }
    }

    fn all() -> &'static [Self] {
        unsafe extern "C" {
            static __start_memtrace_hooks: u8;
            static __stop_memtrace_hooks: u8;
        }
        let (start, stop) = (&raw const __start_memtrace_hooks, &raw const __stop_memtrace_hooks);
        let count = (stop.addr() - start.addr()) / size_of::<Self>();
        // SAFETY: the linker puts these symbols around the section, which holds only hooks.
        unsafe { std::slice::from_raw_parts(std::hint::black_box(start).cast(), count) }
    }

    pub(super) fn named(name: &CStr) -> Option<&'static Self> {
        // Most lookups are for other things, and should not fault in the section's pages.
        let may_be_ours =
            matches!(name.to_bytes(), [b'c' | b'h' | b'r' | b'_' | b'G' | b'P' | b'T', ..]);
        may_be_ours.then(|| Self::all().iter().find(|hook| hook.name == name))?
    }

    pub(super) fn name(&self) -> &'static CStr {
        self.name
    }

    /// Where a call to the export goes.
    pub(crate) extern "C" fn route(&self, caller: usize) -> usize {
        if self.state.unloads.load(Acquire) == loader::unloads() {
            let known = self.state.callers.iter().map(|entry| Route(entry.load(Acquire)));
            if let Some(way) = known.take_while(Route::is_set).find_map(|entry| entry.way(caller)) {
                return self.wrappers[way] as usize;
            }
        }
        crate::host::invisibly(|| self.route_new_caller(caller))
    }

    #[cold]
    fn route_new_caller(&self, caller: usize) -> usize {
        let unloads = loader::unloads();
        if self.state.unloads.load(Acquire) != unloads {
            self.state.callers.iter().for_each(|entry| entry.store(0, Relaxed));
            self.state.unloads.store(unloads, Release);
        }
        // SAFETY: `route!` gives the return address.
        let object = unsafe { Caller::at(caller) };
        // After a tail call, the return address is in an object that may not know the function.
        let in_scope = object.as_ref().and_then(|object| object.function(self.name));
        let Some(real) = in_scope.or_else(|| after_shim(Memory::checked(), self.name)) else {
            return absent as *const () as usize;
        };
        let Some(way) = self.bind(real) else { return real };
        let code = object.and_then(|object| object.object().segment(caller));
        if let Some(Route(entry)) = Route::new(code.unwrap_or(caller..caller + 1), way) {
            let claim = |slot: &AtomicU64| slot.compare_exchange(0, entry, AcqRel, Relaxed).is_ok();
            if !self.state.callers.iter().any(claim) {
                self.state.callers[(caller >> 4) % CALLERS].store(entry, Release);
            }
        }
        self.wrappers[way] as usize
    }

    /// A wrapper that calls `real`, or `real` itself when every wrapper is taken.
    pub(super) fn wrap(&self, real: usize) -> usize {
        self.bind(real).map_or(real, |way| self.wrappers[way] as usize)
    }

    fn bind(&self, real: usize) -> Option<usize> {
        let take = |slot: &AtomicUsize, old| match slot.compare_exchange(old, real, AcqRel, Acquire)
        {
            Ok(_) => true,
            Err(current) => current == real,
        };
        self.state.reals.iter().position(|slot| take(slot, 0)).or_else(|| {
            self.state.reals.iter().position(|slot| {
                let old = slot.load(Acquire);
                !is_export(old, self.name) && take(slot, old)
            })
        })
    }
}

/// Stands in when the program is linked to a function that no loaded library has. The driver, the
/// runtime and HIP all read this status as "symbol not found".
extern "C" fn absent() -> u32 {
    500
}

/// Wraps what a vendor's lookup gave for `base_name`. One base name stands for several exports with
/// different signatures, so the address decides. `None` if it is not an export that is hooked.
pub(crate) fn wrap_by_address(base_name: &CStr, address: usize) -> Option<usize> {
    let object = Object::at(Memory::checked(), address).filter(|object| !object.is_shim())?;
    let symbols = object.symbols()?;
    let is_answer = |hook: &&Hook| {
        hook.name.to_bytes().starts_with(base_name.to_bytes())
            && symbols.definition(hook.name, None).is_some_and(|found| found.address == address)
    };
    Some(Hook::all().iter().find(is_answer)?.wrap(address))
}

/// A range of calling code and its wrapper, in one word so that no lock is needed: the first page
/// in 36 bits, the number of pages in 26, and the way in 2.
struct Route(u64);

impl Route {
    fn new(code: Range<usize>, way: usize) -> Option<Self> {
        let first = code.start as u64 >> 12;
        let pages = (code.end as u64).div_ceil(1 << 12) - first;
        (first < 1 << 36 && pages < 1 << 26).then_some(Self(first << 28 | pages << 2 | way as u64))
    }

    fn is_set(&self) -> bool {
        self.0 != 0
    }

    fn way(&self, caller: usize) -> Option<usize> {
        let page = (caller as u64 >> 12).wrapping_sub(self.0 >> 28);
        (page < (self.0 >> 2) % (1 << 26)).then_some((self.0 & 3) as usize)
    }
}
