//! TensorFlow: its frames, and fixes in its terms.
//!
//! `tests/frameworks/test_advice.py` applies each fix to the real library.

use memtrace_format::StackId;

use super::advice::{Situation, Topic};
use super::framework::Framework;
use crate::measure::pools::PoolRules;
use crate::replay::Trace;
use crate::symbols::{Frame, FrameRules, Marks, package};

pub(super) struct TensorFlow;

impl FrameRules for TensorFlow {
    fn key(&self) -> &'static str {
        "tensorflow"
    }

    fn name(&self) -> &'static str {
        "TensorFlow"
    }

    fn owns(&self, frame: &Frame) -> bool {
        package(frame) == Some("tensorflow")
            || frame.module.as_deref().is_some_and(|path| path.contains("/libtensorflow"))
    }

    fn marks(&self, frame: &Frame) -> Marks {
        if self.owns(frame) { Marks::OPAQUE_POOL } else { Marks::empty() }
    }
}

impl Framework for TensorFlow {
    fn pool_rules(&self) -> &'static PoolRules {
        &PoolRules::PREALLOCATING
    }

    fn orders_its_streams(&self) -> bool {
        true
    }

    fn fix(&self, situation: Situation) -> String {
        match situation {
            Situation::IdleCache(bytes) => format!(
                "TensorFlow takes nearly all of the device at its start, and {bytes} of that lay idle. Turn on memory growth: set TF_FORCE_GPU_ALLOW_GROWTH=true, or call `tf.config.experimental.set_memory_growth`."
            ),
            Situation::PoolLimit(bytes) => format!(
                "TensorFlow stops at its share of the device, here {bytes}. If the program sets a `memory_limit`, raise that."
            ),
            _ => situation.general_fix(),
        }
    }

    fn advice(&self, topic: Topic, _: StackId, _: &Trace) -> Option<&'static str> {
        Some(match topic {
            Topic::KeptResults | Topic::GatheredResults => {
                "Something, such as a list of results, keeps each of these tensors. Keep `.numpy()` in its place, or bound the container."
            }
            Topic::Demand => "Use a smaller batch, or do the work in pieces.",
            _ => return None,
        })
    }
}
