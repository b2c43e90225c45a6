//! The calls that hipcc generates to register kernels. They run before `main` in any program that
//! links HIP code, so they must not touch the GPU or the log.

use std::borrow::Cow;
use std::ffi::{CStr, c_char};

use memtrace_format::{Address, Handle};

use crate::hooks::abi::In;
use crate::hooks::actions;
use crate::hooks::code_objects::{self, Reference, Source};
use crate::host::guarded;
use crate::resolve::interpose;

#[repr(C)]
#[derive(Clone, Copy)]
struct Wrapper {
    magic: u32,
    version: u32,
    image: Address,
    /// Which of its binary's code objects it stands for, if they are archived.
    index: u64,
}

/// The magic of a wrapper whose code has been moved to a `.kpack` file.
const ARCHIVED: u32 = u32::from_le_bytes(*b"HIPK");

fn source(wrapper: In<Wrapper>) -> Source {
    match wrapper.get() {
        Some(Wrapper { magic: ARCHIVED, image: marker, index, .. }) => {
            Source::Archived(Reference { wrapper: wrapper.address(), marker, index: index as u32 })
        }
        other => Source::Embedded(other.map(|wrapper| wrapper.image).unwrap_or_default()),
    }
}

interpose! {
    "__hipRegisterFatBinary"(wrapper: In<Wrapper>) -> Handle = |real| {
        // SAFETY: the program's own call.
        let binary = unsafe { real(wrapper) };
        guarded(|| code_objects::register(binary, source(wrapper)));
        binary
    }
}

interpose! {
    "__hipRegisterFunction"(
        binary: Handle, stub: Handle, function: Address, name: *const c_char, limit: u32,
        thread: Address, block: Address, threads: Address, blocks: Address, warp: Address,
    ) -> () = |real| {
        // SAFETY: the program's own call.
        unsafe { real(binary, stub, function, name, limit, thread, block, threads, blocks, warp) };
        if !name.is_null() {
            // SAFETY: a constant of the code that is registering, which unregisters before it goes.
            let name = Cow::Borrowed(unsafe { CStr::from_ptr(name) });
            guarded(|| code_objects::name(stub, binary, name));
        }
    }
}

interpose! {
    "__hipUnregisterFatBinary"(binary: Handle) -> () = |real| {
        guarded(|| code_objects::unload(binary));
        actions::forget_kernels();
        // SAFETY: the program's own call.
        unsafe { real(binary) }
    }
}
