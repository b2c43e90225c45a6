//! Where glibc's `struct link_map` keeps the private fields that the shim reads.
//!
//! Their offsets change with the version, so they are found by their values in the program's own
//! map. The order of the fields is as in glibc's `include/link.h`.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::memory::Memory;

const WORD: usize = size_of::<usize>();
/// Further than any version has these fields, and within the loader's own data.
const LONGEST_SEARCH: usize = 2048;

#[derive(Clone, Copy)]
pub(super) struct Layout {
    /// `l_phdr`.
    pub headers: usize,
    /// `l_phnum`.
    pub header_count: usize,
    /// `l_scope`: a list, ending in null, of the lists in which the object's references are sought.
    pub scope: usize,
    /// `l_local_scope[0]`: the list of the object and its dependencies, once it has been opened.
    pub dependencies: usize,
}

/// The program's `link_map`, which heads the list of objects.
pub(super) fn first_map() -> usize {
    #[repr(C)]
    struct Debug {
        version: i32,
        first: usize,
    }
    unsafe extern "C" {
        safe static _r_debug: Debug;
    }
    _r_debug.first
}

/// Whether this C library keeps its tables as glibc always has.
pub(crate) fn is_understood() -> bool {
    Layout::get().is_some()
}

impl Layout {
    /// Never allocates: an allocator may be the first to ask.
    #[inline]
    pub(super) fn get() -> Option<Self> {
        static HEADERS: AtomicUsize = AtomicUsize::new(0);
        static SCOPE: AtomicUsize = AtomicUsize::new(0);
        let (headers, scope) = (cached(&HEADERS, find_headers)?, cached(&SCOPE, find_scope)?);
        Some(Self { headers, header_count: headers + 2 * WORD, scope, dependencies: scope + WORD })
    }
}

fn cached(slot: &AtomicUsize, find: fn(Memory, usize) -> bool) -> Option<usize> {
    if slot.load(Relaxed) == 0 {
        // SAFETY: the program is never unloaded.
        let (memory, map) = (unsafe { Memory::direct() }, first_map());
        let mut offsets = (5 * WORD..LONGEST_SEARCH).step_by(WORD).filter(|_| map != 0);
        slot.store(offsets.find(|offset| find(memory, map + offset))?, Relaxed);
    }
    Some(slot.load(Relaxed))
}

/// `l_phdr`, `l_entry` and `l_phnum` follow each other.
fn find_headers(memory: Memory, field: usize) -> bool {
    // SAFETY: the calls only read what the kernel gave the process.
    let [headers, count] = [libc::AT_PHDR, libc::AT_PHNUM].map(|it| unsafe { libc::getauxval(it) });
    memory.read(field) == Some(headers as usize)
        && memory.read(field + 2 * WORD) == Some(count as u16)
}

/// `l_scope` starts out pointing to `l_scope_mem[4]`, and only that array's size lies between them.
fn find_scope(memory: Memory, field: usize) -> bool {
    memory.read(field - WORD) == Some([4, field - 5 * WORD])
}
