//! CuPy: its pool's blocks, through the `MemoryHook` that it offers to programs.
//!
//! CuPy keeps such hooks for each thread. Its modules call each other through tables of capsules, so
//! the one that asks whether a thread has hooks is replaced by one that first adds ours.

use std::ffi::{CStr, c_char, c_int};
use std::mem::transmute;
use std::ptr::null;

use memtrace_format::{Address, Stream};
use once_cell::race::OnceBox;

use super::pools::{Pool, Request};
use crate::census;
use crate::host::guarded;
use crate::loader::{Memory, Object};
use crate::resolve::interpose;
use crate::stack::python::functions::functions;

const CUPY: Pool = Pool::new(1, "cupy", "CuPy");

/// A `PyObject*`. The GIL is held in all of this file.
type Reference = usize;
type Text = *const c_char;

functions! {
    import = c"PyImport_ImportModule": fn(Text) -> Reference,
    attribute = c"PyObject_GetAttrString": fn(Reference, Text) -> Reference,
    item = c"PyDict_GetItemString": fn(Reference, Text) -> Reference,
    set_item = c"PyMapping_SetItemString": fn(Reference, Text, Reference) -> c_int,
    capsule = c"PyCapsule_GetPointer": fn(Reference, Text) -> usize,
    set_capsule = c"PyCapsule_SetPointer": fn(Reference, usize) -> c_int,
    new_module = c"PyModule_New": fn(Text) -> Reference,
    add_functions = c"PyModule_AddFunctions": fn(Reference, *const Method) -> c_int,
    number = c"PyLong_AsUnsignedLongLongMask": fn(Reference) -> u64,
    clear_error = c"PyErr_Clear": fn(),
    add_reference = c"Py_IncRef": fn(Reference),
    release = c"Py_DecRef": fn(Reference),
}

/// `PyMethodDef`.
#[repr(C)]
struct Method {
    name: Text,
    function: Option<Callback>,
    flags: c_int,
    doc: Text,
}

type Callback = extern "C" fn(Reference, Reference, Reference) -> Reference;

struct Hooked {
    api: Api,
    hook: Reference,
    hooks_of_thread: extern "C" fn(c_int) -> Reference,
    stream: extern "C" fn() -> u64,
}

static HOOKED: OnceBox<Hooked> = OnceBox::new();
const KEY: &CStr = c"memtrace";

// Other packages have a module of this name too.
interpose!("PyInit_memory"() -> Reference = |real| {
    guarded(|| {
        let path = Object::at(Memory::checked(), real as usize).map(|it| it.path()).unwrap_or_default();
        if String::from_utf8_lossy(&path).contains("/cupy/cuda/") && HOOKED.get().is_none() {
            CUPY.announce(install().ok_or("this version's memory hooks are not the ones that are known"));
        }
    });
    // SAFETY: it takes no argument.
    unsafe { real() }
});

/// The module that is about to start imports these others anyway.
fn install() -> Option<()> {
    let api = Api::find()?;
    let clear_error = api.clear_error;
    let done = hook(api);
    clear_error();
    done
}

fn hook(api: Api) -> Option<()> {
    let some = |value: usize| Some(value).filter(|&value| value != 0);
    // A capsule's name is its function's signature. The modules and their tables stay for good.
    let capsule = |module: &CStr, name: &CStr, signature: &CStr| {
        let module = some((api.import)(module.as_ptr()))?;
        let table = some((api.attribute)(module, c"__pyx_capi__".as_ptr()))?;
        let capsule = some((api.item)(table, name.as_ptr()))?;
        Some((capsule, some((api.capsule)(capsule, signature.as_ptr()))?))
    };
    let hooks = c"cupy.cuda.memory_hook";
    let (has, _) = capsule(hooks, c"_has_memory_hooks", c"int (int __pyx_skip_dispatch)")?;
    let (_, get) = capsule(hooks, c"get_memory_hooks", c"PyObject *(int __pyx_skip_dispatch)")?;
    let (_, stream) =
        capsule(c"cupy_backends.cuda.stream", c"get_current_stream_ptr", c"intptr_t (void)")?;

    const ARGUMENTS_AND_KEYWORDS: c_int = 3;
    let callbacks: [(&CStr, Callback); 6] = [
        (c"alloc_preprocess", nothing),
        (c"alloc_postprocess", nothing),
        (c"malloc_preprocess", nothing),
        (c"malloc_postprocess", allocated),
        (c"free_preprocess", freed),
        (c"free_postprocess", nothing),
    ];
    let method =
        |name, function| Method { name, function, flags: ARGUMENTS_AND_KEYWORDS, doc: null() };
    let methods =
        callbacks.into_iter().map(|(name, function)| method(name.as_ptr(), Some(function)));
    let methods = Vec::from_iter(methods.chain([method(null(), None)])).leak();
    let hook = some((api.new_module)(KEY.as_ptr()))?;
    ((api.add_functions)(hook, methods.as_ptr()) == 0).then_some(())?;

    let set_capsule = api.set_capsule;
    // SAFETY: the capsules' names have these signatures.
    let (hooks_of_thread, stream) = unsafe {
        (
            transmute::<usize, extern "C" fn(c_int) -> Reference>(get),
            transmute::<usize, extern "C" fn() -> u64>(stream),
        )
    };
    HOOKED.set(Hooked { api, hook, hooks_of_thread, stream }.into()).ok()?;
    (set_capsule(has, has_hooks as *const () as usize) == 0).then_some(())
}

extern "C" fn has_hooks(_: c_int) -> c_int {
    let Some(Hooked { api, hook, hooks_of_thread, .. }) = HOOKED.get() else { return 0 };
    let (hooks, key) = (hooks_of_thread(0), KEY.as_ptr());
    if hooks == 0 || (api.item)(hooks, key) == 0 && (api.set_item)(hooks, key, *hook) != 0 {
        (api.clear_error)();
    }
    (api.release)(hooks);
    c_int::from(hooks != 0)
}

/// Gives `work` the call's keywords as numbers, and returns `None` to Python.
fn answer(keywords: Reference, work: impl FnOnce(&Hooked, &dyn Fn(&CStr) -> u64)) -> Reference {
    let Some(hooked @ Hooked { api, .. }) = HOOKED.get() else { return 0 };
    let number = |name: &CStr| match (api.item)(keywords, name.as_ptr()) {
        0 => 0,
        value => (api.number)(value),
    };
    if keywords != 0 {
        guarded(|| work(hooked, &number));
    }
    (api.add_reference)(api.none);
    api.none
}

extern "C" fn nothing(_: Reference, _: Reference, _: Reference) -> Reference {
    answer(0, |_, _| {})
}

extern "C" fn allocated(_: Reference, _: Reference, keywords: Reference) -> Reference {
    answer(keywords, |hooked, number| {
        let (dev, stream) = (number(c"device_id") as u32, Stream((hooked.stream)()));
        let (request, size) =
            (Request { dev, stream, bytes: number(c"size") }, number(c"mem_size"));
        let ptr = number(c"mem_ptr");
        match (ptr, size) {
            // An empty array.
            (_, 0) => return,
            (0, _) => CUPY.refused(request),
            _ => CUPY.allocated(request, Address(ptr), size),
        }
        // SAFETY: CuPy calls its hooks with the GIL, outside the pool's locks.
        unsafe { census::saw_in_python((ptr != 0).then_some(size as i64)) };
    })
}

extern "C" fn freed(_: Reference, _: Reference, keywords: Reference) -> Reference {
    answer(keywords, |_, number| {
        CUPY.freed(number(c"device_id") as u32, Address(number(c"mem_ptr")));
        // SAFETY: as in `allocated`.
        unsafe { census::saw_in_python(Some(-(number(c"mem_size") as i64))) };
    })
}
