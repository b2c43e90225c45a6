//! `memory_spike`: a few steps that rise far above the others and fall back.

use anyhow::Result;
use bytemuck::{Pod, Zeroable};
use memtrace_format::collections::FewMap;
use memtrace_format::{Record, StackId};
use serde_json::json;

use super::{bounded_pile, too_few_steps};
use crate::base::units::{Bytes, MIB, counted, share};
use crate::findings::Evidence::Sentence;
use crate::findings::{Analysis, Draft, Findings, Kind, Saving, WarningThreshold, config};
use crate::frameworks::{Phase, Workload};
use crate::input::log::ProcessLog;
use crate::measure::pools::graphs::{GraphPools, Sign};
use crate::replay::savings::Remedy;
use crate::replay::{Account, Block, Event, Observer, Paged, Point, Replay, ScopeId, Session};
use crate::replay::{Topics, Trace};

/// The usual peak of a longer run is taken from about this many of its steps.
const STEPS_SAMPLED: u64 = 1 << 16;
const STEPS_LISTED: usize = 20;
/// Fewer have no quartiles.
const MIN_STEPS: usize = 4;

config! {
    /// A spike is at least this many times the median step's peak.
    min_ratio: f64 = 1.5,
    /// A spike is at least this far above the median step's peak.
    min_bytes: Bytes = Bytes(32 * MIB),
    /// A spike is at least this many interquartile ranges above the third quartile.
    min_spread: f64 = 1.5,
    /// Graphs that a loop keeps are a warning if they add `min_bytes` and this share of the peak.
    graphs_share: f64 = 0.1,
    /// Results that a loop keeps are a warning if they add this share of the peak.
    results_share: f64 = 0.5,
    /// Such results must also add this much.
    results_bytes: Bytes = Bytes(256 * MIB),
}

pub(super) struct Spikes {
    config: Config,
    devices: FewMap<u32, Device>,
    /// `None` in a run that made no graph.
    graph_pools: Option<GraphPools>,
}

#[derive(Default)]
struct Device {
    live: u64,
    /// The part of that in graphs' pools, and the most that this has been.
    in_graphs: u64,
    most_in_graphs: u64,
    /// The steps that allocate.
    steps: Paged<StepPeak>,
    /// Where the current step ends, and the largest block born in it so far.
    step_end: u64,
    largest: Option<Cause>,
}

#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
struct StepPeak {
    step: u64,
    bytes: u64,
    /// With the memory that a graph's launch uses, though no tensor is live in it.
    with_graphs: u64,
    /// The largest block that the step allocated on the way to its peak.
    cause: Cause,
}

/// What is needed of a block. It is kept for every step, so it is small.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
struct Cause {
    size: u64,
    died: u64,
    stack: u32,
    scope: u32,
}

impl Cause {
    fn of(block: &Block) -> Self {
        let (stack, scope) = (block.stack().0, block.scope().0);
        Self { size: block.size, died: block.died.seq, stack, scope }
    }

    fn stack(&self) -> StackId {
        StackId(self.stack)
    }
}

/// The median step's peak, and the least that is a spike.
struct Usual {
    median: u64,
    threshold: u64,
}

impl Spikes {
    /// The block's size if it is in a graph's pool, else 0.
    #[inline]
    fn graph_bytes(&mut self, block: &Block, trace: &Trace) -> u64 {
        let holds =
            |pools: &mut GraphPools| pools.hold(Sign::of(block), block.stack(), &trace.stacks);
        if self.graph_pools.as_mut().is_some_and(holds) { block.size } else { 0 }
    }

    fn usual(&self, steps: &Paged<StepPeak>, figure: fn(StepPeak) -> u64) -> Usual {
        // Sampled irregularly, so that the sample cannot line up with something periodic.
        let share = (u64::MAX / steps.len() as u64).saturating_mul(STEPS_SAMPLED);
        let is_sampled = |index: u64| index.wrapping_mul(0x9e37_79b9_7f4a_7c15) <= share;
        let sample = steps.iter().zip(0..).filter(|&(_, index)| is_sampled(index));
        let mut sorted: Vec<_> = sample.map(|(peak, _)| figure(peak)).collect();
        sorted.sort_unstable();
        let [low, median, high] = [1, 2, 3].map(|quarter| sorted[(sorted.len() - 1) * quarter / 4]);
        let threshold = (median.saturating_add(self.config.min_bytes.0))
            .max((median as f64 * self.config.min_ratio) as u64)
            .max(high.saturating_add(((high - low) as f64 * self.config.min_spread) as u64));
        Usual { median, threshold }
    }
}

impl Observer for Spikes {
    fn topics(&self) -> Topics {
        Topics::LIFETIMES | Topics::RECORDS
    }

    fn observe(&mut self, event: &Event, _: &Replay) {
        if let Event::Record(Record::Graph(_)) = event {
            self.graph_pools.get_or_insert_default();
        }
    }

    #[inline]
    fn on_alloc(&mut self, block: &Block, trace: &Trace) {
        let Some(Account::Device(dev)) = block.account() else { return };
        let graph_bytes = self.graph_bytes(block, trace);
        let device = self.devices.get_or_default(dev);
        device.live = device.live.saturating_add(block.size);
        device.in_graphs = device.in_graphs.saturating_add(graph_bytes);
        device.most_in_graphs = device.most_in_graphs.max(device.in_graphs);
        if block.born.seq <= trace.start.seq {
            return;
        }
        if block.born.seq >= device.step_end {
            let Some(span) = trace.steps.span(trace.steps.of(block.born.seq)) else { return };
            (device.step_end, device.largest) = (span.end.seq, None);
            device.steps.push(StepPeak {
                step: span.first,
                cause: Cause::of(block),
                ..StepPeak::default()
            });
        }
        let largest = device.largest.get_or_insert(Cause::of(block));
        if block.size > largest.size || largest.died < block.born.seq {
            *largest = Cause::of(block);
        }
        let Some(peak) = device.steps.last_mut() else { return };
        if device.live > peak.bytes {
            (peak.bytes, peak.cause) = (device.live, *largest);
        }
        let unseen = device.most_in_graphs - device.in_graphs;
        peak.with_graphs = peak.with_graphs.max(device.live.saturating_add(unseen));
    }

    #[inline]
    fn on_free(&mut self, block: &Block, trace: &Trace) {
        if let Some(Account::Device(dev)) = block.account() {
            let graph_bytes = self.graph_bytes(block, trace);
            let device = self.devices.get_or_default(dev);
            device.live = device.live.saturating_sub(block.size);
            device.in_graphs = device.in_graphs.saturating_sub(graph_bytes);
        }
    }
}

impl Analysis for Spikes {
    const NAME: &'static str = "memory_spike";
    const KINDS: &'static [Kind] = &[Kind::MemorySpike];
    const ABOUT: &'static str = "Short-lived rises far above the usual step's peak.";

    type Config = Config;

    fn new(config: Config, _: &Session, _: &ProcessLog) -> Self {
        Self { config, devices: FewMap::default(), graph_pools: None }
    }

    fn finish(self, trace: &Trace, workload: &Workload, findings: &mut Findings) -> Result<()> {
        if trace.steps.count() < MIN_STEPS as u64 {
            findings
                .cannot_find(Self::KINDS, &too_few_steps(trace.steps.count(), MIN_STEPS as u64));
        }
        let Config { min_bytes, graphs_share, results_share, results_bytes, .. } = self.config;
        let limits = bounded_pile::Limits {
            graphs: WarningThreshold { bytes: min_bytes, share_of_peak: graphs_share },
            results: WarningThreshold { bytes: results_bytes, share_of_peak: results_share },
        };
        for (&dev, device) in self.devices.iter() {
            if let Some(draft) = bounded_pile::draft(dev, &limits, findings, trace, workload)? {
                findings
                    .note_piling(Some(dev), draft.site.iter().chain(&draft.other_sites).copied());
                findings.push(draft);
            }
            if device.steps.len() < MIN_STEPS {
                continue;
            }
            let usual = self.usual(&device.steps, |peak| peak.bytes);
            // Counting graphs' pools keeps a step that captures a graph from being a spike: each
            // later launch uses the same memory, with no live tensor to show it.
            let with_graphs = self.usual(&device.steps, |peak| peak.with_graphs);
            // Growth also peaks in its last step, but is no spike: it does not free what it took.
            let account = Account::Device(dev);
            // A step that has an evaluation in it is not comparable with one that has none.
            let is_other_work = |seq| {
                let phase = workload.phases.at(seq);
                workload.phases.trains && phase.is_some_and(|phase| phase != Phase::Training)
            };
            let is_spike = |peak: &StepPeak| {
                peak.bytes >= usual.threshold
                    && peak.with_graphs >= with_graphs.threshold
                    && peak.cause.died != Point::NEVER.seq
                    && !is_other_work(peak.cause.died)
                    && !findings.piles_up(account, trace.sites.of(peak.cause.stack()))
            };
            let spikes = || device.steps.iter().filter(is_spike);
            if let Some(highest) = spikes().max_by_key(|peak| peak.bytes) {
                let draft = draft(account, highest, || spikes().map(|it| it.step), &usual, trace)?;
                findings.push(draft.at(trace, account, highest.cause.stack()));
            }
        }
        Ok(())
    }
}

/// `steps` gives the numbers of all the spikes, in order.
fn draft<Numbers: Iterator<Item = u64>>(
    account: Account,
    StepPeak { step, bytes, cause, .. }: StepPeak,
    steps: impl Fn() -> Numbers,
    &Usual { median, threshold }: &Usual,
    trace: &Trace,
) -> Result<Draft> {
    let (count, mut coming, mut usual_size) = (steps().count(), steps().peekable(), 0);
    trace.each_block(|block| {
        if block.account() == Some(account) && trace.site_of(block) == trace.sites.of(cause.stack())
        {
            let step = trace.steps.of(block.born.seq);
            while coming.next_if(|&spike| spike < step).is_some() {}
            if coming.peek() != Some(&step) {
                usual_size = usual_size.max(block.size);
            }
        }
    })?;
    let ratio = share(bytes, median);
    let usually = match usual_size {
        0 => "allocates nothing in other steps".into(),
        size => format!("takes at most {} in other steps", Bytes(size)),
    };
    Ok(Draft {
        confidence: 0.8,
        bytes: Some(bytes - median),
        count: count as u64,
        scope: ScopeId(cause.scope),
        evidence: vec![Sentence(format!(
            "{} of {} rose past {}. The largest block on the way up is {} from this line, which {usually}.",
            count,
            counted(trace.steps.count(), "step"),
            Bytes(threshold),
            Bytes(cause.size),
        ))],
        metrics: json!({
            "step": step,
            "spike_bytes": bytes,
            "median_bytes": median,
            "threshold_bytes": threshold,
            "steps": steps().take(STEPS_LISTED).collect::<Vec<_>>(),
        }),
        suggestions: vec![
            "Cap the size of this block, by limiting or splitting the largest inputs, or do this work in pieces.".into(),
        ],
        saving: Saving::ReplayAlone(Remedy::CapSize(usual_size)),
        ..Draft::new(Kind::MemorySpike, format!("Step {step} reaches {}, {ratio:.1} times the usual peak", Bytes(bytes)))
    })
}
