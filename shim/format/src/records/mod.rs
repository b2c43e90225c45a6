//! The log's schema, and the code that writes and reads one line of it.

mod cursor;
mod digits;
mod field;
mod line;
mod table;
mod values;

pub use field::{Field, Sink};
pub use line::{Line, Malformed};
pub use table::*;
pub use values::*;

impl Fact {
    /// Says that the records are a framework's own history of its pool, and not a log of calls.
    pub fn snapshot() -> Self {
        Self { key: "source".into(), value: "snapshot".into() }
    }

    pub fn is_snapshot(&self) -> bool {
        self.key == "source" && self.value == "snapshot"
    }

    /// Says that each tensor's `grad` is recorded.
    pub fn shows_grad_mode(&self) -> bool {
        self.key == "grad_mode"
    }

    /// Says that the process has the framework whose pool is `PoolId::DEFAULT`.
    pub fn shows_default_framework(&self) -> bool {
        self.key == "torch_version"
    }
}

/// Whether a scope of this name is one step of an optimizer.
pub fn is_optimizer_step(name: &str) -> bool {
    name.starts_with("Optimizer.step")
}
