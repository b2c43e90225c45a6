//! What a group of tensors has in common: shape, dtype, operator and layer.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use memtrace_format::StackId;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::replay::{Account, Block, LayerIndex, Observer, ShapeIndex, Topics, Trace};
use crate::symbols::SiteId;

/// What is known of one tensor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Facts {
    pub stack: StackId,
    pub shape: ShapeIndex,
    pub layer: LayerIndex,
}

impl Facts {
    pub fn of(block: &Block) -> Self {
        Self { stack: block.stack(), shape: block.shape(), layer: block.layer() }
    }
}

/// The bytes of each kind of tensor in a group.
#[derive(Default)]
pub(crate) struct Kinds(FxHashMap<Facts, u64>);

impl Kinds {
    #[inline]
    pub fn add(&mut self, block: &Block) {
        let bytes = self.0.entry(Facts::of(block)).or_default();
        *bytes = bytes.saturating_add(block.size);
    }
}

/// Each field is `None` where it is not known, or where the tensors differ in it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Description {
    /// As they were made. A dim in which they differ is `None`.
    pub shape: Option<Vec<Option<u64>>>,
    pub dtype: Option<String>,
    pub operator: Option<Arc<str>>,
    /// The part of the path that they share, with `*` for a number in which they differ.
    pub layer: Option<String>,
}

impl Description {
    pub(crate) fn of(Facts { stack, shape, layer }: Facts, trace: &Trace) -> Self {
        let shape = trace.shapes.get(shape);
        Self {
            shape: shape.map(|shape| shape.dims.iter().copied().map(Some).collect()),
            dtype: shape.map(|shape| shape.dtype.clone()),
            operator: trace.stacks.tags(stack).operator,
            layer: trace.layers.path(layer),
        }
    }

    /// What nine tenths of these bytes share, so that a line's few small tensors do not hide its
    /// large ones. `None` if that is neither a dtype nor a layer.
    pub(crate) fn of_most(kinds: &Kinds, trace: &Trace) -> Option<Self> {
        let mut by_shape = BTreeMap::<_, u128>::new();
        kinds.0.iter().for_each(|(facts, &bytes)| {
            *by_shape.entry(facts.shape).or_default() += u128::from(bytes)
        });
        // Blocks with no shape, such as an operator's scratch memory, count only if nearly all are.
        let shapeless = by_shape.get(&ShapeIndex::default()).copied().unwrap_or(0);
        if by_shape.values().sum::<u128>() - shapeless > shapeless / 10 {
            by_shape.remove(&ShapeIndex::default());
        }
        let mut left: u128 = by_shape.values().sum::<u128>() / 10;
        let mut smallest: Vec<_> = by_shape.iter().map(|(&shape, &bytes)| (bytes, shape)).collect();
        smallest.sort_unstable();
        for (bytes, shape) in smallest {
            let Some(rest) = left.checked_sub(bytes) else { break };
            by_shape.remove(&shape);
            left = rest;
        }
        let most = kinds.0.keys().filter(|facts| by_shape.contains_key(&facts.shape));
        let common = most.map(|&facts| Self::of(facts, trace)).reduce(|a, b| a.common(&b));
        common.filter(Self::tells_anything)
    }

    pub(crate) fn tells_anything(&self) -> bool {
        self.dtype.is_some() || self.layer.is_some()
    }

    /// Whether it says more than a site and a module's class do.
    pub(crate) fn is_worth_showing(&self) -> bool {
        let has_dims =
            |dims: &Vec<Option<u64>>| dims.is_empty() || dims.iter().any(Option::is_some);
        self.shape.as_ref().is_some_and(has_dims)
            || self.layer.as_ref().is_some_and(|path| path.contains('.'))
    }

    pub(crate) fn common(self, other: &Self) -> Self {
        let shapes = self.shape.zip(other.shape.as_ref()).filter(|(a, b)| a.len() == b.len());
        let same_dim = |(a, b): (Option<u64>, &Option<u64>)| a.filter(|_| a == *b);
        Self {
            shape: shapes.map(|(a, b)| a.into_iter().zip(b).map(same_dim).collect()),
            dtype: self.dtype.filter(|it| Some(it) == other.dtype.as_ref()),
            operator: self.operator.filter(|it| Some(it) == other.operator.as_ref()),
            layer: self.layer.zip(other.layer.as_ref()).and_then(|(a, b)| common_path(&a, b)),
        }
    }

    /// Such as `[32, *, 768]`.
    pub(crate) fn dims(&self) -> Option<String> {
        let dim = |dim: &Option<u64>| dim.map_or("*".into(), |dim| dim.to_string());
        Some(format!("[{}]", Vec::from_iter(self.shape.as_ref()?.iter().map(dim)).join(", ")))
    }
}

/// `[32, 512, 32000] float32 from aten::linear in Llama.lm_head`
impl fmt::Display for Description {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let parts = [
            self.dims(),
            self.dtype.clone(),
            self.operator.as_ref().map(|operator| format!("from {operator}")),
            self.layer.as_ref().map(|layer| format!("in {layer}")),
        ];
        f.pad(&Vec::from_iter(parts.into_iter().flatten()).join(" "))
    }
}

/// Such as `[32, 512] float32`.
pub(crate) fn shape_words(shape: ShapeIndex, trace: &Trace) -> Option<String> {
    let facts = Facts { shape, ..Facts::default() };
    Some(Description::of(facts, trace)).filter(Description::tells_anything).map(|it| it.to_string())
}

/// One part of a path with `*` for its number: that of `3`, `#3` or `Linear[3]`.
pub(crate) fn without_number(part: &str) -> String {
    let is_digit = |letter: char| letter.is_ascii_digit();
    match part.strip_suffix(']').and_then(|rest| rest.rsplit_once('[')) {
        Some((class, _)) => format!("{class}[*]"),
        None if part.trim_start_matches('#').chars().all(is_digit) => "*".into(),
        None => part.into(),
    }
}

fn common_path(a: &str, b: &str) -> Option<String> {
    let parts = a.split('.').zip(b.split('.')).map_while(|(a, b)| match a == b {
        true => Some(a.to_owned()),
        false => Some(without_number(a)).filter(|general| *general == without_number(b)),
    });
    Some(Vec::from_iter(parts).join(".")).filter(|path| !path.is_empty())
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Among {
    All,
    AtPeak,
    /// Those that were never freed.
    Kept,
}

/// The kinds of tensor that each site makes on each device.
#[derive(Default)]
pub(crate) struct SiteTensors {
    /// The place in `kinds` of each site, and of each row of the trace's `usages`.
    sites: FxHashMap<(Account, SiteId), usize>,
    rows: Vec<usize>,
    /// By `Among`.
    kinds: Vec<[Kinds; 3]>,
}

impl Observer for SiteTensors {
    fn topics(&self) -> Topics {
        if self.rows.is_empty() { Topics::empty() } else { Topics::ALLOCS }
    }

    fn prepare(&mut self, trace: &Trace) {
        if !trace.shapes.is_empty() || !trace.layers.is_empty() {
            let (sites, rows) = trace.site_index();
            let kinds = sites.iter().map(|_| Default::default()).collect();
            *self = Self { sites: sites.into_iter().zip(0..).collect(), rows, kinds };
        }
    }

    #[inline]
    fn on_alloc(&mut self, block: &Block, trace: &Trace) {
        let Some(account @ Account::Device(_)) = block.account() else { return };
        let kinds = &mut self.kinds[self.rows[trace.usages.row_of(block)]];
        kinds[Among::All as usize].add(block);
        if block.is_live_at(trace.accounts.in_use(account).peak_at.seq) {
            kinds[Among::AtPeak as usize].add(block);
        }
        if !block.is_freed() {
            kinds[Among::Kept as usize].add(block);
        }
    }
}

impl SiteTensors {
    /// With no tensor `among` those, all of the site's.
    pub fn describe(
        &self,
        dev: u32,
        site: SiteId,
        among: Among,
        trace: &Trace,
    ) -> Option<Description> {
        let kinds = &self.kinds[*self.sites.get(&(Account::Device(dev), site))?];
        let mut choices = [among, Among::All].into_iter().map(|among| &kinds[among as usize]);
        Description::of_most(choices.find(|kinds| !kinds.0.is_empty())?, trace)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_differs_is_left_open() {
        let one = |dims: &[u64], layer: &str| Description {
            shape: Some(dims.iter().copied().map(Some).collect()),
            dtype: Some("float32".into()),
            operator: None,
            layer: Some(layer.into()),
        };
        let first = || one(&[2, 512], "Net[0].h.1.mlp.fc1");
        let common = |other| first().common(&other).to_string();
        assert_eq!(
            common(one(&[2, 64], "Net[0].h.10.mlp.fc2")),
            "[2, *] float32 in Net[0].h.*.mlp"
        );
        assert_eq!(common(one(&[2], "Net[1].head")), "float32 in Net[*]");
        assert_eq!(common(one(&[2, 512], "Loss")), "[2, 512] float32");
    }
}
