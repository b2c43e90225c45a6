//! `show layers`: the peak by module.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use super::contents::{self, Contents, Head};
use crate::frameworks::{Category, Owners};
use crate::measure::tensors::without_number;
use crate::replay::{LayerIndex, Layers, Point, Session, Trace};

#[derive(Serialize)]
pub(crate) struct LayersView {
    pub devices: Vec<DeviceLayers>,
    #[serde(skip)]
    pub top: Option<usize>,
}

#[derive(Serialize)]
pub(crate) struct DeviceLayers {
    #[serde(flatten)]
    pub head: Head,
    /// Each before its children.
    pub layers: Vec<Row>,
    pub in_no_layer: Held,
    /// The same, with one row for each run of like siblings.
    #[serde(skip)]
    pub summary: Vec<Run>,
}

#[derive(Clone, Default, PartialEq, Serialize)]
pub(crate) struct Held {
    pub bytes: u64,
    pub blocks: u64,
    pub categories: BTreeMap<Category, u64>,
}

#[derive(Serialize)]
pub(crate) struct Row {
    pub path: String,
    pub class: String,
    pub depth: usize,
    /// With its children's.
    #[serde(flatten)]
    pub held: Held,
    /// Only for a module that no other calls.
    pub forward_passes: Option<u64>,
}

/// Siblings that differ only in their numbers, and hold the same.
pub(crate) struct Run {
    /// The labels of the first and the last.
    pub labels: [String; 2],
    pub class: String,
    pub depth: usize,
    pub length: u64,
    /// By all of them, in each sibling of the runs above.
    pub held: Held,
    pub forward_passes: Option<u64>,
}

impl LayersView {
    /// With `step`, at the peak within that step.
    pub fn build(session: &Session, step: Option<u64>, top: Option<usize>) -> Result<Self> {
        Ok(Self { devices: contents::each_device(session, step, DeviceLayers::of)?, top })
    }
}

impl Held {
    fn add(&mut self, category: Category, bytes: u64) {
        let part = self.categories.entry(category).or_default();
        (*part, self.bytes) = (part.saturating_add(bytes), self.bytes.saturating_add(bytes));
        self.blocks += 1;
    }

    fn join(mut self, other: &Self) -> Self {
        let blocks = self.blocks + other.blocks;
        other.categories.iter().for_each(|(&category, &bytes)| self.add(category, bytes));
        Self { blocks, ..self }
    }

    /// The pool rounds two requests of one size differently.
    fn is_like(&self, other: &Self) -> bool {
        let slack = self.bytes / 20;
        let bytes = |held: &Self, category| held.categories.get(category).copied().unwrap_or(0);
        Category::ALL.iter().all(|it| bytes(self, it).abs_diff(bytes(other, it)) <= slack)
    }
}

struct Tree<'a> {
    layers: &'a Layers,
    held: BTreeMap<LayerIndex, Held>,
    children: BTreeMap<LayerIndex, Vec<LayerIndex>>,
    passes: &'a dyn Fn(LayerIndex) -> Option<u64>,
}

impl DeviceLayers {
    pub fn at(dev: u32, at: Point, owners: &Owners, trace: &Trace) -> Result<Self> {
        Contents::at(dev, at, owners, trace).map(Self::of)
    }

    fn of(Contents { head, blocks, trace, .. }: Contents) -> Self {
        let (layers, mut in_no_layer) = (&trace.layers, Held::default());
        let mut held = BTreeMap::<_, Held>::new();
        for (block, category, layer) in blocks {
            layers
                .lineage(layer)
                .for_each(|it| held.entry(it).or_default().add(category, block.size));
            if layer == LayerIndex::NONE {
                in_no_layer.add(category, block.size);
            }
        }
        // A module with no name may be made anew in each step, so it is left out if it holds nothing.
        let mut children = BTreeMap::<_, Vec<_>>::new();
        for layer in layers.all().filter(|&layer| layers.is_within_reach(layer)) {
            if held.contains_key(&layer) || !layers[layer].name.is_empty() {
                held.entry(layer).or_default();
                children.entry(layers[layer].parent).or_default().push(layer);
            }
        }
        let passes = &|layer| trace.passes.count_of(layer);
        let tree = Tree { layers, held, children, passes };
        let mut device = Self { head, layers: Vec::new(), in_no_layer, summary: Vec::new() };
        tree.list(LayerIndex::NONE, 0, &mut device.layers);
        tree.summarise(&[LayerIndex::NONE], 0, &mut device.summary);
        device
    }
}

impl Tree<'_> {
    fn children(&self, parent: LayerIndex) -> &[LayerIndex] {
        self.children.get(&parent).map_or(&[], Vec::as_slice)
    }

    fn list(&self, parent: LayerIndex, depth: usize, rows: &mut Vec<Row>) {
        for &layer in self.children(parent) {
            rows.push(Row {
                path: self.layers.path(layer).unwrap_or_default(),
                class: self.layers[layer].class.clone(),
                depth,
                held: self.held[&layer].clone(),
                forward_passes: (self.passes)(layer),
            });
            self.list(layer, depth + 1, rows);
        }
    }

    /// The children of `parents`, which are one run. Those with the same label count as one.
    fn summarise(&self, parents: &[LayerIndex], depth: usize, rows: &mut Vec<Run>) {
        let (mut groups, mut places) = (Vec::<(Vec<_>, Held)>::new(), BTreeMap::new());
        for &child in parents.iter().flat_map(|&parent| self.children(parent)) {
            let place = *places.entry(self.layers.label(child)).or_insert(groups.len());
            groups.resize(groups.len().max(place + 1), Default::default());
            let (members, held) = &mut groups[place];
            members.push(child);
            *held = std::mem::take(held).join(&self.held[&child]);
        }
        let kind = |layer| {
            let parts = self.layers.label(layer).split('.').map(without_number);
            (&self.layers[layer].class, Vec::from_iter(parts))
        };
        for run in
            groups.chunk_by(|(a, held), (b, next)| kind(a[0]) == kind(b[0]) && held.is_like(next))
        {
            let members: Vec<_> = run.iter().flat_map(|(members, _)| members).copied().collect();
            rows.push(Run {
                labels: [0, run.len() - 1].map(|at| self.layers.label(run[at].0[0]).into()),
                class: self.layers[members[0]].class.clone(),
                depth,
                length: run.len() as u64,
                held: run.iter().fold(Held::default(), |sum, (_, held)| sum.join(held)),
                forward_passes: members.iter().map(|&layer| (self.passes)(layer)).sum(),
            });
            self.summarise(&members, depth + 1, rows);
        }
    }
}
