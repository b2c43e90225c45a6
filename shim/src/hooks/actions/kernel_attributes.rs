//! What either API says of a kernel.

use memtrace_format::KernelId;

use crate::hooks::abi::*;
use crate::hooks::code_objects::Layout;

/// The most bytes of arguments that any kernel takes.
pub(super) const LARGEST_ARGUMENTS: u64 = 32 << 10;

pub(super) type Described = (memtrace_format::Kernel, Option<Layout>);

pub(super) fn with_attributes(
    name: String,
    ask: impl Fn(u32) -> Option<u32>,
) -> memtrace_format::Kernel {
    memtrace_format::Kernel {
        id: KernelId::NONE,
        name,
        registers: ask(CU_FUNC_ATTRIBUTE_NUM_REGS),
        static_shared: ask(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES),
        local_bytes: ask(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES),
        constant_bytes: ask(CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES),
    }
}
