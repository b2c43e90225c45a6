//! Memory that piles up, grouped by its cause. A leak, a spike and a failure all start from this.

mod advice;
mod contents;
mod gather;

use memtrace_format::{Memory, StackId};

use super::Evidence;
use crate::base::units::counted;
use crate::frameworks::{Category, Holding, Maker, Phase, Workload};
use crate::measure::growth::Growths;
use crate::replay::{Account, Amount, Trace};
use crate::symbols::SiteId;
pub(super) use advice::free_function;
pub(super) use gather::Gatherer;

const MEMBERS_SHOWN: usize = 4;

/// The kinds before `Gradients` span several sites.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kept {
    /// Autograd graphs, with their inputs.
    Graphs,
    KvCaches,
    /// With their gradients and optimizers.
    Models,
    WeightCopies,
    Gradients,
    Tensors,
    /// Blocks straight from the driver.
    Buffers,
    /// The segments of an opaque pool.
    Pool,
}

/// The blocks that one site adds to an accumulation.
#[derive(Clone, Debug)]
pub(crate) struct Member {
    pub site: SiteId,
    /// The one that made the most.
    pub stack: StackId,
    pub amount: Amount,
    pub category: Category,
    pub maker: Maker,
    pub memory: Memory,
    /// The records of its first and its last block.
    pub born: (u64, u64),
    /// A backward pass goes on to free most of them.
    pub is_saved_for_backward: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Accumulation {
    pub account: Account,
    pub kept: Kept,
    /// The number of blocks grows. Otherwise the same few keep getting larger.
    pub is_in_blocks: bool,
    /// The one that names the cause comes first, then the largest.
    pub members: Vec<Member>,
    /// That of its last block.
    pub phase: Option<Phase>,
    /// `None` if no census saw its blocks.
    pub holding: Option<Holding>,
    /// Backward has run through the graphs, and has not freed them.
    is_retained: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Queue {
    pub limit: u64,
    /// What it will hold with that many items.
    pub full_bytes: u64,
}

impl Accumulation {
    pub fn lead(&self) -> &Member {
        &self.members[0]
    }

    pub fn amount(&self) -> Amount {
        self.members.iter().map(|member| member.amount).sum()
    }

    pub fn has(&self, site: SiteId) -> bool {
        self.members.iter().any(|member| member.site == site)
    }

    fn has_the_holder_of(&self, other: &Self) -> bool {
        let holders = [self, other].map(|it| {
            let (holder, row) = it.holding.as_ref()?.main()?;
            Some((holder.name()?, &row.scope, it.is_in_blocks))
        });
        holders[0].is_some() && holders[0] == holders[1]
    }

    /// The `deque` with a `maxlen` that holds it.
    pub fn queue(&self) -> Option<Queue> {
        let (holder, row) = self.holding.as_ref()?.main().filter(|_| self.is_in_blocks)?;
        let container = holder.container()?;
        // One graph that spans the turns grows whatever holds its end.
        let is_one_graph = holder.is_graph && 2 * row.graphs < container.items;
        let (items, limit) = (container.items.max(1), container.limit.filter(|_| !is_one_graph)?);
        let full = self.holding.as_ref()?.named_bytes() as f64 * limit as f64 / items as f64;
        Some(Queue { limit, full_bytes: full as u64 })
    }

    /// The program needs it all: the model that it is building, or graphs for a backward pass that
    /// is yet to come.
    pub fn is_needed(&self, trace: &Trace, workload: &Workload) -> bool {
        let (phases, (first, last)) = (&workload.phases, self.lead().born);
        match self.kept {
            Kept::Models => phases.during(first, last + 1) == [Phase::Setup],
            Kept::Graphs if phases.trains && !workload.has_run_backward(first, u64::MAX) => {
                let is_first_step = !workload.has_run_backward(0, first);
                is_first_step && self.phase == Some(Phase::Training)
                    || phases.unrolls(trace, &workload.categories)
            }
            // With `retain_graph=True`, the one backward pass that they are for frees none.
            Kept::Graphs if self.is_retained && !workload.has_run_backward(first, last) => true,
            _ => self.lead().is_saved_for_backward,
        }
    }

    /// Its tensors get larger only as all do, with the batch.
    pub fn follows_input(&self, growths: &Growths) -> bool {
        let lead = self.lead();
        !self.is_in_blocks
            && !matches!(self.kept, Kept::Buffers | Kept::Pool | Kept::KvCaches)
            && lead.maker != Maker::Concatenation
            && growths.scales_with_others(self.account, lead.site)
    }

    /// What it is, where that says more than its line does.
    pub fn noun(&self) -> Option<&'static str> {
        match self.kept {
            Kept::Graphs => Some("autograd graphs"),
            Kept::KvCaches if self.is_in_blocks => Some("KV caches"),
            Kept::KvCaches => Some("the KV cache"),
            Kept::Models => Some("whole models"),
            Kept::WeightCopies => Some("copies of the weights"),
            Kept::Gradients => Some("gradients"),
            Kept::Tensors | Kept::Buffers | Kept::Pool => None,
        }
    }

    /// Nothing, if one line made it all.
    pub fn table(&self, trace: &Trace) -> Vec<Evidence> {
        let (shown, rest) = self.members.split_at(self.members.len().min(MEMBERS_SHOWN));
        let rows = shown.iter().filter(|_| self.members.len() > 1).map(|member| {
            let (label, category) = (&trace.sites.get(member.site).label, member.category.word());
            Evidence::row(member.amount.bytes, None, &format!("{label}: {category}"))
        });
        let rest = (!rest.is_empty()).then(|| {
            let bytes = rest.iter().map(|it| it.amount.bytes).fold(0, u64::saturating_add);
            Evidence::row(bytes, None, &counted(rest.len() as u64, "more line"))
        });
        Evidence::table("These are kept together:", rows.chain(rest))
    }

    /// The stacks of the members after the first.
    pub fn related(&self) -> Vec<(&'static str, StackId)> {
        let others = self.members.iter().take(MEMBERS_SHOWN).skip(1);
        others.map(|member| ("kept with it:", member.stack)).collect()
    }

    pub fn other_sites(&self) -> Vec<SiteId> {
        self.members[1..].iter().map(|member| member.site).collect()
    }
}
