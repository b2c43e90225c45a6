//! What memtrace asks of a framework. Each default is right for one of which nothing is known.

use anyhow::Result;
use memtrace_format::StackId;

use super::advice::{Maker, Situation, Topic};
use super::category::Purpose;
use super::change::Change;
use super::forecast::{Forecast, Outlook, Question};
use super::phase::Phase;
use super::workload::Workload;
use crate::measure::pools::{DevicePool, PoolRules, PoolWatch};
use crate::replay::Trace;
use crate::symbols::{Frame, FrameRules, Marks};

pub(crate) trait Framework: FrameRules {
    fn pool_rules(&self) -> &'static PoolRules {
        &PoolRules::PLAIN
    }

    /// The functions by which it gives its own peaks of reserved and of allocated bytes.
    fn counters(&self) -> Option<[&'static str; 2]> {
        None
    }

    /// Whether a census knows its tensors.
    fn has_holders(&self) -> bool {
        false
    }

    /// It alone picks and orders streams, by callbacks on the host that a log does not show.
    fn orders_its_streams(&self) -> bool {
        false
    }

    /// Why memory was allocated at these frames, innermost first.
    fn purpose(&self, _frames: &[Frame]) -> Purpose {
        Purpose::Unknown
    }

    /// What made a block that is kept, by the same frames.
    fn maker(&self, _frames: &[Frame]) -> Maker {
        Maker::Unknown
    }

    fn fix(&self, situation: Situation) -> String {
        situation.general_fix()
    }

    /// The phase that its libraries' frames show.
    fn phase(&self, _frames: &[Frame]) -> Option<Phase> {
        None
    }

    /// The fix for blocks from this stack. `None` where it has none that would apply.
    fn advice(&self, _topic: Topic, _stack: StackId, _trace: &Trace) -> Option<&'static str> {
        None
    }

    /// `None` if there is no model of its allocator, or no such pool. Changes need the workload.
    fn forecast(
        &self,
        _trace: &Trace,
        _seen: (&PoolWatch, Option<&Workload>),
        _pool: DevicePool,
        _question: &Question,
    ) -> Result<Option<Forecast>> {
        Ok(None)
    }

    /// For each of these changes alone, on the recorded card. `None` where it cannot be forecast.
    fn outlooks(
        &self,
        _trace: &Trace,
        _seen: (&PoolWatch, &Workload),
        _pool: DevicePool,
        changes: &[Change],
    ) -> Result<Vec<Option<Outlook>>> {
        Ok(vec![None; changes.len()])
    }
}

/// Stands for no framework, and for one that memtrace does not know.
pub(super) struct General;

impl FrameRules for General {
    fn key(&self) -> &'static str {
        "unknown"
    }

    fn name(&self) -> &'static str {
        "the framework"
    }

    fn owns(&self, _: &Frame) -> bool {
        false
    }

    fn marks(&self, _: &Frame) -> Marks {
        Marks::empty()
    }
}

impl Framework for General {}
