//! Asking the dynamic loader what is loaded, safely across `fork` and `dlclose`.

use std::ffi::{c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};

use libc::{Elf64_Ehdr, Elf64_Phdr, PT_LOAD, dl_phdr_info};
use memtrace_format::Nanos;

use crate::sync::RaceCell;
use crate::{clock, host};

static UNLOADS: AtomicU64 = AtomicU64::new(0);

/// Changes whenever a library may have been unloaded, so that cached code addresses are stale.
#[inline]
pub(crate) fn unloads() -> u64 {
    UNLOADS.load(SeqCst)
}

pub(crate) fn note_unload() {
    UNLOADS.fetch_add(1, SeqCst);
}

/// Keeps `fork` and our use of the loader apart. The loader's list has a lock that a child inherits
/// as it is, so a fork at the wrong moment would hang the child's next `dlopen`.
struct Gate {
    inside: AtomicU32,
    forking: AtomicU32,
    /// Nobody waits beyond this time: the other side may itself be waiting for a lock of theirs.
    deadline: AtomicU64,
}

const LONGEST_WAIT: Nanos = 500_000_000;

/// Not on the heap: during `fork` the program's allocator may be locked.
static GATE: Gate =
    Gate { inside: AtomicU32::new(0), forking: AtomicU32::new(0), deadline: AtomicU64::new(0) };

impl Gate {
    fn is_shut(&self) -> bool {
        self.forking.load(SeqCst) > 0 && clock::elapsed() < self.deadline.load(SeqCst)
    }
}

/// Runs `work`, which may take the loader's locks, at a time when no thread forks.
pub(crate) fn apart_from_fork<R>(work: impl FnOnce() -> R) -> R {
    GATE.inside.fetch_add(1, SeqCst);
    while GATE.is_shut() {
        GATE.inside.fetch_sub(1, SeqCst);
        host::pause();
        GATE.inside.fetch_add(1, SeqCst);
    }
    let result = work();
    GATE.inside.fetch_sub(1, SeqCst);
    result
}

pub(crate) fn before_fork() {
    GATE.deadline.store(clock::elapsed() + LONGEST_WAIT, SeqCst);
    GATE.forking.fetch_add(1, SeqCst);
    while GATE.inside.load(SeqCst) > 0 && GATE.is_shut() {
        host::pause();
    }
}

pub(crate) fn after_fork_in_parent() {
    GATE.forking.fetch_sub(1, SeqCst);
}

pub(crate) fn after_fork_in_child() {
    GATE.forking.store(0, SeqCst);
    GATE.inside.store(0, SeqCst);
}

/// Calls `visit` with each loaded binary until it returns true.
pub(crate) fn search(mut visit: &mut dyn FnMut(&dl_phdr_info) -> bool) {
    unsafe extern "C" fn call(info: *mut dl_phdr_info, _size: usize, visit: *mut c_void) -> c_int {
        // SAFETY: `visit` is the closure below, and the loader passes a valid `info`.
        unsafe { (*visit.cast::<&mut dyn FnMut(&dl_phdr_info) -> bool>())(&*info).into() }
    }
    // SAFETY: the closure outlives the call.
    apart_from_fork(|| unsafe { libc::dl_iterate_phdr(Some(call), (&raw mut visit).cast()) });
}

pub(crate) fn headers(info: &dl_phdr_info) -> &[Elf64_Phdr] {
    // SAFETY: the loader's own array, with its length.
    unsafe { std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) }
}

pub(crate) fn span(bias: usize, header: &Elf64_Phdr) -> Range<usize> {
    let start = bias.wrapping_add(header.p_vaddr as usize);
    start..start.wrapping_add(header.p_memsz as usize)
}

pub(crate) fn loads(bias: usize, headers: &[Elf64_Phdr], address: usize) -> bool {
    headers.iter().any(|header| header.p_type == PT_LOAD && span(bias, header).contains(&address))
}

/// `struct dl_find_object`.
#[repr(C)]
struct Found {
    flags: u64,
    start: usize,
    end: usize,
    link_map: *const LinkMap,
    rest: [u64; 8],
}

/// The public start of `struct link_map`.
#[repr(C)]
struct LinkMap {
    bias: u64,
    name: *const c_char,
}

type FindObject = unsafe extern "C" fn(usize, *mut Found) -> c_int;

/// `_dl_find_object`, which glibc has from 2.35.
static FIND_OBJECT: RaceCell<Option<FindObject>> = RaceCell::new();

/// For the constructor, where no `dlerror` of the program's is waiting.
pub(crate) fn start() {
    // SAFETY: the name is a C string, and the type is that function's.
    FIND_OBJECT.get_or_init(|| unsafe {
        let address = libc::dlsym(libc::RTLD_DEFAULT, c"_dl_find_object".as_ptr());
        libc::dlerror();
        std::mem::transmute::<*mut c_void, Option<FindObject>>(address)
    });
}

/// Calls `visit` with the binary, if any, that holds an address of code that this thread is in.
///
/// It avoids the loader's lock where it can. threadpoolctl holds that while it waits for Python's
/// GIL, which the calling thread may have.
pub(crate) fn holder_of(address: usize, visit: &mut dyn FnMut(&dl_phdr_info)) {
    let holds = |info: &dl_phdr_info| loads(info.dlpi_addr as usize, headers(info), address);
    if let Some(Some(find)) = FIND_OBJECT.get() {
        let mut found = MaybeUninit::zeroed();
        // SAFETY: `found` is valid for writing.
        if unsafe { find(address, found.as_mut_ptr()) } != 0 {
            return;
        }
        // SAFETY: it has been filled in, for a binary that stays loaded while this thread is in it.
        if let Some(info) = unsafe { describe(found.assume_init_ref()) }.filter(holds) {
            return visit(&info);
        }
    }
    search(&mut |info| holds(info).then(|| visit(info)).is_some());
}

/// `None` unless the mapping starts with the ELF header and the program headers, as is usual.
unsafe fn describe(found: &Found) -> Option<dl_phdr_info> {
    // SAFETY: the caller vouches for the mapping and the link map, and all zeros is a valid `info`.
    let (elf, map, mut info): (_, _, dl_phdr_info) =
        unsafe { (&*(found.start as *const Elf64_Ehdr), &*found.link_map, std::mem::zeroed()) };
    let table = usize::from(elf.e_phnum) * size_of::<Elf64_Phdr>();
    let is_usual = elf.e_phoff == size_of::<Elf64_Ehdr>() as u64 && table <= 4000;
    (elf.e_ident.starts_with(b"\x7fELF") && is_usual).then(|| {
        (info.dlpi_addr, info.dlpi_name) = (map.bias, map.name);
        (info.dlpi_phdr, info.dlpi_phnum) =
            ((found.start + elf.e_phoff as usize) as _, elf.e_phnum);
        info
    })
}
