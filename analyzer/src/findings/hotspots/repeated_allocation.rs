//! `repeated_allocation`: a site takes memory from the driver and gives it back, step after step.

use anyhow::Result;
use memtrace_format::{Memory, Nanos, Record, StackId};
use rustc_hash::FxHashMap;
use serde_json::json;

use super::too_few_steps;
use crate::base::units::{Bytes, Duration, SECOND, counted, percent, share};
use crate::findings::Evidence::Sentence;
use crate::findings::{Analysis, Draft, Findings, Kind, Severity, config};
use crate::frameworks::{self, Situation, Workload};
use crate::input::log::ProcessLog;
use crate::replay::{Amount, Block, Event, Flag, Observer, Replay, Session, Topics, Trace};
use crate::symbols::{Frame, SiteId};

config! {
    /// A site must allocate and free in at least this many steps.
    min_steps: u64 = 10,
    /// A site must allocate and free in at least this share of the steps.
    min_share_of_steps: f64 = 0.5,
    /// It is a warning from this much time in the driver's calls.
    warning_time: Duration = Duration(SECOND),
    /// A warning also needs that time to be this share of the run.
    warning_share: f64 = 0.05,
}

pub(super) struct RepeatedAllocation {
    config: Config,
    /// Time in the driver by allocating stack, for blocks that a pool may turn out to own.
    segment_ns: FxHashMap<StackId, Nanos>,
    /// A number for each line that flushes a pool, and for each stack that of its line.
    lines: FxHashMap<Option<Frame>, u32>,
    releases: FxHashMap<StackId, u32>,
    churns: FxHashMap<Cause, Churn>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Cause {
    Site(u32, SiteId),
    /// A pool's segments come and go because of the line that flushes them.
    Flush(u32, u32),
}

struct Churn {
    sample: Block,
    amount: Amount,
    steps: u64,
    last_step: u64,
    segment_ns: Nanos,
    /// The line unmaps memory under live tensors, so it gives that up on purpose.
    is_sleep: bool,
}

/// The driver's own pools and graphs reuse their memory.
fn reaches_the_allocator(block: &Block) -> bool {
    let is_pooled = matches!(block.kind(), Memory::Pooled | Memory::Graph | Memory::Imported);
    !is_pooled && !block.has(Flag::Tensor)
}

impl Observer for RepeatedAllocation {
    fn topics(&self) -> Topics {
        Topics::DRIVER_BLOCKS | Topics::ALLOCS
    }

    fn observe(&mut self, event: &Event, replay: &Replay) {
        let (block, dur) = match event {
            Event::Allocated { block, record: Record::Alloc(alloc) } => (block, alloc.dur),
            Event::Freed { block, record: Record::Free(free) } => (block, free.dur),
            _ => return,
        };
        if replay.in_stretch() && replay.accounts().device(block.dev).is_some_and(|d| d.has_pool())
        {
            let total = self.segment_ns.entry(block.stack()).or_default();
            *total = total.saturating_add(dur);
        }
    }

    #[inline]
    fn on_alloc(&mut self, block: &Block, trace: &Trace) {
        if !reaches_the_allocator(block) || !block.is_freed() || block.has(Flag::Abandoned) {
            return;
        }
        let step = trace.steps.of(block.born.seq);
        if trace.steps.span_after(step).is_some_and(|next| block.died.seq >= next.end.seq) {
            return;
        }
        let (cause, segment_ns) = if block.has(Flag::Segment) {
            let line = *self.releases.entry(block.free_stack()).or_insert_with_key(|&stack| {
                let next = self.lines.len() as u32;
                *self.lines.entry(trace.stacks.user_frame(stack)).or_insert(next)
            });
            (Cause::Flush(block.dev, line), self.segment_ns.remove(&block.stack()))
        } else {
            (Cause::Site(block.dev, trace.site_of(block)), None)
        };
        let churn = match self.churns.get_mut(&cause) {
            Some(churn) => churn,
            None => self.churns.entry(cause).or_insert(Churn {
                sample: *block,
                amount: Amount::default(),
                steps: 1,
                last_step: step,
                segment_ns: 0,
                is_sleep: false,
            }),
        };
        churn.amount += Amount::of(block);
        churn.is_sleep |= block.has(Flag::Slept);
        churn.segment_ns = churn.segment_ns.saturating_add(segment_ns.unwrap_or(0));
        if step != churn.last_step {
            churn.steps += 1;
            churn.last_step = step;
        }
    }
}

impl Analysis for RepeatedAllocation {
    const NAME: &'static str = "repeated_allocation";
    const KINDS: &'static [Kind] = &[Kind::RepeatedAllocation];
    const ABOUT: &'static str =
        "Sites that call the driver's allocator and free again on every step.";

    type Config = Config;

    fn new(config: Config, _: &Session, _: &ProcessLog) -> Self {
        let (segment_ns, lines, releases, churns) = Default::default();
        Self { config, segment_ns, lines, releases, churns }
    }

    fn finish(self, trace: &Trace, _: &Workload, findings: &mut Findings) -> Result<()> {
        let (config, sites) = (self.config, trace.by_site());
        let steps_seen =
            (trace.steps.last + 1).saturating_sub(trace.steps.of(trace.start.seq).max(1));
        if steps_seen < config.min_steps {
            findings.cannot_find(Self::KINDS, &too_few_steps(steps_seen, config.min_steps));
        }
        for Churn { sample, amount, steps, segment_ns, .. } in
            self.churns.into_values().filter(|churn| !churn.is_sleep)
        {
            if steps < config.min_steps || share(steps, steps_seen) < config.min_share_of_steps {
                continue;
            }
            let site =
                sample.account().and_then(|account| sites.get(&(account, trace.site_of(&sample))));
            let time = site.map_or(segment_ns, |site| site.api_ns);
            let run_share = share(time, trace.end.t - trace.origin().t);
            let is_costly = time >= config.warning_time.0 && run_share >= config.warning_share;
            let (calls, spent) = (counted(amount.blocks, "time"), Duration(time));
            let draft = Draft {
                severity: if is_costly { Severity::Warning } else { Severity::Info },
                bytes: Some(amount.bytes),
                count: amount.blocks,
                scope: sample.scope(),
                evidence: vec![Sentence(format!(
                    "{}, summed over {}. The driver's calls take {} of the run, and a free also waits for the device.",
                    Bytes(amount.bytes),
                    counted(steps.min(trace.steps.count()), "step"),
                    percent(run_share),
                ))],
                metrics: json!({ "api_time_ns": time, "share_of_run": run_share, "steps": steps }),
                ..Draft::new(
                    Kind::RepeatedAllocation,
                    format!("Allocates from the driver and frees {calls}, taking {spent}"),
                )
            };
            findings.push(match sample.account() {
                Some(account) => Draft {
                    suggestions: vec![
                        "Allocate once before the loop and reuse the buffer, or use stream-ordered allocation, which keeps a pool.".into(),
                    ],
                    ..draft.at(trace, account, sample.stack())
                },
                None => Draft {
                    device: Some(sample.dev),
                    stack: sample.free_stack(),
                    related: vec![("allocated again at", sample.stack())],
                    suggestions: vec![frameworks::of_pool(trace, sample.pool()).fix(Situation::FlushEachStep)],
                    ..draft
                },
            });
        }
        Ok(())
    }
}
