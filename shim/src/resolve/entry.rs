//! The few instructions that choose a call's target and leave no frame behind.
//!
//! `route!(router, CONTEXT)` is the whole body of an export. It calls
//! `router(&CONTEXT, return_address, first_argument, second_argument)`, and jumps to the address
//! that comes back with the caller's integer registers and stack as they were.
//!
//! The export itself is one jump. A program may take it for a library's pointer variable of the
//! same name, and the loader prints a warning if it is longer than that.

use std::arch::naked_asm;

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
compile_error!("the shim supports x86-64 and aarch64");

#[cfg(target_arch = "x86_64")]
macro_rules! route {
    (@caller_as_third_argument $($rest:tt)*) => {
        $crate::resolve::entry::route!(@after "mov rdx, [rsp]", $($rest)*)
    };
    (@after $first:literal, $router:path, $context:path) => {
        std::arch::naked_asm!(
            ".cfi_startproc",
            "jmp 2f",
            ".cfi_endproc",
            ".pushsection .text.memtrace_routes, \"ax\"",
            ".cfi_startproc",
            "2:",
            $first,
            "lea r10, [rip + {router}]",
            "lea r11, [rip + {context}]",
            "jmp {dispatch}",
            ".cfi_endproc",
            ".popsection",
            router = sym $router,
            context = sym $context,
            dispatch = sym $crate::resolve::entry::dispatch,
        )
    };
    ($router:path, $context:path) => {
        $crate::resolve::entry::route!(@after "", $router, $context)
    };
}

#[cfg(target_arch = "aarch64")]
macro_rules! route {
    (@caller_as_third_argument $($rest:tt)*) => {
        $crate::resolve::entry::route!(@after "mov x2, x30", $($rest)*)
    };
    (@after $first:literal, $router:path, $context:path) => {
        std::arch::naked_asm!(
            ".cfi_startproc",
            "b 2f",
            ".cfi_endproc",
            ".pushsection .text.memtrace_routes, \"ax\"",
            ".balign 4",
            ".cfi_startproc",
            "2:",
            $first,
            "adrp x10, {router}",
            "add x10, x10, :lo12:{router}",
            "adrp x11, {context}",
            "add x11, x11, :lo12:{context}",
            "b {dispatch}",
            ".cfi_endproc",
            ".popsection",
            router = sym $router,
            context = sym $context,
            dispatch = sym $crate::resolve::entry::dispatch,
        )
    };
    ($router:path, $context:path) => {
        $crate::resolve::entry::route!(@after "", $router, $context)
    };
}

pub(crate) use route;

/// Only for `route!` to jump to.
#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn dispatch() {
    naked_asm!(
        ".cfi_startproc",
        "sub rsp, 56",
        ".cfi_adjust_cfa_offset 56",
        "mov [rsp], rdi",
        "mov [rsp + 8], rsi",
        "mov [rsp + 16], rdx",
        "mov [rsp + 24], rcx",
        "mov [rsp + 32], r8",
        "mov [rsp + 40], r9",
        "mov rdx, rdi",
        "mov rcx, rsi",
        "mov rdi, r11",
        "mov rsi, [rsp + 56]",
        "call r10",
        "mov rdi, [rsp]",
        "mov rsi, [rsp + 8]",
        "mov rdx, [rsp + 16]",
        "mov rcx, [rsp + 24]",
        "mov r8, [rsp + 32]",
        "mov r9, [rsp + 40]",
        "add rsp, 56",
        ".cfi_adjust_cfa_offset -56",
        "jmp rax",
        ".cfi_endproc",
    )
}

/// Only for `route!` to jump to.
#[cfg(target_arch = "aarch64")]
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn dispatch() {
    naked_asm!(
        ".cfi_startproc",
        "stp x29, x30, [sp, #-96]!",
        ".cfi_def_cfa_offset 96",
        ".cfi_offset x29, -96",
        ".cfi_offset x30, -88",
        "mov x29, sp",
        "stp x0, x1, [sp, #16]",
        "stp x2, x3, [sp, #32]",
        "stp x4, x5, [sp, #48]",
        "stp x6, x7, [sp, #64]",
        "str x8, [sp, #80]",
        "mov x2, x0",
        "mov x3, x1",
        "mov x0, x11",
        "mov x1, x30",
        "blr x10",
        // A target that is built with branch protection accepts a jump only through x16 or x17.
        "mov x16, x0",
        "ldp x0, x1, [sp, #16]",
        "ldp x2, x3, [sp, #32]",
        "ldp x4, x5, [sp, #48]",
        "ldp x6, x7, [sp, #64]",
        "ldr x8, [sp, #80]",
        "ldp x29, x30, [sp], #96",
        ".cfi_def_cfa_offset 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "br x16",
        ".cfi_endproc",
    )
}
