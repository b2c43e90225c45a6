//! Frameworks that are known only by their packages. The shim does not see inside their pools.

use super::framework::Framework;
use crate::symbols::{Frame, FrameRules, Marks, package};

pub(super) struct Opaque {
    key: &'static str,
    name: &'static str,
    packages: &'static [&'static str],
}

pub(super) const CUPY: Opaque =
    Opaque { key: "cupy", name: "CuPy", packages: &["cupy", "cupyx", "cupy_backends"] };
pub(super) const JAX: Opaque =
    Opaque { key: "jax", name: "JAX", packages: &["jax", "jaxlib", "jax_plugins"] };
pub(super) const TENSORFLOW: Opaque =
    Opaque { key: "tensorflow", name: "TensorFlow", packages: &["tensorflow"] };

impl FrameRules for Opaque {
    fn name(&self) -> &'static str {
        self.name
    }

    fn owns(&self, frame: &Frame) -> bool {
        package(frame).is_some_and(|package| self.packages.contains(&package))
    }

    fn marks(&self, frame: &Frame) -> Marks {
        if self.owns(frame) { Marks::OPAQUE_POOL } else { Marks::empty() }
    }
}

impl Framework for Opaque {
    fn key(&self) -> &'static str {
        self.key
    }
}
