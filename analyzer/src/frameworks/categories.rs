//! Sorts blocks by what they are for, from their stacks and from when they live.

use anyhow::Result;
use memtrace_format::{ScopeSource, StackId, is_optimizer_step};
use rustc_hash::{FxHashMap, FxHashSet};

use super::advice::Maker;
use super::category::{Category, Purpose};
use super::intent::means_to_train;
use crate::base::bookmark::Bookmark;
use crate::replay::{Block, Event, Flag, Observer, Replay, ScopeNode, Topics, Trace};
use crate::symbols::Marks;

/// The calls of one kind of scope, as record numbers, in order. Nested calls are one.
#[derive(Default)]
pub(super) struct Calls(Vec<(u64, u64)>, Bookmark);

impl Calls {
    fn add(&mut self, mut start: u64, end: u64) {
        while let Some((inner, _)) = self.0.pop_if(|(_, earlier_end)| *earlier_end >= start) {
            start = start.min(inner);
        }
        self.0.push((start, end));
    }

    pub fn begun_by(&self, seq: u64) -> usize {
        self.1.partition_point(&self.0, |&(start, _)| start <= seq)
    }

    pub fn cover(&self, seq: u64) -> bool {
        self.0[..self.begun_by(seq)].last().is_some_and(|&(_, end)| seq <= end)
    }

    pub fn cover_last_use(&self, block: &Block) -> bool {
        block.last_use().is_some_and(|used| self.cover(used.seq))
    }

    pub fn all(&self) -> &[(u64, u64)] {
        &self.0
    }

    pub fn starts(&self) -> impl Iterator<Item = u64> {
        self.0.iter().map(|&(start, _)| start)
    }

    /// Whether a block outlives the call that made it. `None` if that call was not seen to end.
    fn outlived_by(&self, block: &Block) -> Option<bool> {
        let (_, end) = self.0[self.begun_by(block.born.seq).checked_sub(1)?];
        (block.born.seq <= end).then_some(block.died.seq > end)
    }
}

fn purpose_of_scope(scope: &ScopeNode) -> Option<Purpose> {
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
    /// What its blocks taken together show them to be.
    proven: Option<Category>,
}

/// Watches a replay, and can sort its blocks once `prepare` has been called.
#[derive(Default)]
pub(crate) struct Categories {
    pub(super) backward: Calls,
    pub(super) optimizer: Calls,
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
        match purpose_of_scope(replay.scopes.get(call.scope)) {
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
            proven: None,
        });
        self.sources = sources.collect();
        // A model with no modules that fails in its first forward pass has nothing else to show it.
        if self.backward.0.is_empty() && trace.passes.all().is_empty() && means_to_train(trace) {
            let computes = |stack| super::maker(trace, stack) == Maker::Computation;
            for (source, row) in self.sources.iter_mut().zip(rows) {
                if source.purpose == Purpose::Unknown && computes(row.stack) {
                    source.purpose = Purpose::Forward;
                }
            }
        }
        self.plain_parameters.clear();
        // If the blocks cannot be read, the lifetime pass that follows says so.
        self.plain_parameters = self.find_plain_parameters(trace).unwrap_or_default();
        if !trace.shapes.is_empty() {
            let caches = self.find_kv_caches(trace).unwrap_or_default();
            caches.into_iter().for_each(|row| self.sources[row].proven = Some(Category::KvCache));
            for row in self.find_casts_of_weights(trace).unwrap_or_default() {
                self.sources[row].proven = Some(Category::AutocastWeights);
            }
        }
    }
}

impl Categories {
    /// For a block that has an account.
    pub fn of(&self, block: &Block, trace: &Trace) -> Category {
        let source = self.source(block, trace);
        if !block.has(Flag::Tensor) && !source.through_framework {
            return Category::Outside;
        }
        if let Some(category) = source.proven {
            return category;
        }
        let kept_as = |category, calls, purpose| match is_kept(block, calls, purpose, trace) {
            true => category,
            false => Category::Temporaries,
        };
        let in_scope = || purpose_of_scope(trace.scopes.get(block.scope()));
        match Some(source.purpose).filter(|&p| p != Purpose::Unknown).or_else(in_scope) {
            Some(Purpose::Workspace) => Category::Workspace,
            Some(Purpose::Weights) => Category::Parameters,
            Some(Purpose::GradientBuckets) => Category::Gradients,
            Some(Purpose::Forward | Purpose::Autocast) => Category::Activations,
            Some(Purpose::KvCache) => Category::KvCache,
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

    /// What a request that failed was for, as far as its stack tells.
    pub fn of_request(stack: StackId, trace: &Trace) -> Category {
        match purpose_of(stack, trace) {
            Purpose::Workspace => Category::Workspace,
            Purpose::Weights => Category::Parameters,
            Purpose::GradientBuckets => Category::Gradients,
            Purpose::Forward | Purpose::Autocast => Category::Activations,
            Purpose::KvCache => Category::KvCache,
            Purpose::Backward | Purpose::Optimizer => Category::Temporaries,
            Purpose::Data | Purpose::Closure | Purpose::Unknown => Category::Other,
        }
    }

    pub fn is_optimizers(stack: StackId, trace: &Trace) -> bool {
        purpose_of(stack, trace) == Purpose::Optimizer
    }

    /// Of a row of the trace's usages.
    pub(super) fn purpose(&self, row: usize) -> Purpose {
        self.sources[row].purpose
    }

    /// How many backward passes had begun when a block was made.
    pub(super) fn backward_passes_before(&self, block: &Block) -> usize {
        self.backward.begun_by(block.born.seq)
    }

    /// The rows of a cache that is written by hand: each forward pass joins a layer's keys to those
    /// that the last pass left, and drops those.
    fn find_kv_caches(&self, trace: &Trace) -> Result<Vec<usize>> {
        const FEWEST_JOINS: u32 = 2;
        let joins = |row: usize| {
            let stack = trace.usages.rows()[row].stack;
            self.sources[row].purpose == Purpose::Forward
                && super::maker(trace, stack) == Maker::Concatenation
        };
        let mut counts: FxHashMap<_, _> =
            (0..self.sources.len()).filter(|&row| joins(row)).map(|row| (row, 0)).collect();
        if counts.is_empty() {
            return Ok(Vec::new());
        }
        let mut latest = FxHashMap::<_, Block>::default();
        trace.each_known_block(|block| {
            let row = block.account().map(|_| trace.usages.row_of(block));
            let Some((row, count)) = row.and_then(|row| Some((row, counts.get_mut(&row)?))) else {
                return;
            };
            let Some(last) = latest.insert((row, block.layer()), *block) else { return };
            let is_next_pass = trace.passes.begun_by(last.born.seq)
                < trace.passes.begun_by(block.born.seq)
                && self.backward_passes_before(&last) == self.backward_passes_before(block);
            let [before, now] = [&last, block].map(|it| trace.shapes.get(it.shape()));
            let is_longer = before.zip(now).is_some_and(|(before, now)| {
                let changed = before.dims.iter().zip(&now.dims).filter(|(a, b)| a != b);
                changed.count() == 1 && before.items() < now.items()
            });
            let replaces = last.is_freed() && last.is_live_at(block.born.seq);
            *count += u32::from(is_next_pass && replaces && is_longer);
        })?;
        Ok(counts
            .into_iter()
            .filter(|&(_, count)| count >= FEWEST_JOINS)
            .map(|(row, _)| row)
            .collect())
    }

    /// Autocast casts each argument of an operator at a place of its own. The rows of its weights
    /// are those whose every block has the dims of some parameter.
    fn find_casts_of_weights(&self, trace: &Trace) -> Result<Vec<usize>> {
        if !self.sources.iter().any(|source| source.purpose == Purpose::Autocast) {
            return Ok(Vec::new());
        }
        let (mut parameters, mut casts) = (FxHashSet::default(), FxHashMap::default());
        trace.each_known_block(|block| {
            let Some(shape) = block.account().and_then(|_| trace.shapes.get(block.shape())) else {
                return;
            };
            if self.source(block, trace).purpose == Purpose::Autocast {
                *casts.entry(trace.usages.row_of(block)).or_insert(true) &=
                    parameters.contains(&shape.dims);
            } else if self.of(block, trace) == Category::Parameters {
                parameters.insert(&shape.dims);
            }
        })?;
        Ok(casts.into_iter().filter_map(|(row, is_weights)| is_weights.then_some(row)).collect())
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
        let size = |block: &Block| (block.dev, block.requested);
        let category = |block: &Block| block.account().map(|_| self.of(block, trace));
        let (mut known, mut candidates) = (FxHashMap::<_, u64>::default(), Vec::new());
        trace.each_live_at(last_pass, |block| match category(block) {
            Some(Category::Parameters) => *known.entry(size(block)).or_default() += 1,
            Some(Category::Other) if !self.source(block, trace).recurs => {
                candidates.push((size(block), block.born.seq));
            }
            _ => {}
        })?;
        if candidates.is_empty() {
            return Ok(FxHashSet::default());
        }
        let mut gradients = FxHashMap::<_, u64>::default();
        let (mut pass, mut in_pass) = (0, FxHashMap::<_, u64>::default());
        trace.each_known_block(|block| {
            let category = category(block);
            // An earlier model's parameters explain their own gradients.
            if category == Some(Category::Parameters)
                && block.died.seq < last_pass
                && self.backward_passes_before(block) < self.backward.begun_by(block.died.seq)
            {
                *known.entry(size(block)).or_default() += 1;
            }
            if category == Some(Category::Gradients) {
                let this_pass = self.backward_passes_before(block);
                if std::mem::replace(&mut pass, this_pass) != this_pass {
                    in_pass.clear();
                }
                let count = in_pass.entry(size(block)).or_default();
                *count += 1;
                let most = gradients.entry(size(block)).or_default();
                *most = (*most).max(*count);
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
    let freed_in_call = || purpose_of(block.free_stack(), trace) == purpose;
    calls.outlived_by(block).unwrap_or_else(|| !block.is_freed() || !freed_in_call())
}
