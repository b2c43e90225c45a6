//! The C library's functions that end a program without its exit handlers, or load and unload
//! its code.

use std::arch::naked_asm;
use std::ffi::{CStr, c_char, c_int, c_void};

use memtrace_format::Ending;

use crate::resolve::Next;
use crate::stack::python;
use crate::{host, loader, log};

/// Calls `$before` with the same arguments, and jumps to the address that it returns with them as
/// they were. That suits `execl` too, whose list Rust could not pass on.
#[cfg(target_arch = "x86_64")]
macro_rules! call_then_jump {
    ($before:path) => {
        naked_asm!(
            ".cfi_startproc",
            ".irp register, rdi, rsi, rdx, rcx, r8, r9, rax",
            r"push \register",
            ".cfi_adjust_cfa_offset 8",
            ".endr",
            "call {}",
            "mov r11, rax",
            ".irp register, rax, r9, r8, rcx, rdx, rsi, rdi",
            r"pop \register",
            ".cfi_adjust_cfa_offset -8",
            ".endr",
            "jmp r11",
            ".cfi_endproc",
            sym $before,
        )
    };
}

#[cfg(target_arch = "aarch64")]
macro_rules! call_then_jump {
    ($before:path) => {
        naked_asm!(
            ".cfi_startproc",
            "stp x29, x30, [sp, #-80]!",
            ".cfi_def_cfa_offset 80",
            ".cfi_offset x29, -80",
            ".cfi_offset x30, -72",
            "stp x0, x1, [sp, #16]",
            "stp x2, x3, [sp, #32]",
            "stp x4, x5, [sp, #48]",
            "stp x6, x7, [sp, #64]",
            "bl {}",
            "mov x16, x0",
            "ldp x0, x1, [sp, #16]",
            "ldp x2, x3, [sp, #32]",
            "ldp x4, x5, [sp, #48]",
            "ldp x6, x7, [sp, #64]",
            "ldp x29, x30, [sp], #80",
            ".cfi_def_cfa_offset 0",
            ".cfi_restore x29",
            ".cfi_restore x30",
            "br x16",
            ".cfi_endproc",
            sym $before,
        )
    };
}

macro_rules! endings {
    ($($name:ident = $text:literal => $how:ident,)*) => {
        $(#[allow(non_snake_case)]
        mod $name {
            use super::*;

            static NEXT: Next = Next::new($text);

            extern "C" fn before(first_argument: usize) -> usize {
                let status = if Ending::$how == Ending::Exit { first_argument as u8 } else { 0 };
                host::invisibly(|| log::end(Ending::$how, status));
                NEXT.address()
            }

            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name() {
                call_then_jump!(before)
            }
        })*
    };
}

endings! {
    _exit = c"_exit" => Exit,
    _Exit = c"_Exit" => Exit,
    execve = c"execve" => Exec,
    execv = c"execv" => Exec,
    execvp = c"execvp" => Exec,
    execvpe = c"execvpe" => Exec,
    execl = c"execl" => Exec,
    execlp = c"execlp" => Exec,
    execle = c"execle" => Exec,
    fexecve = c"fexecve" => Exec,
}

/// It searches by its caller's `RUNPATH`, so it must be jumped to, and its result cannot be seen.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlmopen() {
    call_then_jump!(before_dlmopen)
}

unsafe extern "C" fn before_dlmopen(namespace: libc::Lmid_t, path: *const c_char) -> usize {
    static NEXT: Next = Next::new(c"dlmopen");
    if namespace != libc::LM_ID_BASE && !path.is_null() {
        // SAFETY: it is the program's argument to `dlmopen`.
        let path = unsafe { CStr::from_ptr(path) }.to_bytes();
        host::guarded(|| log::missed_file(path, "was opened with dlmopen"));
    }
    NEXT.address()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn dlclose(library: *mut c_void) -> c_int {
    static NEXT: Next = Next::new(c"dlclose");
    // SAFETY: this is the signature of `dlclose`.
    let next: Option<unsafe extern "C" fn(*mut c_void) -> c_int> =
        unsafe { std::mem::transmute(NEXT.address()) };
    python::keep_loaded();
    // Before as well, since another thread may load code at the same address before this returns.
    loader::note_unload();
    // SAFETY: the caller's own argument.
    let status = next.map_or(-1, |next| unsafe { next(library) });
    loader::note_unload();
    status
}
