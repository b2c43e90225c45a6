//! The `dlsym` hook, and the questions that only the loader can answer.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::hint::black_box;
use std::mem::transmute;
use std::sync::atomic::{AtomicUsize, Ordering};

use libc::{RTLD_DEFAULT, RTLD_LAZY, RTLD_NEXT, RTLD_NOLOAD};

use super::entry::route;
use super::{Function, Hook, objects};
use crate::host::keeping_errno;

type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> usize;

const OLDEST_GLIBC: &CStr =
    if cfg!(target_arch = "x86_64") { c"GLIBC_2.2.5" } else { c"GLIBC_2.17" };

static GLIBC_DLSYM: AtomicUsize = AtomicUsize::new(0);
static NEXT_DLSYM: AtomicUsize = AtomicUsize::new(0);

/// `dlsym` knows its caller by the return address, so for other names this must be a plain jump.
#[unsafe(naked)]
#[unsafe(export_name = "dlsym")]
extern "C" fn export() {
    route!(@caller_as_third_argument choose, NEXT_DLSYM)
}

/// Allocators and sanitizers call this before any constructor has run, so for a name that is not
/// hooked it uses nothing that they intercept.
extern "C" fn choose(_: usize, caller: usize, handle: *mut c_void, name: *const c_char) -> usize {
    // SAFETY: `dlsym` takes a C string.
    let name = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) });
    let is_ours = name.filter(|name| Hook::named(name).is_some()).is_some_and(|name| {
        // The next definition is either the shim's export, which will do if a library is behind
        // it, or one that the caller wraps.
        handle != RTLD_NEXT
            || objects::at(caller, |object| !object.follows_shim) == Some(true)
                && objects::find_map(|o| o.definition(name).filter(|_| o.follows_shim)).is_none()
    });
    if is_ours { look_up as *const () as usize } else { next_dlsym() as usize }
}

extern "C" fn look_up(handle: *mut c_void, name: *const c_char, caller: usize) -> usize {
    // SAFETY: `choose` has read the same string.
    let name = unsafe { CStr::from_ptr(name) };
    let mut found = call(next_dlsym(), handle, name);
    if found.is_some_and(|found| objects::is_in_shim(found) && objects::is_export(found, name)) {
        // A program that probes for a GPU must not find one in the shim. The last try is there to
        // leave its failure in `dlerror`.
        found = keeping_errno(|| {
            symbol(RTLD_NEXT, name)
                .or_else(|| (handle == RTLD_DEFAULT).then(|| among_dependencies(caller, name))?)
                .or_else(|| symbol(RTLD_NEXT, name))
        });
    }
    // Not a variable of the same name, nor a wrapper of ours that another tool has handed on.
    let is_function = |real| objects::at(real, |o| o.is_code(real) && !o.is_shim()) == Some(true);
    let wrap = |real| Hook::named(name).filter(|_| is_function(real)).map(|hook| hook.wrap(real));
    found.map_or(0, |real| wrap(real).unwrap_or(real))
}

/// The definition after the shim's that the loader binds the caller's reference to: from the global
/// scope, in the version that it asks for, or else from its own dependencies.
pub(super) fn as_linked_by(caller: usize, name: &CStr) -> Option<usize> {
    let version = objects::at(caller, |object| object.required_version(name).map(CStr::to_owned));
    let is_versioned = |address| {
        objects::at(address, |object| Some(object.definition(name)?.versioned)) == Some(Some(true))
    };
    let global = symbol(RTLD_NEXT, name).and_then(|address| match version.flatten() {
        Some(version) if is_versioned(address) => versioned_symbol(name, &version),
        _ => Some(address),
    });
    let found = global.or_else(|| among_dependencies(caller, name));
    // SAFETY: takes no arguments. It keeps a failure of ours from the program.
    unsafe { libc::dlerror() };
    found
}

fn among_dependencies(caller: usize, name: &CStr) -> Option<usize> {
    // Not the shim's own `dlclose`, which would take this for an unload.
    static DLCLOSE: Function = Function::new(c"dlclose");
    let path = objects::at(caller, |o| o.follows_shim.then(|| o.path().to_owned()))??;
    // SAFETY: this is the type of `dlclose`.
    let close: unsafe extern "C" fn(*mut c_void) -> c_int =
        unsafe { transmute(DLCLOSE.address()?) };
    // SAFETY: `RTLD_NOLOAD` only counts one more reference to a library that is in use.
    let library = unsafe { libc::dlopen(path.as_ptr(), RTLD_LAZY | RTLD_NOLOAD) };
    if library.is_null() {
        return None;
    }
    let found = symbol(library, name);
    // SAFETY: gives back the reference taken above.
    unsafe { close(library) };
    found.filter(|&address| !objects::is_in_shim(address))
}

/// Asks glibc itself, since another library's hook would take `RTLD_NEXT` to mean after that one.
fn symbol(handle: *mut c_void, name: &CStr) -> Option<usize> {
    call(cached(&GLIBC_DLSYM, || versioned_symbol(c"dlsym", OLDEST_GLIBC)), handle, name)
}

/// With the shim as the caller, which `black_box` ensures by ruling out a tail call.
fn call(dlsym: Dlsym, handle: *mut c_void, name: &CStr) -> Option<usize> {
    // SAFETY: the handle is the program's own, a constant, or open.
    Some(black_box(unsafe { dlsym(handle, name.as_ptr()) })).filter(|&found| found != 0)
}

fn versioned_symbol(name: &CStr, version: &CStr) -> Option<usize> {
    // SAFETY: both are C strings.
    let found = unsafe { libc::dlvsym(RTLD_NEXT, name.as_ptr(), version.as_ptr()) };
    Some(black_box(found as usize)).filter(|&found| found != 0)
}

/// glibc's `dlsym`, or the hook of a library that is preloaded after the shim.
fn next_dlsym() -> Dlsym {
    cached(&NEXT_DLSYM, || symbol(RTLD_NEXT, c"dlsym"))
}

fn cached(slot: &AtomicUsize, find: impl FnOnce() -> Option<usize>) -> Dlsym {
    if slot.load(Ordering::Relaxed) == 0 {
        slot.store(find().expect("glibc has dlsym"), Ordering::Relaxed);
    }
    // SAFETY: it is a function called `dlsym`.
    unsafe { transmute::<usize, Dlsym>(slot.load(Ordering::Relaxed)) }
}
