//! CuPy: its frames, and fixes in its terms.
//!
//! `tests/frameworks/test_advice.py` applies each fix to the real library.

use memtrace_format::StackId;

use super::advice::{Situation, Topic};
use super::framework::Framework;

use crate::replay::Trace;
use crate::symbols::{Frame, FrameRules, Marks, package};

pub(super) struct CuPy;

impl FrameRules for CuPy {
    fn key(&self) -> &'static str {
        "cupy"
    }

    fn name(&self) -> &'static str {
        "CuPy"
    }

    fn owns(&self, frame: &Frame) -> bool {
        matches!(package(frame), Some("cupy" | "cupyx" | "cupy_backends"))
    }

    fn marks(&self, frame: &Frame) -> Marks {
        if self.owns(frame) { Marks::OPAQUE_POOL | Marks::ALLOCATOR } else { Marks::empty() }
    }
}

impl Framework for CuPy {
    fn has_holders(&self) -> bool {
        true
    }

    fn fix(&self, situation: Situation) -> String {
        match situation {
            Situation::IdleCache(bytes) => format!("The pool releases its cache only for its own requests. Call `cupy.get_default_memory_pool().free_all_blocks()` before this line: {bytes} lay idle."),
            Situation::PoolLimit(bytes) => format!("The driver was never asked: the pool stopped at {bytes}. Raise or remove `set_limit` or CUPY_GPU_MEMORY_LIMIT."),
            Situation::NeedlessFlush | Situation::FlushEachStep => "Remove that `free_all_blocks()`: the pool reuses its cache, and empties it by itself when the device is full.".into(),
            _ => situation.general_fix(),
        }
    }

    fn advice(&self, topic: Topic, _: StackId, _: &Trace) -> Option<&'static str> {
        Some(match topic {
            Topic::KeptResults | Topic::GatheredResults | Topic::HeldPlainly => {
                "«Something, such as a list or a dict,» keeps each of these arrays. Keep `.get()` or `float(...)` in its place, or bound the container."
            }
            Topic::KeptByView | Topic::HeldAsViews => {
                "If only a slice is kept, such as `x[:1]`, that view keeps the whole of `x`: `.copy()` it."
            }
            Topic::Demand => {
                "Each operator of an expression makes a whole new array. Work in place, with `*=` or `out=`, use `cupy.float32` where `float64` is not needed, or do the work in pieces."
            }
            _ => return None,
        })
    }
}
