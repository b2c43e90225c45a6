//! TensorFlow: its allocator's blocks, and the calls for which its own threads allocate.
//!
//! Its libraries call these through the dynamic linker. A mangled name holds its signature, so a
//! version with another is left alone.

use std::ffi::{CStr, c_char};
use std::mem::transmute;

use once_cell::race::OnceBool;

use super::pools::bfc::{self, Attributes, Pointer};
use super::pools::{Execution, Pool};
use crate::resolve::{Function, interpose};

const TENSORFLOW: Pool = Pool::new(3, "tensorflow", "TensorFlow");

/// A `std::string_view`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Text {
    length: usize,
    start: *const u8,
}

static IS_HOOKED: OnceBool = OnceBool::new();

// The allocator's report to TensorFlow's own profiler, which it makes under its lock.
interpose!(
    "_ZN3tsl12BFCAllocator10AddTraceMeESt17basic_string_viewIcSt11char_traitsIcEEPKvll"(
        allocator: Pointer, what: Text, ptr: Pointer, bytes: u64, size: u64,
    ) -> () = |real| {
        IS_HOOKED.get_or_init(|| {
            TENSORFLOW.announce(Ok(()));
            true
        });
        // SAFETY: the view is of a string literal.
        match unsafe { std::slice::from_raw_parts(what.start, what.length) } {
            b"MemoryAllocation" => bfc::allocated(TENSORFLOW, allocator, ptr, bytes, || size),
            b"MemoryDeallocation" => bfc::freed(TENSORFLOW, allocator, ptr),
            _ => {}
        }
        // SAFETY: these are the caller's own arguments.
        unsafe { real(allocator, what, ptr, bytes, size) }
    }
);

interpose!(
    "_ZN3tsl12BFCAllocator11AllocateRawEmmRKNS_20AllocationAttributesE"(
        allocator: Pointer, alignment: u64, bytes: u64, attributes: Attributes,
    ) -> Pointer = |real| {
        // SAFETY: these are the caller's own arguments.
        let ptr = unsafe { real(allocator, alignment, bytes, attributes) };
        if ptr == 0 && IS_HOOKED.get().is_some() {
            bfc::refused(TENSORFLOW, allocator, bytes, Some(attributes));
        }
        ptr
    }
);

interpose!("TFE_Execute"(op: usize, results: usize, count: usize, status: usize) -> () = |real| {
    let _execution = IS_HOOKED.get().and_then(|_| Execution::begin(|| name_of(op, status)));
    // SAFETY: these are the caller's own arguments.
    unsafe { real(op, results, count, status) }
});

fn name_of(op: usize, status: usize) -> String {
    static GET_NAME: Function = Function::new(c"TFE_OpGetName");
    type GetName = extern "C" fn(usize, usize) -> *const c_char;
    // SAFETY: that is its type in TensorFlow's C API.
    let name =
        GET_NAME.address().map(|get| unsafe { transmute::<usize, GetName>(get) }(op, status));
    // SAFETY: it gives a C string that lasts as long as the op.
    let name = name.filter(|name| !name.is_null()).map(|name| unsafe { CStr::from_ptr(name) });
    name.unwrap_or(c"execute").to_string_lossy().into_owned()
}
