//! Cuts a run into phases, by its libraries' frames and by what becomes of each forward pass.

use anyhow::Result;
use heck::ToSnakeCase;
use rustc_hash::FxHashSet;

use super::advice::Maker;
use super::categories::Categories;
use super::category::{Category, Purpose};
use super::intent::means_to_train;
use super::phase::Phase;
use crate::base::bookmark::Bookmark;
use crate::base::units::MIB;
use crate::replay::{Block, Flag, LayerIndex, Pass, Trace};
use crate::symbols::{Frame, Origin};

/// Words in the name of a user's function that runs a model.
const NAMES: [(Phase, &[&str]); 2] = [
    (
        Phase::Evaluation,
        &["eval", "evaluate", "evaluation", "val", "validate", "validation", "test"],
    ),
    (Phase::Generation, &["generate", "generation"]),
];

/// What the stack of one row of the usages says.
#[derive(Clone, Copy)]
struct Cue {
    /// Of any block.
    phase: Option<Phase>,
    /// Of one that a model makes. Code that only prepares data has such names too.
    by_name: Option<Phase>,
    /// It makes a model's weights, and no copy of them.
    builds: bool,
}

/// What the blocks of one forward pass say.
#[derive(Clone, Copy, Default)]
struct PassFacts {
    told: Option<Phase>,
    has_gradients: bool,
    /// A backward pass freed what autograd had saved of it.
    is_released: bool,
    /// A backward pass was the last to use some of it, as with `retain_graph=True`.
    is_read: bool,
}

#[derive(Default)]
pub(crate) struct Phases {
    /// Where each begins, in order. Empty where no model ran.
    starts: Vec<(u64, Phase)>,
    /// By the trace's passes.
    facts: Vec<PassFacts>,
    /// The program has trained, or was about to.
    pub trains: bool,
    bookmark: Bookmark,
}

impl Phases {
    pub(super) fn of(trace: &Trace, categories: &Categories) -> Result<Self> {
        let rows = 0..trace.usages.rows().len();
        let runs_a_model = |row| {
            !matches!(categories.purpose(row), Purpose::Data | Purpose::Closure | Purpose::Unknown)
        };
        if !rows.clone().any(runs_a_model) || !trace.coverage.times {
            return Ok(Self::default());
        }
        let trainers = functions_that_train(trace, categories);
        let cues: Vec<_> = rows.map(|row| Cue::of(row, &trainers, trace, categories)).collect();
        let trains =
            cues.iter().any(|cue| cue.phase == Some(Phase::Training)) || means_to_train(trace);
        let facts = vec![PassFacts::default(); trace.passes.all().len()];
        let mut phases = Self { starts: vec![(0, Phase::Setup)], facts, trains, ..Self::default() };
        trace.each_known_block(|block| {
            if block.account().is_some() {
                phases.add(block, cues[trace.usages.row_of(block)], trace, categories);
            }
        })?;
        let passes = phases.of_passes(trace, categories);
        phases.starts.extend(passes);
        phases.starts.sort_by_key(|&(seq, _)| seq);
        phases.starts.dedup_by_key(|&mut (_, phase)| phase);
        // A program that builds a module and then works without it has no phases that can be told.
        if phases.starts.len() == 1 && (trace.refused.is_empty() || trace.steps.count() > 0) {
            phases.starts.clear();
        }
        Ok(phases)
    }

    fn add(&mut self, block: &Block, cue: Cue, trace: &Trace, categories: &Categories) {
        let (seq, has_gradients) = (block.born.seq, !block.has(Flag::NoGrad));
        let in_backward = categories.backward.cover(seq);
        if let Some(index) = pass_of(block, trace).filter(|_| !in_backward) {
            let facts = &mut self.facts[index];
            let caches = !has_gradients && categories.of(block, trace) == Category::KvCache;
            let generates = (caches && !self.trains).then_some(Phase::Generation);
            facts.told = facts.told.or(cue.phase).or(cue.by_name).or(generates);
            facts.has_gradients |= has_gradients;
            facts.is_released |= categories.backward.cover(block.died.seq);
            let is_read = || categories.backward.cover_last_use(block);
            facts.is_read = facts.is_read || has_gradients && !facts.is_released && is_read();
            return;
        }
        let is_forward = categories.purpose(trace.usages.row_of(block)) == Purpose::Forward;
        // A fold has no passes, and nor has a log without layers.
        let lacks_pass = is_forward && (block.has(Flag::BornInFold) || self.facts.is_empty());
        let phase = match () {
            _ if in_backward => Some(Phase::Training),
            // A loss or a metric may be built anew in each step.
            _ if cue.builds && block.size >= MIB => Some(Phase::Setup),
            _ if lacks_pass => cue.phase.or(cue.by_name).or(Some(self.plain(has_gradients))),
            _ => cue.phase,
        };
        // The passes are merged in later, so a phase may begin again after one of them.
        let is_news = |phase: &Phase| {
            self.starts.last().is_none_or(|&(since, last)| {
                last != *phase || trace.passes.at(seq).is_some_and(|pass| since < pass.first)
            })
        };
        self.starts.extend(phase.filter(is_news).map(|phase| (seq, phase)));
    }

    fn plain(&self, has_gradients: bool) -> Phase {
        match (self.trains, has_gradients) {
            (false, _) => Phase::Inference,
            (true, true) => Phase::Training,
            (true, false) => Phase::Evaluation,
        }
    }

    /// Between two backward passes, several rounds that neither serves are an evaluation. A single
    /// one is a teacher's or a target network's.
    fn of_passes(&self, trace: &Trace, categories: &Categories) -> Vec<(u64, Phase)> {
        let backward = &categories.backward;
        let all: Vec<_> = trace.passes.all().iter().zip(&self.facts).collect();
        let next_backward = |pass: &Pass| backward.begun_by(pass.first);
        let (mut phases, count) = (Vec::new(), backward.starts().count());
        for between in all.chunk_by(|(a, _), (b, _)| next_backward(a) == next_backward(b)) {
            let (last, _) = between[between.len() - 1];
            let is_followed = next_backward(last) < count;
            let served = between.iter().filter(|(_, facts)| facts.is_released || facts.is_read);
            let trained: FxHashSet<_> = served.map(|(pass, _)| pass.round).collect();
            let is_idle = |(pass, facts): &&(&Pass, &PassFacts)| {
                // A head whose result no operator saves shows nothing, but the rest of its round does.
                if facts.has_gradients && trained.contains(&pass.round) {
                    return false;
                }
                let next = trace.passes.start_of(pass.round + 1).unwrap_or(u64::MAX);
                // A batch-size finder's attempt never reached its backward pass.
                let has_failed = facts.has_gradients
                    && is_followed
                    && trace.first_refusal(pass.first, next).is_some();
                !(facts.is_released || is_followed && pass.round == last.round || has_failed)
            };
            let mut idle = between.iter().filter(is_idle).map(|(pass, _)| pass.round);
            let is_a_loop = idle.next().zip(idle.last()).is_some_and(|(from, to)| from < to);
            phases.extend(between.iter().map(|pair @ (pass, facts)| {
                let phase = match facts.told {
                    _ if facts.is_released => Phase::Training,
                    Some(told) => told,
                    None if is_a_loop && is_idle(&pair) && count > 0 => Phase::Evaluation,
                    None => self.plain(facts.has_gradients || is_followed),
                };
                (pass.first, phase)
            }));
        }
        phases
    }

    /// The record at which each begins.
    pub fn starts(&self) -> &[(u64, Phase)] {
        &self.starts
    }

    pub fn at(&self, seq: u64) -> Option<Phase> {
        Some(self.starts[..self.begun_by(seq)].last()?.1)
    }

    fn begun_by(&self, seq: u64) -> usize {
        self.bookmark.partition_point(&self.starts, |&(start, _)| start <= seq)
    }

    /// Those that the records `from..to` are in, each once, in the order of `Phase`.
    pub fn during(&self, from: u64, to: u64) -> Vec<Phase> {
        let span = self.begun_by(from).saturating_sub(1)..self.begun_by(to.saturating_sub(1));
        let mut phases = Vec::from_iter(self.starts.get(span).into_iter().flatten().map(|it| it.1));
        phases.sort_unstable();
        phases.dedup();
        phases
    }

    /// Where the program last began to build a model, by this record, after it had run another.
    pub fn last_rebuild(&self, seq: u64) -> Option<u64> {
        let later = self.starts.get(1..self.begun_by(seq))?;
        Some(later.iter().rfind(|(_, phase)| *phase == Phase::Setup)?.0)
    }

    /// Whether a backward pass freed the graph of the forward pass that made a block. `None` for a
    /// block of no known pass.
    pub fn is_released(&self, block: &Block, trace: &Trace) -> Option<bool> {
        Some(self.facts.get(pass_of(block, trace)?)?.is_released)
    }

    /// Whether a backward pass has freed the graphs of several rounds, as one through time does.
    pub fn unrolls(&self, trace: &Trace, categories: &Categories) -> bool {
        let released = trace.passes.all().iter().zip(&self.facts).filter(|(_, it)| it.is_released);
        let passes: Vec<_> = released
            .map(|(pass, _)| (categories.backward.begun_by(pass.first), pass.round))
            .collect();
        passes.chunk_by(|a, b| a.0 == b.0).any(|same| same[same.len() - 1].1 >= same[0].1 + 3)
    }
}

/// Its index among the trace's passes.
fn pass_of(block: &Block, trace: &Trace) -> Option<usize> {
    let is_in_one = block.layer() != LayerIndex::NONE && !block.has(Flag::BornInFold);
    trace.passes.begun_by(block.born.seq).checked_sub(1).filter(|_| is_in_one)
}

impl Cue {
    fn of(
        row: usize,
        trainers: &FxHashSet<String>,
        trace: &Trace,
        categories: &Categories,
    ) -> Self {
        let stack = trace.usages.rows()[row].stack;
        let (framework, frames) = (super::of_stack(trace, stack), trace.stacks.frames(stack));
        let purpose = categories.purpose(row);
        let learns = matches!(purpose, Purpose::Backward | Purpose::Optimizer);
        let mut names = users_functions(&frames).filter(|name| !trainers.contains(*name));
        Self {
            phase: learns.then_some(Phase::Training).or_else(|| framework.phase(&frames)),
            by_name: names.find_map(named_phase),
            builds: purpose == Purpose::Weights && framework.maker(&frames) != Maker::Copy,
        }
    }
}

fn users_functions(frames: &[Frame]) -> impl Iterator<Item = &str> {
    frames.iter().filter(|frame| frame.origin == Origin::User).flat_map(|it| it.function.as_deref())
}

/// Their names say nothing of a phase: `test_training`, `fit_and_evaluate`.
fn functions_that_train(trace: &Trace, categories: &Categories) -> FxHashSet<String> {
    let rows = trace.usages.rows().iter().enumerate();
    let backward = rows.filter(|&(row, _)| categories.purpose(row) == Purpose::Backward);
    let mut names = FxHashSet::default();
    for (_, usage) in backward {
        names.extend(users_functions(&trace.stacks.frames(usage.stack)).map(String::from));
    }
    names
}

fn named_phase(function: &str) -> Option<Phase> {
    let name = function.to_snake_case();
    let has = |words: &[&str]| name.split('_').any(|word| words.contains(&word));
    NAMES.iter().find(|(_, words)| has(words) && !has(&["train"])).map(|&(phase, _)| phase)
}
