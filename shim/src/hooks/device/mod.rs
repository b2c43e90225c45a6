//! What the shim knows of each device and context between calls.

pub(super) mod capture;
pub(super) mod contexts;
pub(super) mod devices;
pub(super) mod handles;
pub(super) mod timers;

use memtrace_format::ContextId;

/// A device and one of its contexts.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct DeviceContext {
    pub dev: u32,
    pub ctx: ContextId,
    /// False when the thread has none, and `dev` is only a default.
    pub has_context: bool,
}

impl DeviceContext {
    pub(super) fn primary(dev: u32) -> Self {
        Self { dev, ctx: ContextId::NONE, has_context: true }
    }
}
