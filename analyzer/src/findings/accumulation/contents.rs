//! What the blocks that one site has piled up are.

use std::collections::BTreeMap;

use memtrace_format::{Memory, StackId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Member;
use crate::frameworks::{self, Category, Maker, Phase, Tally, Workload};
use crate::replay::{Amount, Block, Flag, Trace};
use crate::symbols::SiteId;

/// A model has fewer sizes of weight than this.
const MOST_SIZES: usize = 256;
/// So many results of one pass that stay together are no outputs that someone chose to keep.
const BLOCKS_OF_A_GRAPH: u64 = 4;

#[derive(Default)]
pub(super) struct Contents {
    since: u64,
    pub is_in_blocks: bool,
    pub amount: Amount,
    pub tally: Tally,
    /// The bytes in each size of request.
    sizes: BTreeMap<u64, u64>,
    categories: BTreeMap<Category, u64>,
    stacks: BTreeMap<StackId, Amount>,
    memory: Memory,
    born: Option<(u64, u64)>,
    saved_bytes: u64,
    /// Those whose last use is a backward pass's.
    read_bytes: u64,
    /// Made with gradients on, and not in a pass whose graph backward has freed.
    graph_bytes: u64,
    /// Those that a backward pass read after their module's next call, as only a kept graph makes it.
    reread_bytes: u64,
    /// The `graph_bytes` that a forward pass made, by the first record of that.
    passes: BTreeMap<u64, OfPass>,
}

#[derive(Clone, Copy, Default)]
struct OfPass {
    blocks: u64,
    /// All that the pass made.
    tensors: u64,
    /// One is not the pass's own result.
    has_inner: bool,
    /// A backward pass came before the module's next call.
    is_trained: bool,
}

impl Contents {
    pub fn new(since: u64, is_in_blocks: bool) -> Self {
        Self { since, is_in_blocks, ..Self::default() }
    }

    pub fn add(&mut self, block: &Block, category: Category, trace: &Trace, workload: &Workload) {
        let seq = block.born.seq;
        if seq < self.since {
            return;
        }
        let add = |bytes: &mut u64| *bytes = bytes.saturating_add(block.size);
        self.amount += Amount::of(block);
        self.tally.add(block, trace, workload);
        add(self.categories.entry(category).or_default());
        *self.stacks.entry(block.stack()).or_default() += Amount::of(block);
        if self.sizes.len() < MOST_SIZES || self.sizes.contains_key(&block.requested) {
            add(self.sizes.entry(block.requested).or_default());
        }
        (self.memory, self.born.get_or_insert((seq, seq)).1) = (block.kind(), seq);
        if workload.is_saved_for_backward(block) {
            add(&mut self.saved_bytes);
        }
        let is_read = workload.is_read_by_backward(block);
        if is_read {
            add(&mut self.read_bytes);
        }

        let is_released = workload.phases.is_released(block, trace);
        let pass = trace.passes.at(seq).filter(|_| is_released.is_some());
        let next = pass.map(|pass| trace.passes.start_of(pass.round + 1).unwrap_or(u64::MAX));
        let is_trained = next.is_some_and(|next| {
            workload.phases.at(seq) == Some(Phase::Training) && workload.has_run_backward(seq, next)
        });
        let may_be_saved = match category {
            Category::Inputs => true,
            // Gradients are on in a backward pass only if it builds a graph of its own.
            Category::Gradients => trace.coverage.grad_mode && !block.has(Flag::NoGrad),
            Category::Activations
            | Category::AutocastWeights
            | Category::KvCache
            | Category::Other => {
                is_released != Some(true)
                    && workload.may_be_in_a_graph(block, trace)
                    && (!is_trained || is_read)
            }
            _ => false,
        };
        if !may_be_saved {
            return;
        }
        add(&mut self.graph_bytes);
        if is_trained && block.last_use().map(|used| used.seq) > next {
            add(&mut self.reread_bytes);
        }
        if let Some(pass) = pass {
            let known = self.passes.entry(pass.first).or_default();
            (known.blocks, known.tensors) = (known.blocks + 1, pass.tensors.into());
            known.has_inner |= seq < pass.last;
            known.is_trained = is_trained;
        }
    }

    /// That of the most bytes.
    pub fn category(&self) -> Category {
        most(&self.categories)
    }

    /// Whether nearly all its bytes are in blocks of these sizes. One size alone may be chance.
    pub fn has_sizes(&self, sizes: &FxHashSet<u64>) -> bool {
        let alike = self.sizes.iter().filter(|(size, _)| sizes.contains(size));
        alike.clone().count() >= sizes.len().clamp(1, 2)
            && alike.map(|(_, &bytes)| bytes).fold(0, u64::saturating_add)
                >= self.amount.bytes / 10 * 9
    }

    pub fn may_be_in_a_graph(&self) -> bool {
        let is_reread = self.is_much_read(self.reread_bytes);
        self.is_in_blocks && (is_reread || self.graph_bytes > self.amount.bytes / 2)
    }

    pub fn is_retained(&self) -> bool {
        2 * self.passes.values().filter(|pass| pass.is_trained).count() > self.passes.len()
            || !self.passes.is_empty() && self.is_much_read(self.read_bytes)
    }

    /// An operator may save much that its backward never reads, as a GRU's does.
    fn is_much_read(&self, bytes: u64) -> bool {
        bytes > self.amount.bytes / 4
    }

    pub fn member(&self, site: SiteId, trace: &Trace) -> Member {
        let stack = most(&self.stacks);
        Member {
            site,
            stack,
            amount: self.amount,
            category: self.category(),
            maker: frameworks::maker(trace, stack),
            memory: self.memory,
            born: self.born.unwrap_or_default(),
            is_saved_for_backward: self.saved_bytes > self.amount.bytes / 2,
        }
    }
}

fn most<K: Copy + Default, V: Copy + Ord>(bytes: &BTreeMap<K, V>) -> K {
    bytes.iter().max_by_key(|(_, bytes)| **bytes).map(|(key, _)| *key).unwrap_or_default()
}

/// Whether these sites keep what autograd saves: much of what each pass makes, and not its result.
pub(super) fn are_graphs(sites: &[(Member, &Contents)], trace: &Trace) -> bool {
    // A hook and a cache keep a tensor of each layer too, with no graph.
    let is_chosen =
        |it: &Member| it.maker == Maker::HookedModule || it.category == Category::KvCache;
    let sites = sites.iter().filter(|(member, it)| it.may_be_in_a_graph() && !is_chosen(member));
    let mut passes = BTreeMap::<u64, OfPass>::new();
    for (&first, own) in sites.clone().flat_map(|(_, contents)| &contents.passes) {
        let pass = passes.entry(first).or_default();
        let (blocks, has_inner) = (pass.blocks + own.blocks, pass.has_inner || own.has_inner);
        *pass = OfPass { blocks, has_inner, ..*own };
    }
    let is_graph = |pass: &&OfPass| {
        pass.blocks >= BLOCKS_OF_A_GRAPH || pass.has_inner && 4 * pass.blocks >= pass.tensors
    };
    if !passes.is_empty() {
        return 2 * passes.values().filter(is_graph).count() >= passes.len();
    }
    // With no passes to go by, the sign is that a line keeps the results of several operators.
    let mut made = sites.filter(|(member, _)| member.category != Category::Inputs);
    let operators = |contents: &Contents| {
        let mut blocks = FxHashMap::<_, u64>::default();
        for (&stack, amount) in &contents.stacks {
            *blocks.entry(trace.stacks.tags(stack).operator).or_default() += amount.blocks;
        }
        // One block alone is a temporary of the turn that was running.
        blocks.values().filter(|&&blocks| blocks > 1).count()
    };
    let in_forward = made.clone().filter(|(member, _)| member.maker == Maker::Module);
    in_forward.count() as u64 >= BLOCKS_OF_A_GRAPH || made.any(|(_, it)| operators(it) > 1)
}
