//! The layer that each block belongs to.
//!
//! The log has the layer of what a `forward` makes, and where each layer's weights are. Weights of a
//! module whose own `forward` never runs go to the layer that first uses them. Gradients and
//! optimizer state go to their parameters.

use anyhow::Result;
use memtrace_format::StackId;
use rustc_hash::{FxHashMap, FxHashSet};

use super::categories::Categories;
use super::category::Category;
use crate::replay::{Block, Event, Flag, LayerIndex, Mode, Observer, Op, Replay, Topics, Trace};

/// Watches a replay, and can answer once `prepare` has been called.
#[derive(Default)]
pub(crate) struct Owners {
    pub categories: Categories,
    /// That of the newest tensor.
    current: LayerIndex,
    /// By a block's birth: the layer that has it as a weight, and the record in which that first ran.
    claims: FxHashMap<u64, (LayerIndex, u64)>,
    /// How many of each layer's weights have been looked for.
    claimed: FxHashMap<LayerIndex, usize>,
    /// Like `claims`, for the first layer whose op names it. A stale argument may mislead this.
    uses: FxHashMap<u64, (LayerIndex, u64)>,
    /// By a block's birth.
    layers: FxHashMap<u64, LayerIndex>,
}

#[derive(Clone, Copy)]
struct Parameter {
    block: Block,
    layer: LayerIndex,
    first_use: u64,
}

/// A device and a count of items. A gradient is often made as its parameter's transpose.
type Size = (u32, u64);

impl Observer for Owners {
    fn topics(&self) -> Topics {
        self.categories.topics() | Topics::TENSORS | Topics::OPS
    }

    fn observe(&mut self, event: &Event, replay: &Replay) {
        self.categories.observe(event, replay);
        if let Event::Allocated { block, .. } = event {
            self.current = block.layer();
        }
        // The order of uses counts, and the first pass after a fold has lost its start.
        let is_partial = || replay.fold.is_some() && replay.passes.all().len() < 2;
        if self.current == LayerIndex::NONE || replay.scopes.backward().is_some() || is_partial() {
            return;
        }
        match event {
            Event::Allocated { .. } => self.claim_weights(replay),
            Event::Op(op) => self.note_uses(op, replay),
            _ => {}
        }
    }

    fn prepare(&mut self, trace: &Trace) {
        self.categories.prepare(trace);
        // If the blocks cannot be read, the caller's own pass over them says so.
        self.layers = self.assign(trace).unwrap_or_default();
    }
}

impl Owners {
    pub fn layer_of(&self, block: &Block) -> LayerIndex {
        let assigned = self.layers.get(&block.born.seq).filter(|_| block.has(Flag::Tensor));
        assigned.copied().unwrap_or(block.layer())
    }

    fn claim_weights(&mut self, replay: &Replay) {
        for layer in replay.layers.lineage(self.current) {
            let weights = &replay.layers[layer].weights;
            let known = std::mem::replace(self.claimed.entry(layer).or_default(), weights.len());
            for &(address, seen) in &weights[known..] {
                let block = replay.user_block_at(address).map(|slot| replay.block(slot));
                if let Some(block) = block.filter(|it| it.ptr() == address && it.born.t <= seen) {
                    self.claims.entry(block.born.seq).or_insert((layer, replay.now().seq));
                }
            }
        }
    }

    /// An op is a layer's if the newest block that it names is.
    fn note_uses(&mut self, op: &Op, replay: &Replay) {
        let sure = op.accesses.iter().filter(|access| access.mode != Mode::Doubtful);
        let blocks = sure.filter_map(|access| Some(replay.block(access.block?)));
        if blocks
            .clone()
            .max_by_key(|block| block.born)
            .is_some_and(|it| it.layer() == self.current)
        {
            for block in blocks.filter(|block| block.layer() == LayerIndex::NONE) {
                self.uses.entry(block.born.seq).or_insert((self.current, replay.now().seq));
            }
        }
    }

    fn assign(&self, trace: &Trace) -> Result<FxHashMap<u64, LayerIndex>> {
        let mut layers = FxHashMap::default();
        let mut parameters = FxHashMap::<Size, Vec<Parameter>>::default();
        let (mut gradients, mut state) = (Batches::default(), Batches::default());
        if trace.layers.is_empty() {
            return Ok(layers);
        }
        trace.each_block(|block| {
            // The first layer to need cuBLAS's workspace makes it for all.
            if block.layer() != LayerIndex::NONE
                && block.account().is_some()
                && self.categories.of(block, trace) == Category::Workspace
            {
                layers.insert(block.born.seq, LayerIndex::NONE);
            }
            let Some(shape) = block.account().and_then(|_| trace.shapes.get(block.shape())) else {
                return;
            };
            let (size, pass) =
                ((block.dev, shape.items()), self.categories.backward_passes_before(block));
            let claim = self.claims.get(&block.born.seq);
            match (self.categories.of(block, trace), claim.or(self.uses.get(&block.born.seq))) {
                (Category::Parameters, Some(&(layer, first_use))) => {
                    layers.insert(block.born.seq, layer);
                    parameters.entry(size).or_default().push(Parameter {
                        block: *block,
                        layer,
                        first_use,
                    });
                }
                (Category::KvCache, Some(&(layer, _))) => _ = layers.insert(block.born.seq, layer),
                (Category::Gradients, _) => gradients.add((size, pass, None), block),
                (Category::OptimizerState, _) => {
                    state.add((size, pass, Some((block.stack(), &shape.dims))), block)
                }
                _ => layers.extend(claim.map(|&(layer, _)| (block.born.seq, layer))),
            }
        })?;
        let live = |size: &Size, seq: u64| {
            let all = parameters.get(size).into_iter().flatten();
            all.filter(|parameter| parameter.block.is_live_at(seq)).copied().collect::<Vec<_>>()
        };

        // With fewer gradients than parameters of one size, some are frozen, and nothing tells which.
        let is_whole = |((size, ..), batch): &(&Key, &Batch)| {
            live(size, batch.births[0]).len() == batch.births.len()
        };
        let trained: FxHashSet<Size> =
            gradients.0.iter().filter(is_whole).map(|(key, _)| key.0).collect();
        for pair @ ((size, ..), batch) in &gradients.0 {
            // A fold keeps the gradients that had been made by the peak.
            if is_whole(&pair) || batch.is_folded && trained.contains(size) {
                // Backward reaches the parameters in the reverse order of their use.
                let mut own = live(size, batch.births[0]);
                own.sort_by_key(|parameter| !parameter.first_use);
                layers.extend(batch.births.iter().copied().zip(own.iter().map(|it| it.layer)));
            }
        }
        for ((size, _, like), batch) in state.0.iter().filter(|(key, _)| trained.contains(&key.0)) {
            let dims = |it: &Parameter| trace.shapes.get(it.block.shape()).map(|shape| &shape.dims);
            let mut own = live(size, batch.births[0]);
            own.retain(|parameter| dims(parameter) == like.map(|(_, dims)| dims));
            if batch.births.len().checked_rem(own.len()) == Some(0) {
                let each = batch.births.len() / own.len();
                let owners = own.iter().flat_map(|it| std::iter::repeat_n(it.layer, each));
                layers.extend(batch.births.iter().copied().zip(owners));
            }
        }
        Ok(layers)
    }
}

/// A size and a backward pass. Optimizer state also has its stack and its dims.
type Key<'a> = (Size, usize, Option<(StackId, &'a Vec<u64>)>);

/// Blocks of which each parameter of one size should have its share.
struct Batch {
    births: Vec<u64>,
    is_folded: bool,
}

#[derive(Default)]
struct Batches<'a>(FxHashMap<Key<'a>, Batch>);

impl<'a> Batches<'a> {
    fn add(&mut self, key: Key<'a>, block: &Block) {
        let new = || Batch { births: Vec::new(), is_folded: block.has(Flag::BornInFold) };
        self.0.entry(key).or_insert_with(new).births.push(block.born.seq);
    }
}
