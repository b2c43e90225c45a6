//! What a program does with its memory: each block's category, and each moment's phase.

use std::collections::BTreeMap;

use anyhow::Result;
use memtrace_format::collections::FewMap;

use super::categories::Categories;
use super::phase::Phase;
use super::phases::Phases;
use super::shares::Shares;
use crate::replay::{Account, Block, Event, Flag, Observer, Replay, Topics, Trace};
use crate::symbols::Marks;

/// Watches both passes of a replay, and can then answer.
#[derive(Default)]
pub(crate) struct Workload {
    pub categories: Categories,
    pub phases: Phases,
    devices: FewMap<u32, InUse>,
}

#[derive(Default)]
struct InUse {
    live: u64,
    peaks: BTreeMap<Phase, u64>,
}

impl Observer for Workload {
    fn topics(&self) -> Topics {
        let has_phases = self.phases.at(0).is_some();
        self.categories.topics() | if has_phases { Topics::LIFETIMES } else { Topics::empty() }
    }

    fn observe(&mut self, event: &Event, replay: &Replay) {
        self.categories.observe(event, replay);
    }

    fn prepare(&mut self, trace: &Trace) {
        self.categories.prepare(trace);
        // If the blocks cannot be read, the lifetime pass that follows says so.
        self.phases = Phases::of(trace, &self.categories).unwrap_or_default();
    }

    #[inline]
    fn on_alloc(&mut self, block: &Block, trace: &Trace) {
        let Some(Account::Device(dev)) = block.account() else { return };
        let device = self.devices.get_or_default(dev);
        device.live = device.live.saturating_add(block.size);
        if let Some(phase) = self.phases.at(block.born.seq).filter(|_| block.born > trace.start) {
            let peak = device.peaks.entry(phase).or_default();
            *peak = device.live.max(*peak);
        }
    }

    #[inline]
    fn on_free(&mut self, block: &Block, _: &Trace) {
        if let Some(Account::Device(dev)) = block.account() {
            let device = self.devices.get_or_default(dev);
            device.live = device.live.saturating_sub(block.size);
        }
    }
}

impl Workload {
    /// The most in use in each phase. Of a log's folded part, only the run's own peak is known.
    pub fn phase_peaks(&self, dev: u32, trace: &Trace) -> BTreeMap<Phase, u64> {
        let mut peaks = self.devices.get(&dev).map(|it| it.peaks.clone()).unwrap_or_default();
        let in_use = trace.accounts.in_use(Account::Device(dev));
        peaks.extend(self.phases.at(in_use.peak_at.seq).map(|phase| (phase, in_use.peak)));
        peaks
    }

    /// The categories of what a device has in use at its peak.
    pub fn shares_at_peak(&self, dev: u32, trace: &Trace) -> Result<Shares> {
        let (account, mut shares) = (Account::Device(dev), Shares::default());
        let peak = trace.accounts.in_use(account).peak_at.seq;
        trace.each_live_at(peak, |block| {
            if block.account() == Some(account) {
                shares.add(block, self.categories.of(block, trace));
            }
        })?;
        Ok(shares)
    }

    pub fn has_run_backward(&self, from: u64, to: u64) -> bool {
        self.categories.backward.begun_by(from) < self.categories.backward.begun_by(to)
    }

    /// Autograd kept it for the backward pass that freed it.
    pub fn is_saved_for_backward(&self, block: &Block) -> bool {
        self.categories.backward.cover(block.died.seq)
    }

    pub fn is_read_by_backward(&self, block: &Block) -> bool {
        self.categories.backward.cover_last_use(block)
    }

    /// False if gradients were off when it was made.
    pub fn may_be_in_a_graph(&self, block: &Block, trace: &Trace) -> bool {
        !block.has(Flag::NoGrad) || trace.stacks.has_mark(block.stack(), Marks::COMPILED_GRAPH)
    }
}
