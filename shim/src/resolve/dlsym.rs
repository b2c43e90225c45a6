//! The hooks of `dlsym` and `dlvsym`, which hand out wrappers for the names that are hooked.

use std::ffi::{CStr, c_char, c_void};
use std::hint::black_box;
use std::mem::transmute;

use libc::{RTLD_DEFAULT, RTLD_NEXT};

use super::entry::route;
use super::scope::{Caller, Scope};
use super::{Hook, Next, rebind, ucx};
use crate::host::invisibly;
use crate::loader::{Memory, Object};

type Handle = *mut c_void;
type Text = *const c_char;

static DLSYM: Next = Next::new(c"dlsym");
static DLVSYM: Next = Next::new(c"dlvsym");

/// `dlsym` knows its caller by the return address, so for other names this must be a plain jump.
#[unsafe(naked)]
#[unsafe(export_name = "dlsym")]
extern "C" fn export() {
    route!(@caller_as_third_argument choose, DLSYM)
}

#[unsafe(naked)]
#[unsafe(export_name = "dlvsym")]
extern "C" fn export_versioned() {
    route!(choose_versioned, DLVSYM)
}

/// # Safety
/// `name` is null or a C string, as the loader's functions take it.
unsafe fn hook_for(name: Text) -> Option<&'static Hook> {
    // SAFETY: as the caller says.
    Hook::named((!name.is_null()).then(|| unsafe { CStr::from_ptr(name) })?)
}

fn is_library(handle: Handle) -> bool {
    handle != RTLD_DEFAULT && handle != RTLD_NEXT
}

/// Allocators and sanitizers call this before any constructor has run. For a name that is not
/// hooked it then uses nothing that they intercept.
extern "C" fn choose(next: &Next, caller: usize, handle: Handle, name: Text) -> usize {
    if is_library(handle) {
        rebind::after_opening(handle.addr());
    }
    // From the program, the next definition is the shim's export, which will do if a library is
    // behind it. From a library it is one that the caller wraps.
    let finds_only_the_shim = |hook: &Hook| {
        let before_shim = |object: &Object| match object.is_shim() {
            true => Some(false),
            false => object.segment(caller).map(|_| true),
        };
        Object::program(Memory::checked()).and_then(|it| it.find_onwards(before_shim)) == Some(true)
            && in_global_scope(hook.name()).is_none()
    };
    // SAFETY: it is the program's argument to `dlsym`.
    let hook = unsafe { hook_for(name) };
    match hook.filter(|hook| handle != RTLD_NEXT || invisibly(|| finds_only_the_shim(hook))) {
        Some(_) => look_up as *const () as usize,
        None => next.address(),
    }
}

extern "C" fn look_up(handle: Handle, name: Text, return_address: usize) -> usize {
    let found = call_dlsym(handle, name);
    // SAFETY: `choose` has read the same string, and `route!` gives the return address.
    let (hook, caller) = unsafe { (hook_for(name), Caller::at(return_address)) };
    let Some(hook) = hook.filter(|_| found != 0) else { return found };
    let real = invisibly(|| {
        // `RTLD_DEFAULT` means the caller's scope, and `found` is from the shim's.
        let scope =
            caller.as_ref().filter(|_| handle == RTLD_DEFAULT).map(|it| Scope::of(it.object()));
        if let Some((_, own)) =
            scope.iter().find_map(|it| it.own_definitions(hook.name(), None).next())
        {
            return Some(own.address);
        }
        let shim = Object::shim(Memory::checked());
        if shim.and_then(|shim| shim.function(hook.name())) != Some(found) {
            return Some(found);
        }
        // A program that probes for a GPU must not find one in the shim.
        match scope {
            Some(scope) => first_in(&scope, hook.name()),
            None => in_global_scope(hook.name()),
        }
    });
    match real {
        Some(real) => invisibly(|| hand_out(hook, real, caller.as_ref())),
        // This fails, and leaves that in `dlerror`.
        None => call_dlsym(RTLD_NEXT, name),
    }
}

/// The shim's exports have no version, so only a library's own handle finds a hooked function.
extern "C" fn choose_versioned(next: &Next, _: usize, handle: Handle, name: Text) -> usize {
    // SAFETY: it is the program's argument to `dlvsym`.
    match unsafe { hook_for(name) }.filter(|_| is_library(handle)) {
        Some(_) => look_up_versioned as *const () as usize,
        None => next.address(),
    }
}

extern "C" fn look_up_versioned(handle: Handle, name: Text, version: Text) -> usize {
    type Dlvsym = unsafe extern "C" fn(Handle, Text, Text) -> usize;
    // SAFETY: that is the type of `dlvsym`, and these are the program's own arguments.
    let (found, hook) = unsafe {
        (transmute::<usize, Dlvsym>(DLVSYM.address())(handle, name, version), hook_for(name))
    };
    hook.filter(|_| found != 0).map_or(found, |hook| invisibly(|| hand_out(hook, found, None)))
}

fn hand_out(hook: &Hook, real: usize, caller: Option<&Caller>) -> usize {
    // Not a variable of the same name, nor a wrapper of ours that another tool has handed on.
    let object = Object::at(Memory::checked(), real);
    let is_function = object.is_some_and(|object| object.is_code(real) && !object.is_shim());
    if is_function && !caller.is_some_and(ucx::will_patch) { hook.wrap(real) } else { real }
}

fn in_global_scope(name: &CStr) -> Option<usize> {
    first_in(&Scope::of(&Object::program(Memory::checked())?), name)
}

fn first_in(scope: &Scope, name: &CStr) -> Option<usize> {
    Some(scope.definitions(name, None).next()?.1.address)
}

/// With the shim as the caller, which `black_box` ensures by ruling out a tail call.
fn call_dlsym(handle: Handle, name: Text) -> usize {
    type Dlsym = unsafe extern "C" fn(Handle, Text) -> usize;
    // SAFETY: that is the type of `dlsym`, and the arguments are the program's own or a constant.
    black_box(unsafe { transmute::<usize, Dlsym>(DLSYM.address())(handle, name) })
}
