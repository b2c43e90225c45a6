//! Asks for memory that the thread's next hook will need.
//!
//! A training step touches more than the processor's nearer caches hold, so the shim finds most of
//! its own data gone from them. The program's work between two hooks hides the wait.

const LINE: usize = 64;

/// The bytes need not be valid: a prefetch never faults.
#[inline(always)]
pub(crate) fn prefetch<T>(start: *const T, bytes: usize) {
    for line in (start.addr() / LINE)..(start.addr() + bytes).div_ceil(LINE) {
        let at = std::ptr::without_provenance::<i8>(line * LINE);
        #[cfg(target_arch = "x86_64")]
        // SAFETY: it is only a hint, and every x86-64 processor has the instruction.
        unsafe {
            std::arch::x86_64::_mm_prefetch(at, std::arch::x86_64::_MM_HINT_T0);
        }
        #[cfg(target_arch = "aarch64")]
        // SAFETY: it is only a hint.
        unsafe {
            std::arch::asm!("prfm pldl1keep, [{}]", in(reg) at, options(nostack, readonly));
        }
    }
}
