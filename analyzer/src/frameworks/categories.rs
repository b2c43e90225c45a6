//! Sorts blocks by what they are for, from their stacks and from when they live.

use anyhow::Result;
use memtrace_format::{ScopeSource, StackId, is_optimizer_step};
use rustc_hash::{FxHashMap, FxHashSet};

use super::category::{Category, Purpose};
use crate::replay::{Block, Event, Flag, Observer, Replay, ScopeNode, Topics, Trace};
use crate::symbols::Marks;

/// The calls of one kind of scope, as record numbers, in order. Nested calls are one.
#[derive(Default)]
struct Calls(Vec<(u64, u64)>);

impl Calls {
    fn add(&mut self, mut start: u64, end: u64) {
        while let Some((inner, _)) = self.0.pop_if(|(_, earlier_end)| *earlier_end >= start) {
            start = start.min(inner);
        }
        self.0.push((start, end));
    }

    fn begun_by(&self, seq: u64) -> usize {
        self.0.partition_point(|&(start, _)| start <= seq)
    }

    /// Whether a block outlives the call that made it. `None` if that call was not seen to end.
    fn outlived_by(&self, block: &Block) -> Option<bool> {
        let (_, end) = self.0[self.begun_by(block.born.seq).checked_sub(1)?];
        (block.born.seq <= end).then_some(block.died.seq > end)
    }
}

fn phase_of(scope: &ScopeNode) -> Option<Purpose> {
    match scope.source {
        ScopeSource::Backward => Some(Purpose::Backward),
        _ => is_optimizer_step(&scope.name).then_some(Purpose::Optimizer),
    }
}

fn purpose_of(stack: StackId, trace: &Trace) -> Purpose {
    match trace.stacks.tags(stack).workspace {
        true => Purpose::Workspace,
        false => super::of_stack(trace, stack).purpose(&trace.stacks.frames(stack)),
    }
}

/// What is known of all the blocks from one stack.
struct Source {
    purpose: Purpose,
    /// With no pool, each of a framework's tensors is a driver allocation.
    through_framework: bool,
    /// Its site allocates in more than one step.
    recurs: bool,
}

/// Watches a replay, and can sort its blocks once `prepare` has been called.
#[derive(Default)]
pub(crate) struct Categories {
    backward: Calls,
    optimizer: Calls,
    /// By row of the trace's usages.
    sources: Vec<Source>,
    /// The births of parameters that were made as plain tensors.
    plain_parameters: FxHashSet<u64>,
}

impl Observer for Categories {
    fn topics(&self) -> Topics {
        Topics::SCOPES
    }

    fn observe(&mut self, event: &Event, replay: &Replay) {
        let Event::ScopeClosed(call) = event else { return };
        match phase_of(replay.scopes.get(call.scope)) {
            Some(Purpose::Backward) => self.backward.add(call.start.seq, call.end.seq),
            Some(_) => self.optimizer.add(call.start.seq, call.end.seq),
            None => {}
        }
    }

    fn prepare(&mut self, trace: &Trace) {
        let rows = trace.usages.rows();
        let mut steps = FxHashMap::default();
        for row in rows.iter().filter(|row| row.allocated.blocks > 0) {
            let (first, last) = (trace.steps.of(row.first.seq), trace.steps.of(row.last.seq));
            let seen = steps.entry(trace.sites.of(row.stack)).or_insert((first, last));
            *seen = (first.min(seen.0), last.max(seen.1));
        }
        let sources = rows.iter().map(|row| Source {
            purpose: purpose_of(row.stack, trace),
            through_framework: trace.stacks.has_mark(row.stack, Marks::ALLOCATOR),
            recurs: steps.get(&trace.sites.of(row.stack)).is_some_and(|(first, last)| first < last),
        });
        self.sources = sources.collect();
        self.plain_parameters.clear();
        // If the blocks cannot be read, the lifetime pass that follows says so.
        self.plain_parameters = self.find_plain_parameters(trace).unwrap_or_default();
    }
}

impl Categories {
    /// For a block that has an account.
    pub fn of(&self, block: &Block, trace: &Trace) -> Category {
        let source = self.source(block, trace);
        if !block.has(Flag::Tensor) && !source.through_framework {
            return Category::Outside;
        }
        let kept_as = |category, calls, purpose| match is_kept(block, calls, purpose, trace) {
            true => category,
            false => Category::Temporaries,
        };
        let in_scope = || phase_of(trace.scopes.get(block.scope()));
        match Some(source.purpose).filter(|&p| p != Purpose::Unknown).or_else(in_scope) {
            Some(Purpose::Workspace) => Category::Workspace,
            Some(Purpose::Weights) => Category::Parameters,
            Some(Purpose::GradientBuckets) => Category::Gradients,
            Some(Purpose::Forward) => Category::Activations,
            Some(purpose @ Purpose::Backward) => {
                kept_as(Category::Gradients, &self.backward, purpose)
            }
            Some(purpose @ Purpose::Optimizer) => {
                kept_as(Category::OptimizerState, &self.optimizer, purpose)
            }
            Some(Purpose::Data) if source.recurs => Category::Inputs,
            _ if self.plain_parameters.contains(&block.born.seq) => Category::Parameters,
            _ if source.recurs && self.serves_one_backward(block) => Category::Activations,
            _ => Category::Other,
        }
    }

    fn source(&self, block: &Block, trace: &Trace) -> &Source {
        &self.sources[trace.usages.row_of(block)]
    }

    /// A loss written out in the loop saves tensors for backward, as a module's forward does.
    fn serves_one_backward(&self, block: &Block) -> bool {
        let passes = &self.backward;
        let next = passes.0.get(passes.begun_by(block.born.seq));
        next.is_some_and(|&(start, end)| (start..=end).contains(&block.died.seq))
    }

    /// A parameter outside any module looks like any tensor. But it is made once, is there
    /// for the last backward pass, and has a gradient of its size that no other parameter explains.
    fn find_plain_parameters(&self, trace: &Trace) -> Result<FxHashSet<u64>> {
        let Some(&(last_pass, _)) = self.backward.0.last() else {
            return Ok(FxHashSet::default());
        };
        let mut gradients = FxHashMap::<_, u64>::default();
        let (mut pass, mut in_pass) = (0, FxHashMap::<_, u64>::default());
        let mut known = FxHashMap::<_, u64>::default();
        let mut candidates = Vec::new();
        trace.each_block(|block| {
            if block.account().is_none() {
                return;
            }
            let shape = (block.dev, block.requested);
            match self.of(block, trace) {
                Category::Gradients => {
                    let this_pass = self.backward.begun_by(block.born.seq);
                    if std::mem::replace(&mut pass, this_pass) != this_pass {
                        in_pass.clear();
                    }
                    let count = in_pass.entry(shape).or_default();
                    *count += 1;
                    let most = gradients.entry(shape).or_default();
                    *most = (*most).max(*count);
                }
                _ if !block.is_live_at(last_pass) => {}
                Category::Parameters => *known.entry(shape).or_default() += 1,
                Category::Other if !self.source(block, trace).recurs => {
                    candidates.push((shape, block.born.seq));
                }
                _ => {}
            }
        })?;
        candidates.retain(|(shape, _)| {
            let claimed = known.entry(*shape).or_default();
            *claimed += 1;
            gradients.get(shape).is_some_and(|count| count >= claimed)
        });
        Ok(candidates.into_iter().map(|(_, born)| born).collect())
    }
}

/// A snapshot has no scopes, and there the stack of the free must tell.
fn is_kept(block: &Block, calls: &Calls, purpose: Purpose, trace: &Trace) -> bool {
    let freed_in_phase = || purpose_of(block.free_stack(), trace) == purpose;
    calls.outlived_by(block).unwrap_or_else(|| !block.is_freed() || !freed_in_phase())
}
