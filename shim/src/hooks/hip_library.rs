//! Which copy of HIP a thread is calling. A process may hold two, such as a wheel's and the
//! system's, and each would crash on the other's handles.

use std::cell::Cell;

use crate::host::invisibly;
use crate::loader::{self, Memory, Object};

pub(super) const FILE_NAME: &str = "libamdhip64";

#[derive(Clone, Copy)]
struct Called {
    /// The addresses of its code.
    start: usize,
    end: usize,
    unloads: u64,
    copy: usize,
}

thread_local! {
    static CALLED: Cell<Called> = const { Cell::new(Called { start: 0, end: 0, unloads: 0, copy: 0 }) };
}

/// How many copies were loaded before the one that this thread last called.
#[inline]
pub(super) fn current_copy() -> usize {
    CALLED.get().copy
}

#[inline]
pub(super) fn note_call(function: usize) {
    let (Called { start, end, unloads, .. }, now) = (CALLED.get(), loader::unloads());
    if !(start..end).contains(&function) || unloads != now {
        CALLED.set(invisibly(|| find(function, now)));
    }
}

#[cold]
fn find(function: usize, unloads: u64) -> Called {
    let memory = Memory::checked();
    let object = Object::at(memory, function);
    let code = object.and_then(|object| object.segment(function)).unwrap_or_default();
    // Another tool's hook is in no copy, and is taken to lead to the first.
    let copies = Object::with_file_name(memory, FILE_NAME);
    let copy = copies.iter().position(|it| Some(it.handle()) == object.map(|it| it.handle()));
    Called { start: code.start, end: code.end, unloads, copy: copy.unwrap_or(0) }
}
