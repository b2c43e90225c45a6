//! What the blocks that pile up at a site are, and the fix that fits them.

use memtrace_format::{ScopeSource, StackId};

use crate::frameworks::{self, Framework, KeptTensors, Maker, Situation};
use crate::measure::growth::SiteGrowth;
use crate::replay::{Account, Trace};
use crate::symbols::Marks;

pub(super) struct LeakedBlocks {
    account: Account,
    /// The one that kept the most.
    pub stack: StackId,
    pub is_tensors: bool,
    framework: &'static dyn Framework,
    /// How many of the site's stacks add to them.
    stacks: usize,
    made_by: Maker,
}

/// What the other leaks of the same device say about one.
#[derive(Clone, Copy, Default)]
pub(super) struct OtherLeaks<'a> {
    /// The largest site that keeps an autograd graph.
    pub graph: Option<&'a str>,
    /// This leak is one of many from a forward pass, so it is part of that graph.
    pub is_in_graph: bool,
}

impl LeakedBlocks {
    pub fn of(site: &SiteGrowth, trace: &Trace) -> Self {
        let stack_of = |&(row, _): &(usize, u64)| trace.usages.rows()[row].stack;
        let stack = site.rows.iter().max_by_key(|(_, kept)| kept).map(stack_of).unwrap_or_default();
        let keeping = site.rows.iter().filter(|(_, kept)| *kept > 0);
        let mut stacks: Vec<_> = keeping.map(|row| trace.stacks.frames(stack_of(row))).collect();
        stacks.dedup();

        let framework = match site.pool {
            Some(pool) => frameworks::of_pool(trace, pool),
            None => frameworks::of_stack(trace, stack),
        };
        let made_by = match trace.sites.get(site.id).node {
            Some(_) => Maker::Backward,
            None => framework.maker(&trace.stacks.frames(stack)),
        };
        // With `cudaMallocAsync` or no caching, a tensor is a driver block.
        let is_tensors = site.pool.is_some() || trace.stacks.has_mark(stack, Marks::ALLOCATOR);
        Self { account: site.account, stack, is_tensors, framework, stacks: stacks.len(), made_by }
    }

    pub fn is_from_forward(&self) -> bool {
        self.is_tensors && matches!(self.made_by, Maker::Module | Maker::HookedModule)
    }

    /// Several results of one line stay alive together.
    pub fn looks_like_a_graph(&self) -> bool {
        self.is_tensors && self.stacks > 1 && self.made_by != Maker::Backward
    }

    pub fn is_concatenated(&self) -> bool {
        self.made_by == Maker::Concatenation
    }

    pub fn leak_fixes(&self, others: OtherLeaks, trace: &Trace) -> Vec<String> {
        if self.is_tensors || self.made_by == Maker::PinnedTensor {
            self.framework.leak_fixes(&KeptTensors {
                made_by: self.made_by,
                looks_like_a_graph: self.looks_like_a_graph(),
                graph: others.graph,
                is_in_graph: others.is_in_graph,
                trains: trace.scopes.nodes().iter().any(|it| it.source == ScopeSource::Backward),
            })
        } else if trace.stacks.has_python(self.stack) {
            vec![self.framework.fix(Situation::KeptBuffer)]
        } else {
            vec![format!(
                "Call {} on each block once its step is done with it, on every path, or allocate \
                 one before the loop and reuse it.",
                free_function(trace, self.account)
            )]
        }
    }

    /// With `follows_input`, the blocks of other sites get larger too.
    pub fn growth_fix(&self, follows_input: bool) -> String {
        let situation = Situation::GrowingTensor(self.made_by);
        if follows_input {
            "Other lines' tensors get larger too, so the batches probably do. If that is not \
             intended, cap their size. If it is, run the largest first to learn whether it fits."
                .into()
        } else if self.is_tensors || self.is_concatenated() {
            self.framework.fix(situation)
        } else {
            situation.general_fix()
        }
    }
}

pub(super) const CYCLE_FIXES: [&str; 2] = [
    "Break the reference cycle that holds these tensors: use `weakref` for the link back, or clear \
     the attribute at the end of the step.",
    "Until then, call `gc.collect()` every step.",
];

pub(super) fn memory_word(account: Account) -> &'static str {
    match account {
        Account::Device(_) => "",
        Account::Managed => " of managed memory",
        Account::Pinned => " of pinned host memory",
    }
}

pub(super) fn free_function(trace: &Trace, account: Account) -> &'static str {
    let is_hip = trace.totals.devices.values().any(|device| device.api == "hip");
    match (is_hip, account) {
        (true, Account::Pinned) => "`hipHostFree`",
        (true, _) => "`hipFree`",
        (false, Account::Pinned) => "`cudaFreeHost`",
        (false, _) => "`cudaFree` or `cuMemFree`",
    }
}
