//! The blocks that were still held at a failure, though their work had ended.

use rustc_hash::FxHashSet;

use crate::frameworks::{self, Category, Holding, Maker, Phase, Tally, Topic, Workload};
use crate::measure::holders::{self, Holder};
use crate::measure::pools::{Failure, PoolEvents};
use crate::replay::savings::is_seen;
use crate::replay::{Block, Flag, StepSource, Trace};

/// More than it takes to make and fill a block or two.
const IDLE_RECORDS: u64 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reason {
    /// Made by an attempt that failed earlier, and not used since.
    EarlierFailure,
    Loaded,
    /// Last used before the program began to build another model.
    EarlierModel,
    Idle,
}

pub(super) struct DeadBlocks {
    /// That of the most bytes.
    pub reason: Reason,
    pub bytes: u64,
    /// Those with that reason, the most bytes first.
    pub holders: Vec<Holder>,
    pub holding: Option<Holding>,
}

struct Judge<'a> {
    trace: &'a Trace,
    workload: &'a Workload,
    now: u64,
    /// The last failure before this one that the program caught.
    earlier: Option<(u64, &'a Failure)>,
    rebuild: Option<u64>,
    whole_step: Option<u64>,
    /// A program with no model and no stated steps fails at a line that had not yet run.
    is_new_stage: bool,
}

impl DeadBlocks {
    /// `live` are the blocks at the failure. The log must show their uses.
    pub fn among(
        live: &[Block],
        failure: &Failure,
        events: &PoolEvents,
        trace: &Trace,
        workload: &Workload,
    ) -> Option<Self> {
        let dev = failure.account.device().filter(|_| trace.coverage.ops)?;
        let now = failure.at.seq;
        let before = events.failures.on(dev).filter(|it| it.at.seq < now).max_by_key(|it| it.at);
        let given_up = events.of(dev).give_ups.iter().copied().rfind(|&seq| seq < now);
        // Of the failures from one stack, only the last is kept.
        let earlier =
            given_up.map(|seq| (seq, before.filter(|it| it.at.seq == seq).unwrap_or(failure)));
        let (rebuild, whole_step) = (workload.phases.last_rebuild(now), trace.last_whole_step(now));
        let site = trace.sites.of(failure.stack);
        let is_new_stage = trace.passes.rounds() == 0
            && matches!(trace.steps.source, StepSource::None | StepSource::Allocation(_))
            && !trace.by_site().contains_key(&(failure.account, site));
        let judge = Judge { trace, workload, now, earlier, rebuild, whole_step, is_new_stage };

        let mut dead: Vec<_> = live.iter().map(|block| (judge.reason(block), block)).collect();
        // A data set's batches wait for their turn, and their line shows that by those just used.
        let busy = dead.iter().filter(|(reason, _)| reason.is_none());
        let busy: FxHashSet<_> = busy.map(|(_, block)| trace.sites.of(block.stack())).collect();
        dead.retain(|&(reason, block)| {
            reason.is_some_and(|it| {
                it != Reason::Idle || !busy.contains(&trace.sites.of(block.stack()))
            })
        });
        dead.sort_by_key(|&(reason, _)| reason);
        let bytes =
            |some: &[(_, &Block)]| some.iter().map(|it| it.1.size).fold(0, u64::saturating_add);
        let most = dead.chunk_by(|a, b| a.0 == b.0).max_by_key(|same| bytes(same))?;
        let blocks = most.iter().map(|&(_, block)| block);
        let holding = Tally::of(blocks.clone(), trace, workload).holding(true, trace);
        let holders = holders::of_blocks(trace, blocks);
        Some(Self { reason: most[0].0?, bytes: bytes(&dead), holders, holding })
    }

    pub fn evidence(&self) -> &'static str {
        match self.reason {
            Reason::EarlierFailure => {
                "An earlier attempt that failed made them, and nothing has used them since."
            }
            Reason::Loaded => {
                "They were loaded from a file, and nothing has used them since they were copied."
            }
            Reason::EarlierModel => {
                "Nothing has used them since the program began to build another model."
            }
            Reason::Idle => "The program has long gone on without them.",
        }
    }

    pub fn fix(&self, trace: &Trace) -> String {
        let Holder { site, stack, .. } = self.holders[0];
        let topic = match self.reason {
            Reason::EarlierFailure => Some(Topic::Traceback),
            Reason::Loaded => Some(Topic::LoadedCheckpoint),
            Reason::EarlierModel => Some(Topic::RetiredModel),
            Reason::Idle => None,
        };
        let main = self.holding.as_ref().and_then(Holding::main);
        let name = main.and_then(|(holder, _)| holder.name());
        let advice = |topic| frameworks::advice_for_holder(trace, stack, topic, name);
        topic.and_then(advice).unwrap_or_else(|| {
            let release = if trace.stacks.has_python(stack) { "Drop" } else { "Free" };
            let place = name.map_or_else(
                || format!("from {}", trace.sites.get(site).own_label()),
                |name| format!("in `{name}`"),
            );
            format!(
                "{release} the blocks {place} before this request, or move them to the host if they are needed later."
            )
        })
    }
}

impl Judge<'_> {
    fn reason(&self, block: &Block) -> Option<Reason> {
        let Self { trace, workload, .. } = *self;
        let category = workload.categories.of(block, trace);
        let hidden =
            [Flag::InPointerTable, Flag::Exported, Flag::SawCommunication, Flag::SawBlindLaunch];
        let is_hidden = hidden.into_iter().any(|flag| block.has(flag));
        if !is_seen(block) || category == Category::Workspace {
            return None;
        }
        let last_use = block.last_use().unwrap_or(block.born).seq;
        let is_state = matches!(
            category,
            Category::Parameters | Category::OptimizerState | Category::Gradients
        );
        let is_loaded = || frameworks::maker(trace, block.stack()) == Maker::Loader;
        let was_read = block.first_use() != block.last_use();
        let has_run = || workload.phases.at(last_use) != Some(Phase::Setup);
        match () {
            _ if !is_state && self.is_of_failed_attempt(block, last_use) => {
                Some(Reason::EarlierFailure)
            }
            _ if is_hidden => None,
            _ if self.rebuild.is_some_and(|at| last_use < at) && is_state && has_run() => {
                Some(Reason::EarlierModel)
            }
            _ if is_state => None,
            _ if was_read && is_loaded() && self.is_idle_since_set_up(last_use) => {
                Some(Reason::Loaded)
            }
            _ => self.is_idle(block, last_use, was_read).then_some(Reason::Idle),
        }
    }

    /// It was made in that attempt's step, under the same line of the program's outermost function.
    fn is_of_failed_attempt(&self, block: &Block, last_use: u64) -> bool {
        let Some((at, failure)) = self.earlier else { return false };
        let (stacks, steps) = (&self.trace.stacks, &self.trace.steps);
        let [own, failed] = [block.stack(), failure.stack].map(|stack| {
            let frames = stacks.python_frames(stack).map(|it| (it.file.clone(), it.line));
            frames.collect::<Vec<_>>()
        });
        // An error leaves the frames inside the one that catches it, so there must be two.
        let shared = own.iter().rev().zip(failed.iter().rev()).take_while(|(a, b)| a == b).count();
        last_use < at && steps.of(block.born.seq) == steps.of(at) && shared > 0 && own.len() > 1
    }

    /// Data that was loaded for training is read again in every pass.
    fn is_idle_since_set_up(&self, last_use: u64) -> bool {
        self.workload.phases.at(last_use).is_none_or(|phase| phase == Phase::Setup)
    }

    /// A block that each earlier step used is not past its last use. In a new stage, the program
    /// must have made other blocks since, and worked on them.
    fn is_idle(&self, block: &Block, last_use: u64, was_read: bool) -> bool {
        let is_in_no_step = self.whole_step.is_some_and(|start| last_use < start);
        let has_moved_on =
            block.has(Flag::Late) && self.now.saturating_sub(last_use) >= IDLE_RECORDS;
        is_in_no_step && (was_read || block.first_use().is_none() && self.trace.totals.launches > 0)
            || was_read && self.is_new_stage && has_moved_on
    }
}
