//! Which Python objects held a set of blocks, by the census that tells the most about them.
//!
//! A census does not walk autograd's graphs. It lists the tensors that have one, and the order of
//! the log shows whose graph each other block is in.

use std::collections::BTreeMap;

use memtrace_format::{Occasion, StackId, Via};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::{Category, Workload};
use crate::replay::censuses::{Census, Container, Row, RowId};
use crate::replay::{Amount, Block, Point, Trace};

pub(crate) const NO_HOLDER: &str = "no Python holder found";
/// A path with so many graphs gains one every few turns.
const MANY_GRAPHS: u64 = 3;

/// One path, and what it keeps.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct HeldBy {
    pub path: String,
    /// The function whose local the path starts with.
    pub scope: Option<String>,
    pub blocks: u64,
    pub bytes: u64,
}

/// How a block is known to be held.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Link {
    Tensor(RowId),
    /// It went into the next tensor that has a graph.
    NextGraph(RowId),
    /// No such tensor is left, so it is in a graph that spans turns, as a running total's does.
    LongGraph(RowId),
    None,
}

#[derive(Clone, Default)]
struct Share {
    amount: Amount,
    /// Its largest block.
    largest: (u64, StackId),
    turns: FxHashSet<(u64, u64)>,
}

/// Takes blocks, and counts what each census says of those that were live then.
#[derive(Clone, Default)]
pub(crate) struct Tally(BTreeMap<usize, BTreeMap<Link, Share>>);

#[derive(Clone, Debug)]
pub(crate) struct Holding {
    pub at: Point,
    pub occasion: Occasion,
    pub is_whole: bool,
    /// The most bytes first.
    pub holders: Vec<PythonHolder>,
}

#[derive(Clone, Debug)]
pub(crate) struct PythonHolder {
    /// `None` for the blocks that no path was found to.
    pub row: Option<Row>,
    /// The blocks are in the graphs of the row's tensors.
    pub is_graph: bool,
    pub amount: Amount,
    /// Of its largest block.
    pub stack: StackId,
    turns: u64,
}

fn turn(seq: u64, trace: &Trace) -> (u64, u64) {
    (trace.steps.of(seq), trace.passes.round_of(seq))
}

fn link(block: &Block, census: &Census, trace: &Trace, workload: &Workload) -> Link {
    let born = block.born.seq;
    let row = census.blocks.get(&born).filter(|&&row| census.rows[row].via != Via::Unnamed);
    if let Some(&row) = row {
        return Link::Tensor(row);
    }
    let category = workload.categories.of(block, trace);
    if matches!(category, Category::Workspace | Category::Outside | Category::OptimizerState) {
        return Link::None;
    }
    // Gradients are off inside a custom `Function` too, so only a doubtful link needs them on.
    let may_be_saved = category == Category::Inputs || workload.may_be_in_a_graph(block, trace);
    let graphs = &census.graphs;
    let next = graphs.get(graphs.partition_point(|graph| graph.born < born)).filter(|it| {
        turn(it.born, trace) == turn(born, trace)
            || may_be_saved && census.rows[it.row].graphs >= MANY_GRAPHS
    });
    let is_past = turn(born, trace) != turn(census.at.seq, trace);
    match (next, census.node) {
        (Some(graph), _) => Link::NextGraph(graph.row),
        _ if !may_be_saved => Link::None,
        (None, Some(node)) if !is_past => Link::NextGraph(node),
        (None, _) if !is_past => Link::None,
        (None, _) => longest_graph(census, trace).map_or(Link::None, Link::LongGraph),
    }
}

/// A forward pass that fails has lengthened the graph that it was given, but is not what keeps it.
fn longest_graph(census: &Census, trace: &Trace) -> Option<RowId> {
    let deepest = census.graphs.iter().max_by_key(|graph| graph.depth)?;
    let failed = trace.passes.all()[..trace.passes.begun_by(census.at.seq)].last();
    let Some(failed) = failed.filter(|_| census.occasion == Occasion::Failure) else {
        return Some(deepest.row);
    };
    let outside =
        census.graphs.iter().filter(|it| !(failed.first..=failed.last).contains(&it.born));
    let given = outside.max_by_key(|graph| graph.depth).filter(|it| 2 * it.depth > deepest.depth);
    Some(given.unwrap_or(deepest).row)
}

impl Tally {
    pub fn of<'a>(
        blocks: impl IntoIterator<Item = &'a Block>,
        trace: &Trace,
        workload: &Workload,
    ) -> Self {
        let mut tally = Self::default();
        blocks.into_iter().for_each(|block| tally.add(block, trace, workload));
        tally
    }

    pub fn add(&mut self, block: &Block, trace: &Trace, workload: &Workload) {
        let censuses = trace.censuses.iter().enumerate();
        for (index, census) in censuses.filter(|(_, it)| block.is_live_at(it.at.seq)) {
            let link = link(block, census, trace, workload);
            let share = self.0.entry(index).or_default().entry(link).or_default();
            share.amount += Amount::of(block);
            share.largest = share.largest.max((block.size, block.stack()));
            share.turns.insert(turn(block.born.seq, trace));
        }
    }

    pub fn join(&mut self, other: &Self) {
        for (&index, links) in &other.0 {
            let own = self.0.entry(index).or_default();
            links.iter().for_each(|(&link, share)| own.entry(link).or_default().join(share));
        }
    }

    /// `None` if no census saw any of the blocks. `are_graphs` says that other evidence has them in
    /// graphs. Without that, a short census may only have missed their holder.
    pub fn holding(&self, are_graphs: bool, trace: &Trace) -> Option<Holding> {
        let all = self.0.iter().map(|(&at, links)| holding(&trace.censuses[at], links, are_graphs));
        // By the exit, what a function held is gone, garbage, or in an error's traceback.
        let is_garbage = |it: &Holding| it.main().is_some_and(|(_, row)| row.via == Via::Garbage);
        let was_held =
            |it: &Holding| !is_garbage(it) && it.main().is_some_and(|(main, _)| main.turns > 2);
        let mut all: Vec<_> = all.collect();
        if all.iter().any(was_held) {
            all.retain(|it| it.occasion != Occasion::Exit || !is_garbage(it));
        }
        all.into_iter()
            .max_by_key(|it| (it.named_bytes(), it.is_whole, it.occasion != Occasion::Exit))
    }

    /// By one census alone, given as its index.
    pub fn holding_at(&self, census: usize, trace: &Trace) -> Option<Holding> {
        Some(holding(trace.censuses.get(census)?, self.0.get(&census)?, true))
    }
}

impl Share {
    fn join(&mut self, other: &Self) {
        self.amount += other.amount;
        self.largest = self.largest.max(other.largest);
        self.turns.extend(&other.turns);
    }
}

fn holding(census: &Census, links: &BTreeMap<Link, Share>, are_graphs: bool) -> Holding {
    let mut shares = BTreeMap::<_, Share>::new();
    for (&link, share) in links {
        let key = match link {
            Link::Tensor(row) => Some((row, false)),
            Link::NextGraph(row) if are_graphs || census.is_whole => Some((row, true)),
            Link::LongGraph(row) if are_graphs => Some((row, true)),
            _ => None,
        };
        shares.entry(key).or_default().join(share);
    }
    // The tensors of a long row that were not listed have no link.
    let unlisted = |row: &Row, Amount { blocks, bytes }| {
        let [blocks, bytes] = [blocks, bytes].map(|it| it.saturating_mul(row.stride - 1));
        Amount { blocks, bytes }
    };
    let mut rest = shares.get(&None).map(|share| share.amount).unwrap_or_default();
    let mut holders = Vec::new();
    // The share with no holder sorts first, and so comes last here.
    for (key, Share { mut amount, largest, turns }) in shares.into_iter().rev() {
        let (row, is_graph) = key.map(|(row, is_graph)| (&census.rows[row], is_graph)).unzip();
        match row {
            Some(row) if is_graph == Some(false) => {
                let more = unlisted(row, amount).min(rest);
                amount += more;
                rest -= more;
            }
            Some(_) => {}
            None => amount = rest,
        }
        let (row, is_graph, turns) = (row.cloned(), is_graph == Some(true), turns.len() as u64);
        holders.push(PythonHolder { row, is_graph, amount, stack: largest.1, turns });
    }
    holders.retain(|holder| holder.amount.bytes > 0);
    holders.sort_by_cached_key(|holder| (!holder.amount.bytes, holder.path()));
    Holding { at: census.at, occasion: census.occasion, is_whole: census.is_whole, holders }
}

impl Holding {
    pub fn named_bytes(&self) -> u64 {
        let named = self.holders.iter().filter(|holder| holder.row.is_some());
        named.map(|holder| holder.amount.bytes).fold(0, u64::saturating_add)
    }

    /// The one with the most bytes, unless more were in no holder's hands.
    pub fn main(&self) -> Option<(&PythonHolder, &Row)> {
        let first = self.holders.first()?;
        Some((first, first.row.as_ref()?))
    }

    pub fn held_by(&self) -> Vec<HeldBy> {
        self.holders.iter().map(PythonHolder::held_by).collect()
    }
}

impl PythonHolder {
    pub fn path(&self) -> String {
        match &self.row {
            Some(row) if self.is_graph && row.graphs > 0 => format!("{}.grad_fn", row.path),
            Some(row) => row.path.clone(),
            None => NO_HOLDER.into(),
        }
    }

    pub fn held_by(&self) -> HeldBy {
        let scope = self.row.as_ref().map(|row| row.scope.clone()).filter(|it| !it.is_empty());
        HeldBy { path: self.path(), scope, blocks: self.amount.blocks, bytes: self.amount.bytes }
    }

    /// The one that gains items as the turns go by: the outermost with about one for each.
    pub fn container(&self) -> Option<&Container> {
        let all = &self.row.as_ref()?.containers;
        all.iter().find(|it| 2 * it.items >= self.turns && it.items > 1).or(all.last())
    }

    pub fn container_path(&self) -> Option<&str> {
        self.row.as_ref()?.path.get(self.container()?.name.clone())
    }

    /// What a person would change: that container, or else the whole path, but never the inside of
    /// a cache or of an error.
    pub fn name(&self) -> Option<&str> {
        let name = self.container_path().unwrap_or(&self.row.as_ref()?.path);
        name.split(".<lru_cache>").next()?.split(".__traceback__").next()
    }
}
