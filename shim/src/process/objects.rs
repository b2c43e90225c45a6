//! `dl_iterate_phdr`, which two of its callers need another answer from.

use std::ffi::{c_int, c_void};
use std::mem::{offset_of, transmute};

use libc::{Elf64_Phdr, dl_phdr_info};

use crate::loader::{self, Memory, Object};
use crate::resolve::Next;
use crate::resolve::entry::route;

type Visit = unsafe extern "C-unwind" fn(*mut dl_phdr_info, usize, *mut c_void) -> c_int;

static NEXT: Next = Next::new(c"dl_iterate_phdr");

/// It knows its caller's namespace by the return address, so as a rule this is a plain jump.
#[unsafe(naked)]
#[unsafe(export_name = "dl_iterate_phdr")]
extern "C" fn export() {
    route!(choose, NEXT)
}

extern "C" fn choose(next: &Next, caller: usize) -> usize {
    let is_sanitizer = |object: Object| object.definition(c"__asan_init").is_some();
    if !crate::host::has_started()
        && Object::at(Memory::checked(), caller).is_some_and(is_sanitizer)
    {
        without_shim as *const () as usize
    } else if loader::is_in_system_unwinder() {
        without_lock as *const () as usize
    } else {
        next.address()
    }
}

/// AddressSanitizer stops the program unless its runtime is the first library, lest another take
/// its functions over. The shim passes on every call, so it may stay out of that list.
unsafe extern "C-unwind" fn without_shim(visit: Visit, data: *mut c_void) -> c_int {
    unsafe extern "C-unwind" fn filter(
        info: *mut dl_phdr_info,
        size: usize,
        to: *mut c_void,
    ) -> c_int {
        // SAFETY: `to` is the pair below, and the rest is as the loader gave it.
        unsafe {
            let (visit, data) = *to.cast::<(Visit, *mut c_void)>();
            let shim = Object::shim(Memory::direct()).map(|shim| shim.bias());
            if shim == Some((*info).dlpi_addr as usize) { 0 } else { visit(info, size, data) }
        }
    }
    type Iterate = unsafe extern "C-unwind" fn(Visit, *mut c_void) -> c_int;
    let mut callback = (visit, data);
    // SAFETY: that is the function's type, and the pair outlives the call.
    unsafe { transmute::<usize, Iterate>(NEXT.address())(filter, (&raw mut callback).cast()) }
}

/// For the shim's own use of libgcc's unwinder. Unless that was built for glibc 2.35 or later, it
/// finds each frame's tables this way, and the thread with the lock may be waiting for ours.
unsafe extern "C-unwind" fn without_lock(visit: Visit, data: *mut c_void) -> c_int {
    let offer = |object: &Object| {
        // SAFETY: all zeros is a valid value of both.
        let (mut info, mut headers): (dl_phdr_info, [Elf64_Phdr; 32]) =
            unsafe { std::mem::zeroed() };
        let count = headers.iter_mut().zip(object.headers()).map(|(to, from)| *to = from).count();
        (info.dlpi_addr, info.dlpi_name) = (object.bias() as u64, c"".as_ptr());
        (info.dlpi_phdr, info.dlpi_phnum) = (headers.as_ptr(), count as u16);
        // Without the later fields libgcc does not use its cache, which relies on the lock.
        // SAFETY: libgcc reads on only in the object that holds a frame of this thread.
        let answer = unsafe { visit(&mut info, offset_of!(dl_phdr_info, dlpi_adds), data) };
        (answer != 0).then_some(answer)
    };
    // SAFETY: libgcc's data starts with the address that it seeks. It only says where to begin.
    let (memory, sought) = (Memory::checked(), unsafe { *data.cast::<usize>() });
    let likeliest = Object::at(memory, sought).as_ref().and_then(offer);
    likeliest.or_else(|| Object::program(memory)?.find_onwards(offer)).unwrap_or(0)
}
