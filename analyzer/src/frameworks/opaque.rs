//! Libraries whose pools the shim does not see into. They are known only so as to be named.

use super::framework::Framework;
use crate::symbols::{Frame, FrameRules, Marks, package};

pub(super) struct OnnxRuntime;

impl FrameRules for OnnxRuntime {
    fn key(&self) -> &'static str {
        "onnxruntime"
    }

    fn name(&self) -> &'static str {
        "ONNX Runtime"
    }

    fn owns(&self, frame: &Frame) -> bool {
        package(frame) == Some("onnxruntime")
            || frame.module.as_deref().is_some_and(|path| path.contains("/libonnxruntime"))
    }

    fn marks(&self, frame: &Frame) -> Marks {
        if self.owns(frame) { Marks::OPAQUE_POOL } else { Marks::empty() }
    }
}

impl Framework for OnnxRuntime {}

/// Its default resource is the driver's own allocator, which hides nothing.
pub(super) struct Rmm;

const RMM_POOLS: [&str; 3] =
    ["pool_memory_resource", "arena_memory_resource", "fixed_size_memory_resource"];

impl FrameRules for Rmm {
    fn key(&self) -> &'static str {
        "rmm"
    }

    fn name(&self) -> &'static str {
        "RMM"
    }

    fn owns(&self, _: &Frame) -> bool {
        false
    }

    fn marks(&self, frame: &Frame) -> Marks {
        let is_pool =
            |name: &str| name.contains("rmm::") && RMM_POOLS.iter().any(|it| name.contains(it));
        match frame.function.as_deref() {
            Some(name) if is_pool(name) => Marks::GROWS_OPAQUE_POOL,
            _ => Marks::empty(),
        }
    }
}

impl Framework for Rmm {}
