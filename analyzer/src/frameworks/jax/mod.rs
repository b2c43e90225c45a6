//! JAX: its frames, and fixes in its terms.
//!
//! `tests/frameworks/test_advice.py` applies each fix to the real library.

use memtrace_format::StackId;

use super::advice::{Situation, Topic};
use super::framework::Framework;
use crate::measure::pools::PoolRules;
use crate::replay::Trace;
use crate::symbols::{Frame, FrameRules, Marks, package};

pub(super) struct Jax;

impl FrameRules for Jax {
    fn key(&self) -> &'static str {
        "jax"
    }

    fn name(&self) -> &'static str {
        "JAX"
    }

    fn owns(&self, frame: &Frame) -> bool {
        matches!(
            package(frame),
            Some("jax" | "jaxlib" | "jax_plugins" | "jax_cuda12_plugin" | "jax_cuda13_plugin")
        )
    }

    fn marks(&self, frame: &Frame) -> Marks {
        if self.owns(frame) { Marks::OPAQUE_POOL } else { Marks::empty() }
    }
}

impl Framework for Jax {
    fn pool_rules(&self) -> &'static PoolRules {
        &PoolRules { defers_errors: true, ..PoolRules::PREALLOCATING }
    }

    fn counters(&self) -> Option<[&'static str; 2]> {
        Some(["peak_pool_bytes", "peak_bytes_in_use"])
    }

    fn orders_its_streams(&self) -> bool {
        true
    }

    fn fix(&self, situation: Situation) -> String {
        match situation {
            Situation::IdleCache(bytes) => format!(
                "JAX takes 75% of the device at its start, and {bytes} of that lay idle. Set XLA_PYTHON_CLIENT_PREALLOCATE=false, or a lower XLA_PYTHON_CLIENT_MEM_FRACTION."
            ),
            Situation::PoolLimit(bytes) => format!(
                "JAX stops at its share of the device, here {bytes}. Set XLA_PYTHON_CLIENT_MEM_FRACTION=0.95."
            ),
            _ => situation.general_fix(),
        }
    }

    fn advice(&self, topic: Topic, _: StackId, _: &Trace) -> Option<&'static str> {
        Some(match topic {
            Topic::KeptResults | Topic::GatheredResults => {
                "Something, such as a list of metrics or of states, keeps each of these arrays. Keep `float(...)` or `jax.device_get(...)` in its place, or bound the container."
            }
            Topic::ResultBesideInput => {
                "If this call's result replaces one of its arguments, name that argument in `jax.jit(..., donate_argnums=...)`, so that the two share a buffer."
            }
            Topic::Demand => {
                "Use a smaller batch, or `jnp.bfloat16` where `float32` is not needed."
            }
            _ => return None,
        })
    }
}
