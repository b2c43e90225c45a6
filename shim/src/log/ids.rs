//! Fresh numbers for definitions: small, dense, and unique in the process.

use std::sync::atomic::{AtomicU32, Ordering};

use memtrace_format::{CodeId, ContextId, KernelId, StackId};

use crate::sync::PerProcess;

macro_rules! series {
    ($($name:ident: $id:ident,)*) => {$(
        pub(crate) fn $name() -> $id {
            static LAST: PerProcess<AtomicU32> = PerProcess::new();
            $id(LAST.fetch_add(1, Ordering::Relaxed).wrapping_add(1))
        }
    )*};
}

series! {
    stack: StackId,
    code: CodeId,
    kernel: KernelId,
    context: ContextId,
}
