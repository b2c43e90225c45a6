//! Fresh numbers for definitions: small, dense, and unique in the process.

use std::sync::atomic::{AtomicU32, Ordering};

use memtrace_format::{CodeId, ContextId, KernelId, LayerId, ShapeId, StackId};

use crate::config;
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
    shape: ShapeId,
    layer: LayerId,
}

/// Counts definitions that a program can need without end. The log keeps each for good, so they
/// must stay a small part of its budget.
pub(crate) struct Allowance(PerProcess<AtomicU32>);

impl Allowance {
    const BUDGET_FOR_EACH: u64 = 4096;
    /// This bounds the shim's own tables.
    const MOST: u64 = 1 << 17;

    pub(crate) const fn new() -> Self {
        Self(PerProcess::new())
    }

    /// Whether there is room for one more.
    pub(crate) fn take(&self) -> bool {
        let most = (config::get().max_size / Self::BUDGET_FOR_EACH).min(Self::MOST);
        let add = |taken| (u64::from(taken) < most).then_some(taken + 1);
        self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add).is_ok()
    }
}
