//! PyTorch: its frames, its words, a model of its allocator, and its snapshots.

mod advice;
mod allocator;
mod forecast;
mod frames;
mod libraries;
mod purpose;
mod situations;
pub(crate) mod snapshot;

use anyhow::Result;
use memtrace_format::StackId;

use self::allocator::{SMALL_BLOCK, SMALL_SEGMENT, Settings};
use super::advice::{Maker, Situation, Topic};
use super::category::Purpose;
use super::change::Change;
use super::forecast::{Forecast, Outlook, Question};
use super::framework::Framework;
use super::phase::Phase;
use super::workload::Workload;
use crate::measure::pools::{DevicePool, PoolRules, PoolWatch};
use crate::replay::Trace;
use crate::symbols::Frame;
pub(crate) use forecast::{Reductions, SizedRun, fit};

pub(super) struct PyTorch;

const POOL_RULES: PoolRules = PoolRules {
    small_segment: SMALL_SEGMENT,
    small_block: SMALL_BLOCK,
    page: |is_small| Settings::default().page(is_small),
    preallocates: false,
    defers_errors: false,
    collects_garbage: |trace| {
        forecast::recorded_conf(trace).contains("garbage_collection_threshold")
    },
};

impl Framework for PyTorch {
    fn has_holders(&self) -> bool {
        true
    }

    fn pool_rules(&self) -> &'static PoolRules {
        &POOL_RULES
    }

    fn counters(&self) -> Option<[&'static str; 2]> {
        Some(["max_memory_reserved()", "max_memory_allocated()"])
    }

    fn purpose(&self, frames: &[Frame]) -> Purpose {
        purpose::purpose(frames)
    }

    fn maker(&self, frames: &[Frame]) -> Maker {
        purpose::maker(frames)
    }

    fn fix(&self, situation: Situation) -> String {
        situations::fix(situation)
    }

    fn phase(&self, frames: &[Frame]) -> Option<Phase> {
        libraries::phase(frames)
    }

    fn advice(&self, topic: Topic, stack: StackId, trace: &Trace) -> Option<&'static str> {
        advice::find(topic, libraries::Within::of(stack, trace))
    }

    fn forecast(
        &self,
        trace: &Trace,
        seen: (&PoolWatch, Option<&Workload>),
        pool: DevicePool,
        question: &Question,
    ) -> Result<Option<Forecast>> {
        forecast::forecast(trace, seen, pool, question)
    }

    fn outlooks(
        &self,
        trace: &Trace,
        seen: (&PoolWatch, &Workload),
        pool: DevicePool,
        changes: &[Change],
    ) -> Result<Vec<Option<Outlook>>> {
        forecast::outlooks(trace, seen, pool, changes)
    }
}

/// Fails if PyTorch would refuse this value of `PYTORCH_CUDA_ALLOC_CONF`.
pub(crate) fn check_alloc_conf(conf: &str) -> Result<()> {
    conf.parse::<Settings>().map(drop)
}
