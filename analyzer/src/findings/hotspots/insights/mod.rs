//! Insights into scopes and kernels: which are slow or erratic, and what scopes do with memory.
//!
//! All are info. Something comes first in every run, so each must also lead by a margin.

mod scopes;
#[cfg(test)]
mod tests;
mod times;

use std::collections::BTreeMap;

use anyhow::Result;
use memtrace_format::{ScopeSource, StackId};
use rustc_hash::FxHashMap;

use self::scopes::ScopeCalls;
use crate::base::statistics::PairStats;
use crate::base::units::{Bytes, Duration, MIB};
use crate::findings::{Analysis, Findings, Kind, config};
use crate::frameworks::Workload;
use crate::input::log::ProcessLog;
use crate::replay::WorkKind;
use crate::replay::{Event, KernelIndex, Observer, Replay, ScopeId, Session, Topics, Trace};

config! {
    /// A scope or kernel needs this many calls after its first, which warms up and is left out.
    min_calls: u64 = 2,
    /// How many scopes, and how many kernels, each kind may name.
    top: usize = 3,
    /// A slow or memory-intensive one is above this quantile of its peers.
    quantile: f64 = 0.9,
    /// It is also this many times the median of the others.
    min_factor: f64 = 3.0,
    /// A slow or erratic one takes at least this share of its peers' time.
    min_share: f64 = 0.05,
    /// A slow scope's mean time, and an erratic scope's deviation, are at least this.
    min_time: Duration = Duration(1_000_000),
    /// Time is erratic when its standard deviation is above this share of its mean.
    variation: f64 = 0.5,
    /// Less memory than this in a call is not worth a finding.
    min_bytes: Bytes = Bytes(MIB),
    /// A call is wasteful when it keeps under this share of its temporary peak.
    kept_share: f64 = 0.5,
    /// Time and memory are correlated when Pearson's r is beyond this.
    correlation: f64 = 0.7,
    /// A correlation needs this many calls.
    min_correlated_calls: u64 = 10,
}

#[derive(Default)]
struct KernelCalls {
    stack: StackId,
    dev: u32,
    /// Device time against thread blocks in the grid.
    series: PairStats,
}

pub(super) struct Insights {
    config: Config,
    scopes: BTreeMap<ScopeId, ScopeCalls>,
    kernels: FxHashMap<KernelIndex, KernelCalls>,
}

impl Observer for Insights {
    fn topics(&self) -> Topics {
        Topics::SCOPES | Topics::TIMES
    }

    fn observe(&mut self, event: &Event, replay: &Replay) {
        match *event {
            // The program did not choose these, and they end before the device's work does.
            Event::ScopeClosed(call)
                if replay.scopes.get(call.scope).source == ScopeSource::Execution => {}
            Event::ScopeClosed(call) => {
                let own = self.scopes.entry(call.scope).or_default();
                own.add(call, &self.config);
                let parent = replay.scopes.get(call.scope).parent;
                if parent != ScopeId::ROOT {
                    self.scopes.entry(parent).or_default().add_child(call);
                }
            }
            Event::Timed { work, dur, .. } => {
                let WorkKind::Launch { kernel, grid, .. } = work.kind else { return };
                let blocks = grid.iter().map(|side| f64::from(*side)).product();
                let first =
                    || KernelCalls { stack: work.stack, dev: work.dev, ..Default::default() };
                let later = |calls: &mut KernelCalls| calls.series.add(blocks, dur as f64);
                self.kernels.entry(kernel).and_modify(later).or_insert_with(first);
            }
            _ => {}
        }
    }
}

impl Analysis for Insights {
    const NAME: &'static str = "insights";
    const ABOUT: &'static str =
        "Scopes and kernels that are slow or erratic, and scopes that are heavy on memory.";
    const KINDS: &'static [Kind] = &[
        Kind::SlowFunction,
        Kind::TimeVariance,
        Kind::InefficientAllocation,
        Kind::MemoryIntensive,
        Kind::TimeMemoryCorrelation,
    ];

    type Config = Config;

    fn new(config: Config, _: &Session, _: &ProcessLog) -> Self {
        Self { config, scopes: BTreeMap::new(), kernels: FxHashMap::default() }
    }

    fn finish(mut self, trace: &Trace, _: &Workload, findings: &mut Findings) -> Result<()> {
        let (config, enough) = (&self.config, self.config.min_calls.max(1));
        self.scopes.retain(|_, scope| scope.whole.count() >= enough);
        let kernels = BTreeMap::from_iter(self.kernels);
        let kernels = kernels.iter().filter(|(_, kernel)| kernel.series.count() >= enough);
        let kernels: Vec<_> =
            kernels.map(|(index, calls)| times::Timed::kernel(trace, *index, calls)).collect();
        let scopes = self.scopes.iter();
        let scopes: Vec<_> =
            scopes.map(|(id, calls)| times::Timed::scope(trace, *id, calls, config)).collect();
        note_limits(&self.scopes, !kernels.is_empty(), config, findings);
        for peers in [&scopes, &kernels] {
            times::judge(peers, config, findings);
        }
        scopes::judge(trace, &self.scopes, config, findings);
        Ok(())
    }
}

/// Names the kinds that have nothing to judge.
fn note_limits(
    scopes: &BTreeMap<ScopeId, ScopeCalls>,
    has_timed_kernels: bool,
    config: &Config,
    findings: &mut Findings,
) {
    if config.top == 0 {
        findings.cannot_find(Insights::KINDS, "insights.top is 0");
    }
    if scopes.is_empty() {
        let why = "no scope repeats often enough";
        findings.cannot_find(&[Kind::InefficientAllocation, Kind::MemoryIntensive], why);
    }
    if scopes.is_empty() && !has_timed_kernels {
        let why = "no scope repeats often enough, nor any kernel that MEMTRACE_GPU_TIME=1 timed";
        findings.cannot_find(&[Kind::SlowFunction, Kind::TimeVariance], why);
    }
    if scopes.values().all(|scope| scope.calls < config.min_correlated_calls) {
        let why = format!("no scope has {} calls", config.min_correlated_calls);
        findings.cannot_find(&[Kind::TimeMemoryCorrelation], &why);
    }
}

impl Config {
    /// The indices of the values that stand out, highest first, each with the others' median.
    fn outliers(&self, values: &[f64]) -> Vec<(usize, f64)> {
        let mut order: Vec<usize> = (0..values.len()).collect();
        order.sort_by(|a, b| values[*a].total_cmp(&values[*b]));
        let Some(last) = order.len().checked_sub(1).filter(|last| *last > 0) else {
            return Vec::new();
        };
        let place = self.quantile.clamp(0.0, 1.0) * last as f64;
        let [below, above] = [place.floor(), place.ceil()].map(|rank| values[order[rank as usize]]);
        let (threshold, median) =
            (below + (above - below) * place.fract(), values[order[(last - 1) / 2]]);
        let stands_out = |index: &usize| {
            values[*index] > threshold && values[*index] >= self.min_factor * median
        };
        order.into_iter().rev().filter(stands_out).map(|index| (index, median)).collect()
    }
}
