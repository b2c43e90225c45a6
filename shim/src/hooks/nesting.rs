//! Tells the program's own calls from those that a GPU library makes while it serves one.

use std::cell::Cell;
use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rustc_hash::FxBuildHasher;

use crate::host::invisibly;
use crate::log;
use crate::stack::{Reentry, reentry};

/// The driver or HIP call that a thread was last seen to enter.
pub(super) struct Current {
    /// An address in its hook's frame, or 0 once it has ended.
    frame: Cell<usize>,
    name: Cell<&'static str>,
    /// The library is at work, and not the shim, which may hold a lock.
    pub is_in_library: Cell<bool>,
}

impl Current {
    pub(super) const fn new() -> Self {
        Self { frame: Cell::new(0), name: Cell::new(""), is_in_library: Cell::new(false) }
    }

    /// Whether a new call is to be recorded. `frame` is the address of the same local each time.
    #[inline]
    pub(super) fn admits(&self, frame: usize, name: &'static str) -> bool {
        self.frame.get() == 0 || invisibly(|| self.admits_another(frame, name))
    }

    #[inline]
    pub(super) fn enter(&self, frame: usize, name: &'static str) {
        self.is_in_library.set(false);
        self.name.set(name);
        self.frame.set(frame);
    }

    #[inline]
    pub(super) fn leave(&self) {
        self.frame.set(0);
    }

    #[cold]
    fn admits_another(&self, frame: usize, name: &'static str) -> bool {
        /// Pairs of calls that have been found nested at this distance, which spares a stack walk.
        static NESTED: [AtomicU64; 64] = [const { AtomicU64::new(0) }; 64];
        let (outer, outer_name) = (self.frame.get(), self.name.get());
        let pair =
            FxBuildHasher.hash_one((outer_name.as_ptr(), name.as_ptr(), outer.wrapping_sub(frame)));
        let known = &NESTED[pair as usize % NESTED.len()];
        if known.load(Relaxed) == pair {
            return false;
        }
        let how = reentry(outer, frame);
        match how {
            Reentry::Nested => known.store(pair, Relaxed),
            // To record it would need locks, in the library and in `malloc`, that may be held.
            Reentry::Handler => log::missed_call(format_args!(
                "a signal handler called the GPU while another call was under way"
            )),
            Reentry::Abandoned => log::missed_call(format_args!(
                "the program jumped out of {outer_name}, so what that did is not known"
            )),
        }
        how == Reentry::Abandoned && self.is_in_library.get()
    }
}
