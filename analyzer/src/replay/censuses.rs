//! The censuses of Python's references, with each address resolved to the block that it was in.

use std::ops::Range;

use memtrace_format::{Address, Held, Occasion, Record, Via};
use rustc_hash::FxHashMap;

use super::{Point, Replay};

/// Beyond this many, those that lie closest to the one before them are dropped.
const MOST_KEPT: usize = 48;

pub(crate) type RowId = usize;

pub(crate) struct Census {
    pub at: Point,
    pub occasion: Occasion,
    /// What it did not find, no Python object held.
    pub is_whole: bool,
    pub rows: Vec<Row>,
    /// The row that leads to each block, by the record that made the block.
    pub blocks: FxHashMap<u64, RowId>,
    /// The tensors that have a graph, the oldest first.
    pub graphs: Vec<Graph>,
    /// The first row that is a bare `grad_fn`.
    pub node: Option<RowId>,
}

/// The tensors of one path.
#[derive(Clone, Debug, Default)]
pub(crate) struct Row {
    pub path: String,
    /// The function whose local the path starts with, or empty.
    pub scope: String,
    pub via: Via,
    /// Most are small views of their blocks.
    pub has_views: bool,
    /// How many tensors each that was listed stands for.
    pub stride: u64,
    /// Outermost first.
    pub containers: Vec<Container>,
    pub graphs: u64,
}

/// A `[*]` in a path.
#[derive(Clone, Debug)]
pub(crate) struct Container {
    /// The bytes of the path that name it.
    pub name: Range<usize>,
    pub items: u64,
    /// How many items fit, for a `deque` with a `maxlen`.
    pub limit: Option<u64>,
}

#[derive(Clone, Copy)]
pub(crate) struct Graph {
    /// The record that made the tensor's block.
    pub born: u64,
    pub depth: u64,
    pub row: RowId,
}

impl Row {
    fn of(held: &Held) -> Self {
        let container = |&(at, items): &(u64, u64)| {
            let limit = held.limits.iter().find(|it| it.0 == at).map(|it| it.1);
            let name = 0..at as usize;
            held.path.get(name.clone()).map(|_| Container { name, items, limit })
        };
        Self {
            path: held.path.clone(),
            scope: held.scope.clone(),
            via: held.via,
            has_views: held.views,
            stride: held.stride.max(1),
            containers: held.items.iter().filter_map(container).collect(),
            graphs: 0,
        }
    }
}

impl Replay {
    /// These records are no events of the program, so they take no number.
    #[cold]
    pub(super) fn apply_census(&mut self, record: &Record) {
        match record {
            Record::Census(census) => {
                make_room(&mut self.censuses);
                let (rows, blocks, graphs, node) = Default::default();
                let (at, occasion) = (Point { t: census.t, ..self.now() }, census.occasion);
                let is_whole = census.whole && !census.sampled;
                self.censuses.push(Census { at, occasion, is_whole, rows, blocks, graphs, node });
            }
            Record::Held(held) => self.add_row(held),
            _ => {}
        }
    }

    fn add_row(&mut self, held: &Held) {
        let born = |ptr| Some(self.block(self.user_block_at(ptr)?).born.seq);
        let blocks: Vec<_> = held.ptrs.iter().filter_map(|&ptr| born(ptr)).collect();
        let graphs = held.graphs.iter().filter_map(|&(ptr, depth)| Some((born(ptr)?, depth)));
        let graphs: Vec<_> = graphs.collect();
        let Some(census) = self.censuses.last_mut().filter(|it| it.at.t == held.t) else { return };
        let goes_on =
            |it: &Row| (&it.path, &it.scope, it.via) == (&held.path, &held.scope, held.via);
        if !census.rows.last().is_some_and(goes_on) {
            census.rows.push(Row::of(held));
        }
        let row = census.rows.len() - 1;
        for born in blocks {
            census.blocks.entry(born).or_insert(row);
        }
        // A running expression's own result holds no graph for long.
        if held.via != Via::Unnamed {
            census.rows[row].graphs += graphs.len() as u64;
            census.graphs.extend(graphs.into_iter().map(|(born, depth)| Graph {
                born,
                depth,
                row,
            }));
            let is_node = held.graphs.iter().any(|&(ptr, _)| ptr == Address(0));
            census.node = census.node.or(is_node.then_some(row));
        }
    }
}

fn make_room(censuses: &mut Vec<Census>) {
    let gaps = (1..censuses.len()).map(|at| (censuses[at].at.seq - censuses[at - 1].at.seq, at));
    let closest = gaps.min().filter(|_| censuses.len() >= MOST_KEPT);
    closest.into_iter().for_each(|(_, at)| _ = censuses.remove(at - 1));
}

pub(super) fn finished(mut censuses: Vec<Census>) -> Vec<Census> {
    censuses.iter_mut().for_each(|census| census.graphs.sort_by_key(|graph| graph.born));
    censuses
}
