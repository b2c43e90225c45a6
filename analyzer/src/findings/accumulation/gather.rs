//! Sorts the sites that pile up into accumulations.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::contents::{self, Contents};
use super::{Accumulation, Kept, Member};
use crate::frameworks::{self, Category, Holding, Maker, Tally, Topic, Workload};
use crate::replay::{Account, Amount, Block, Trace};
use crate::symbols::{SiteId, source_line};

/// Takes the blocks that are live at one moment.
pub(crate) struct Gatherer<'a> {
    trace: &'a Trace,
    workload: &'a Workload,
    sites: BTreeMap<(Account, SiteId), Contents>,
    parameter_sizes: FxHashSet<u64>,
}

impl<'a> Gatherer<'a> {
    pub fn new(trace: &'a Trace, workload: &'a Workload) -> Self {
        Self { trace, workload, sites: BTreeMap::new(), parameter_sizes: FxHashSet::default() }
    }

    /// Counts this site's blocks from the record `since` on.
    pub fn watch(&mut self, account: Account, site: SiteId, since: u64, is_in_blocks: bool) {
        self.sites.insert((account, site), Contents::new(since, is_in_blocks));
    }

    pub fn is_empty(&self) -> bool {
        self.sites.is_empty()
    }

    /// Blocks come in the order of their births.
    pub fn add(&mut self, block: &Block) {
        let Some(account) = block.account() else { return };
        let category = self.workload.categories.of(block, self.trace);
        if category == Category::Parameters {
            self.parameter_sizes.insert(block.requested);
        }
        if let Some(contents) = self.sites.get_mut(&(account, self.trace.site_of(block))) {
            contents.add(block, category, self.trace, self.workload);
        }
    }

    /// The largest first. A library's own buffers are in none.
    pub fn finish(mut self) -> Vec<Accumulation> {
        self.sites.retain(|_, it| it.amount.blocks > 0 && it.category() != Category::Workspace);
        let mut by_account = BTreeMap::<_, Vec<_>>::new();
        for (&(account, site), contents) in &self.sites {
            by_account
                .entry(account)
                .or_default()
                .push((contents.member(site, self.trace), contents));
        }
        let groups =
            by_account.into_iter().flat_map(|(account, sites)| self.group(account, &sites));
        let mut all: Vec<_> = groups.collect();
        all.sort_by_key(|accumulation| !accumulation.amount().bytes);
        all
    }

    fn group(&self, account: Account, sites: &[(Member, &Contents)]) -> Vec<Accumulation> {
        let graphs = contents::are_graphs(sites, self.trace);
        let own_kind = |(member, contents): &(Member, &Contents)| self.kept_alone(member, contents);
        let models = sites.iter().any(|it| it.1.is_in_blocks && own_kind(it) == Kept::Models);
        let results = sites
            .iter()
            .filter(|it| own_kind(it) == Kept::Tensors && it.0.category != Category::Inputs);
        let result = results.max_by_key(|(member, _)| member.amount).map(|(member, _)| member.site);
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for site @ (member, contents) in sites {
            let is_trained =
                matches!(member.category, Category::Gradients | Category::OptimizerState);
            let kept = match own_kind(site) {
                _ if graphs && contents.may_be_in_a_graph() => Kept::Graphs,
                _ if models && is_trained => Kept::Models,
                kept => kept,
            };
            // Only a census shows that two lines' plain tensors have one holder.
            let owner = result.filter(|_| self.is_label(member)).unwrap_or(member.site);
            let alone = (kept >= Kept::Gradients).then_some(owner);
            groups.entry((kept, contents.is_in_blocks, alone)).or_default().push(site);
        }
        let mut groups: Vec<_> = groups.into_iter().map(|(key, sites)| (key.0, sites)).collect();
        groups.sort_by_key(|(_, sites)| !sites.iter().map(|it| it.0.amount).sum::<Amount>().bytes);
        // Those with one holder become part of the largest.
        let mut joined = Vec::<(Accumulation, Vec<_>)>::new();
        for (kept, sites) in groups {
            let own = self.accumulation(account, kept, &sites);
            match joined.iter_mut().find(|(other, _)| other.has_the_holder_of(&own)) {
                Some((other, all)) => {
                    all.extend(sites);
                    *other = self.accumulation(account, other.kept, all);
                }
                None => joined.push((own, sites)),
            }
        }
        joined.into_iter().map(|(accumulation, _)| accumulation).collect()
    }

    fn accumulation(
        &self,
        account: Account,
        kept: Kept,
        sites: &[&(Member, &Contents)],
    ) -> Accumulation {
        let mut members: Vec<_> = sites.iter().map(|(member, _)| member.clone()).collect();
        let names_it = |member: &Member| match kept {
            Kept::Graphs => member.category == Category::Activations,
            Kept::Tensors => member.category != Category::Inputs,
            _ => member.category == Category::Parameters,
        };
        members.sort_by_key(|member| (!names_it(member), !member.amount.bytes));
        let mut tally = Tally::default();
        sites.iter().for_each(|(_, contents)| tally.join(&contents.tally));
        let holding = tally.holding(kept == Kept::Graphs, self.trace);
        // A census knows better than the log's signs whether a graph is kept.
        let has_graphs = holding.iter().flat_map(|it| &it.holders).any(|it| it.is_graph);
        let kept = match (kept, holding.as_ref().and_then(Holding::main)) {
            (Kept::Graphs, Some(_)) if !has_graphs => Kept::Tensors,
            (Kept::Tensors, Some((holder, _))) if holder.is_graph => Kept::Graphs,
            _ => kept,
        };
        Accumulation {
            account,
            kept,
            is_in_blocks: sites[0].1.is_in_blocks,
            phase: self.workload.phases.at(members[0].born.1),
            members,
            holding,
            is_retained: sites.iter().any(|(_, contents)| contents.is_retained()),
        }
    }

    /// Inputs that a library has moved to the device, or that a metric gets, are kept as the labels
    /// of some result.
    fn is_label(&self, member: &Member) -> bool {
        let has_metric =
            || frameworks::advice(self.trace, member.stack, Topic::KeptByMetric).is_some();
        member.category == Category::Inputs
            && (!self.trace.sites.get(member.site).is_users() || has_metric())
    }

    fn kept_alone(&self, member: &Member, contents: &Contents) -> Kept {
        let has_sizes_of_weights = contents.has_sizes(&self.parameter_sizes);
        let copies_gradients = || {
            let own = self.trace.stacks.own_frame(member.stack);
            own.and_then(|it| source_line(&it, &self.trace.header))
                .is_some_and(|it| it.contains(".grad."))
        };
        match (member.category, member.maker) {
            _ if self.trace.sites.get(member.site).is_opaque_pool => Kept::Pool,
            (_, Maker::PinnedTensor) => Kept::Tensors,
            (Category::Outside, _) => Kept::Buffers,
            (Category::KvCache, _) => Kept::KvCaches,
            (Category::Gradients, _) => Kept::Gradients,
            (_, Maker::Copy) if has_sizes_of_weights && copies_gradients() => Kept::Gradients,
            (_, Maker::Copy) if has_sizes_of_weights => Kept::WeightCopies,
            (Category::Parameters, _) => Kept::Models,
            _ => Kept::Tensors,
        }
    }
}
