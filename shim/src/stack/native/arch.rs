//! What the unwinder must know of each processor.

use std::arch::asm;

pub(super) use self::target::*;

#[derive(Clone, Copy, Debug)]
pub(super) struct Registers {
    pub pc: usize,
    pub sp: usize,
    /// The frame pointer's register, which most code uses for something else.
    pub fp: usize,
}

impl Registers {
    /// The registers of the function that this is inlined into.
    #[inline(always)]
    pub(super) fn here() -> Self {
        let (pc, sp, fp);
        // SAFETY: it only copies registers.
        #[cfg(target_arch = "x86_64")]
        unsafe {
            asm!("lea rax, [rip]", "mov rcx, rsp", "mov rdx, rbp",
                out("rax") pc, out("rcx") sp, out("rdx") fp, options(preserves_flags));
        }
        // SAFETY: it only copies registers. Claiming x30 makes the function save it first.
        #[cfg(target_arch = "aarch64")]
        unsafe {
            asm!("adr x0, . + 4", "mov x1, sp", "mov x2, x29",
                out("x0") pc, out("x1") sp, out("x2") fp, out("x30") _, options(preserves_flags));
        }
        Self { pc, sp, fp }
    }
}

#[cfg(target_arch = "x86_64")]
mod target {
    use gimli::{Register, Vendor, X86_64};

    pub const SP: Register = X86_64::RSP;
    pub const FP: Register = X86_64::RBP;
    pub const VENDOR: Vendor = Vendor::Default;
    /// The bits of a saved return address that are the address.
    pub const CODE_BITS: usize = usize::MAX;
}

#[cfg(target_arch = "aarch64")]
mod target {
    use gimli::{AArch64, Register, Vendor};

    pub const SP: Register = AArch64::SP;
    pub const FP: Register = AArch64::X29;
    pub const VENDOR: Vendor = Vendor::AArch64;
    /// Pointer authentication keeps its signature in the higher bits.
    pub const CODE_BITS: usize = (1 << 48) - 1;
}
