//! `memory_spike`: a few steps that rise far above the others and fall back.

use anyhow::Result;
use memtrace_format::StackId;
use serde_json::json;

use super::too_few_steps;
use crate::few_map::FewMap;
use crate::findings::{Analysis, Draft, Findings, Saving, config};
use crate::read::ProcessLog;
use crate::replay::savings::Remedy;
use crate::replay::{Account, Block, Observer, Point, ScopeId, Study, Topics, Trace};
use crate::units::{Bytes, MIB, counted, share};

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
}

pub(super) struct Spikes {
    config: Config,
    devices: FewMap<u32, Device>,
}

#[derive(Default)]
struct Device {
    live: u64,
    /// The steps that allocate.
    steps: Vec<StepPeak>,
    /// Where the current step ends, and the largest block born in it so far.
    step_end: u64,
    largest: Option<Cause>,
}

struct StepPeak {
    step: u64,
    bytes: u64,
    /// The largest block that the step allocated on the way to its peak.
    cause: Cause,
}

/// What is needed of a block. It is kept for every step, so it is small.
#[derive(Clone, Copy)]
struct Cause {
    size: u64,
    died: u64,
    stack: StackId,
    scope: ScopeId,
}

impl Cause {
    fn of(block: &Block) -> Self {
        Self { size: block.size, died: block.died.seq, stack: block.stack(), scope: block.scope() }
    }
}

impl Observer for Spikes {
    fn topics(&self) -> Topics {
        Topics::SWEEP
    }

    #[inline]
    fn born(&mut self, block: &Block, trace: &Trace) {
        let Some(Account::Device(dev)) = block.account() else { return };
        let device = self.devices.get_or_default(dev);
        device.live = device.live.saturating_add(block.size);
        if block.born.seq <= trace.start.seq {
            return;
        }
        if block.born.seq >= device.step_end {
            let Some(span) = trace.steps.span(trace.steps.of(block.born.seq)) else { return };
            (device.step_end, device.largest) = (span.end.seq, None);
            device.steps.push(StepPeak { step: span.first, bytes: 0, cause: Cause::of(block) });
        }
        let largest = device.largest.get_or_insert(Cause::of(block));
        if block.size > largest.size || largest.died < block.born.seq {
            *largest = Cause::of(block);
        }
        if let Some(peak) = device.steps.last_mut().filter(|peak| device.live > peak.bytes) {
            (peak.bytes, peak.cause) = (device.live, *largest);
        }
    }

    #[inline]
    fn died(&mut self, block: &Block, _: &Trace) {
        if let Some(Account::Device(dev)) = block.account() {
            let device = self.devices.get_or_default(dev);
            device.live = device.live.saturating_sub(block.size);
        }
    }
}

impl Analysis for Spikes {
    const NAME: &'static str = "memory_spike";
    const ABOUT: &'static str = "Short-lived rises far above the usual step's peak.";

    type Config = Config;

    fn new(config: Config, _: &Study, _: &ProcessLog) -> Self {
        Self { config, devices: FewMap::default() }
    }

    fn finish(self, trace: &Trace, findings: &mut Findings) -> Result<()> {
        if trace.steps.count() < MIN_STEPS as u64 {
            findings
                .cannot_find(Self::KINDS, &too_few_steps(trace.steps.count(), MIN_STEPS as u64));
        }
        for (&dev, device) in self.devices.iter().filter(|(_, it)| it.steps.len() >= MIN_STEPS) {
            let mut sorted: Vec<_> = device.steps.iter().map(|peak| peak.bytes).collect();
            sorted.sort_unstable();
            let [low, median, high] =
                [1, 2, 3].map(|quarter| sorted[(sorted.len() - 1) * quarter / 4]);
            let threshold = (median.saturating_add(self.config.min_bytes.0))
                .max((median as f64 * self.config.min_ratio) as u64)
                .max(high.saturating_add(((high - low) as f64 * self.config.min_spread) as u64));
            // Growth ends on its highest step too, but keeps what it took.
            let account = Account::Device(dev);
            let is_spike = |peak: &&StepPeak| {
                let is_kept = findings.piles_up(account, trace.sites.of(peak.cause.stack));
                peak.bytes >= threshold && peak.cause.died != Point::NEVER.seq && !is_kept
            };
            let spikes: Vec<_> = device.steps.iter().filter(is_spike).collect();
            if let Some(highest) = spikes.iter().max_by_key(|peak| peak.bytes) {
                let draft = draft(account, highest, &spikes, median, threshold, trace)?;
                findings.push(draft.at(trace, account, highest.cause.stack));
            }
        }
        Ok(())
    }
}

fn draft(
    account: Account,
    highest: &StepPeak,
    spikes: &[&StepPeak],
    median: u64,
    threshold: u64,
    trace: &Trace,
) -> Result<Draft> {
    let StepPeak { step, bytes, cause } = highest;
    let steps: Vec<_> = spikes.iter().map(|peak| peak.step).collect();
    let mut usual_size = 0;
    trace.each_block(|block| {
        if block.account() == Some(account)
            && trace.site_of(block) == trace.sites.of(cause.stack)
            && steps.binary_search(&trace.steps.of(block.born.seq)).is_err()
        {
            usual_size = usual_size.max(block.size);
        }
    })?;
    let ratio = share(*bytes, median);
    let usually = match usual_size {
        0 => "allocates nothing in other steps".into(),
        size => format!("takes at most {} in other steps", Bytes(size)),
    };
    Ok(Draft {
        confidence: 0.8,
        bytes: Some(bytes - median),
        count: spikes.len() as u64,
        scope: cause.scope,
        evidence: vec![format!(
            "{} of {} rose past {}. The largest block on the way up is {} from this line, which {usually}.",
            spikes.len(),
            counted(trace.steps.count(), "step"),
            Bytes(threshold),
            Bytes(cause.size),
        )],
        metrics: json!({
            "step": step,
            "spike_bytes": bytes,
            "median_bytes": median,
            "threshold_bytes": threshold,
            "steps": steps[..steps.len().min(STEPS_LISTED)],
        }),
        suggestions: vec![
            "Cap the size of this block, by limiting or splitting the largest inputs, or do this work in pieces.".into(),
        ],
        saving: Saving::ReplayAlone(Remedy::CapSize(usual_size)),
        ..Draft::new(Spikes::NAME, format!("Step {step} reaches {}, {ratio:.1} times the usual peak", Bytes(*bytes)))
    })
}
