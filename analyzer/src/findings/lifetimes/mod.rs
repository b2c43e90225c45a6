//! The Lifetimes family: blocks that live longer than their use.
//!
//! Each rule collects `Cases` by site. What they share is decided here: which sites count, how far
//! the evidence is trusted, and when a finding is a warning.

mod applicable;
mod dead_write;
mod ends;
mod idleness;
mod redundant;
mod sites;
#[cfg(test)]
mod tests;

use anyhow::Result;
use memtrace_format::Memory;
use serde_json::{Value, json};

use self::applicable::Fix;
use self::sites::{Cases, SiteFacts};
use super::Evidence::Sentence;
use super::config::{SettingValue, split_list};
use super::{Analysis, Draft, Entry, Findings, Kind, Need, Subject, WarningThreshold, config};
use crate::base::units::{Bytes, MIB};
use crate::frameworks::Workload;
use crate::input::log::ProcessLog;
use crate::replay::{Block, Event, Flag, Mode, Observer, Replay, Session, Topics, Trace};
use crate::symbols::Marks;

pub(super) const ANALYSES: &[Entry] = &[Entry::of::<Lifetimes>()
    .needing(&[(Lifetimes::KINDS, Need::Uses), (Lifetimes::KINDS, Need::PoolContents)])];

const BLOCKS_OF_A_QUEUE: u64 = 16;

config! {
    /// Blocks smaller than this are left out.
    mem_size: Bytes = Bytes(0),
    /// The kinds to look for.
    inefficient_type: Kinds = Kinds(Lifetimes::KINDS.to_vec()),
    /// A block is idle when more launches, copies and memsets than this lie between two uses.
    idle_threshold: u64 = 3000,
    /// A warning needs a fix that lowers the peak by this much.
    warning_bytes: Bytes = Bytes(32 * MIB),
    /// A warning needs a fix that lowers the peak by this share.
    warning_share: f64 = 0.1,
    /// A warning needs a site that allocates in at most this many steps, or turns of a set-up loop.
    warning_max_steps: u64 = 2,
}

#[derive(Clone, Debug)]
pub(crate) struct Kinds(Vec<Kind>);

impl SettingValue for Kinds {
    const TYPE: &'static str = "list";

    fn parse(text: &str) -> Result<Self, String> {
        let kinds = split_list(text).map(|word| Kind::among(Lifetimes::KINDS, word, &[]));
        let kinds: Vec<_> = kinds.collect::<Result<_, _>>()?;
        if kinds.is_empty() { Err("name at least one kind".into()) } else { Ok(Self(kinds)) }
    }

    fn to_json(&self) -> Value {
        json!(self.0)
    }
}

/// A rule's finding for one site, before the shared judgement.
struct Verdict {
    cases: Cases,
    draft: Draft,
    /// The rule itself allows a warning.
    may_warn: bool,
}

struct Lifetimes {
    config: Config,
    sites: SiteFacts,
    ends: ends::Ends,
    idleness: idleness::Idleness,
    redundant: redundant::Redundant,
    dead_writes: dead_write::DeadWrites,
}

impl Observer for Lifetimes {
    fn topics(&self) -> Topics {
        Topics::OPS | Topics::LIFETIMES
    }

    fn observe(&mut self, event: &Event, replay: &Replay) {
        let Event::Op(op) = event else { return };
        for access in op.accesses {
            let Some(slot) = access.block else { continue };
            let idle = replay.idle_ops(slot);
            let has_waited =
                idle > self.config.idle_threshold && replay.block(slot).has(Flag::SurelyUsed);
            if (has_waited || access.mode == Mode::Write) && self.covers(replay.block(slot)) {
                if has_waited {
                    self.idleness.waited(slot, idle, replay);
                }
                self.dead_writes.used(slot, access, op, replay);
            }
        }
    }

    fn prepare(&mut self, trace: &Trace) {
        self.sites = SiteFacts::new(trace);
    }

    #[inline]
    fn on_alloc(&mut self, block: &Block, trace: &Trace) {
        if trace.totals.launches > 0 && self.covers(block) {
            let (site, step) = self.sites.on_alloc(block, trace);
            self.ends.on_alloc(block, site, step, self.sites.get(site).peak);
            self.redundant.on_alloc(block, site, step, self.sites.holds_peak(site));
        }
    }

    #[inline]
    fn on_free(&mut self, block: &Block, trace: &Trace) {
        if trace.totals.launches > 0 {
            self.redundant.on_free(block);
        }
    }
}

impl Lifetimes {
    /// The log shows no use of host memory, arrays or a graph's own allocations.
    fn covers(&self, block: &Block) -> bool {
        let is_watched = matches!(
            block.kind(),
            Memory::Device | Memory::Managed | Memory::Pooled | Memory::Physical
        );
        is_watched && block.size >= self.config.mem_size.0 && !block.has(Flag::Segment)
    }
}

impl Analysis for Lifetimes {
    const NAME: &'static str = "lifetimes";
    const ABOUT: &'static str = "Blocks that come too early, stay too long, lie idle or go unused.";
    const KINDS: &'static [Kind] = &[
        Kind::EarlyAllocation,
        Kind::LateDeallocation,
        Kind::TemporaryIdleness,
        Kind::UnusedAllocation,
        Kind::RedundantAllocation,
        Kind::DeadWrite,
    ];
    const ALIASES: &'static [&'static str] = &["inefficient"];

    type Config = Config;

    fn new(config: Config, _: &Session, _: &ProcessLog) -> Self {
        let (sites, ends, idleness, redundant, dead_writes) = Default::default();
        Self { config, sites, ends, idleness, redundant, dead_writes }
    }

    fn finish(self, trace: &Trace, workload: &Workload, findings: &mut Findings) -> Result<()> {
        let Self { config, sites, ends, idleness, redundant, dead_writes } = self;
        for kind in Self::KINDS.iter().filter(|kind| !config.inefficient_type.0.contains(kind)) {
            findings.cannot_find(&[*kind], "lifetimes.inefficient_type leaves it out");
        }
        if let Some(why) = why_unjudged(trace) {
            findings.not_measured("lifetimes", why);
            return Ok(());
        }
        let verdicts = [
            ends.verdicts(trace),
            idleness.verdicts(&sites, trace),
            redundant.verdicts(&sites, findings, trace),
            dead_writes.verdicts(&sites, trace),
        ];
        let worth =
            WarningThreshold { bytes: config.warning_bytes, share_of_peak: config.warning_share };
        for Verdict { cases, mut draft, may_warn } in verdicts.into_iter().flatten() {
            let (site, block) = (sites.get(cases.site), cases.largest);
            let tags = trace.stacks.tags(block.stack());
            let is_segment = tags.framework_pool && !block.has(Flag::Tensor);
            let is_opaque = tags.opaque_pool.is_some() && block.kind() == Memory::Pinned
                || trace.sites.is_opaque_pool(block.stack());
            let is_cache = tags.workspace || is_segment || is_opaque;
            let is_wanted = config.inefficient_type.0.contains(&draft.kind);
            // A window or a replay buffer keeps its blocks on purpose.
            let is_queue =
                site.steps > config.warning_max_steps && site.blocks_at_peak >= BLOCKS_OF_A_QUEUE;
            if is_cache || is_queue || !is_wanted || findings.piles_up(site.account, site.id) {
                continue;
            }
            let is_own_fix = match applicable::fix(draft.kind, &block, trace, workload) {
                Fix::None => continue,
                Fix::Plain => true,
                Fix::Library(fix) => {
                    draft.suggestions = vec![fix];
                    false
                }
            };
            let unseen = site.unseen.or(tags.communication.then_some(sites::COMMUNICATION));
            if let Some(reason) = unseen {
                draft.confidence = 0.3;
                draft.evidence.push(Sentence(format!(
                    "It may be used in ways that the log cannot show: {reason}."
                )));
            }
            // Until a process has ended, a block may yet be used.
            let is_settled = !cases.has_open_life
                || trace.health.ending.is_some() && !trace.is_cut
                || trace.steps.count() > 2;
            // In so short a run, what every step of a model does looks like something done once.
            let is_routine = is_own_fix
                && trace.steps.count() <= config.warning_max_steps
                && (tags.module_class.is_some()
                    || trace.stacks.has_mark(block.stack(), Marks::COPIES_WEIGHTS));
            let warns = may_warn
                && !is_routine
                && is_settled
                && unseen.is_none()
                && site.steps.max(cases.batches) <= config.warning_max_steps;
            draft.warn_if = warns.then_some(worth);
            draft.subject = Subject::memory(site.account);
            draft.metrics["allocating_steps"] = json!(site.steps);
            draft.metrics["used_unseen"] = json!(unseen);
            let (bytes, count) = (Some(cases.bytes()), cases.count);
            let draft = Draft { bytes, count, scope: block.scope(), ..draft };
            findings.push(draft.at(trace, site.account, block.stack()));
        }
        Ok(())
    }
}

fn why_unjudged(trace: &Trace) -> Option<&'static str> {
    if trace.totals.launches > 0 || trace.usages.rows().is_empty() {
        None
    } else if trace.coverage.leaves_out_ops() {
        Some(
            "MEMTRACE_EVENTS=memory leaves out the launches that show a block's use; record with `all`",
        )
    } else {
        Some("there are no kernel launches to show when a block is used")
    }
}
