//! The modules of one process's models, as trees.
//!
//! The log has a record for each way in which a lane reached a module. A module that is also called
//! from outside its parent, as by a checkpoint or by `generate`, is still one layer.

use std::sync::OnceLock;

use memtrace_format::{Address, Handle, LayerId, Nanos};
use rustc_hash::FxHashMap;

/// A longer chain of parents is cut there, so that a log cannot make paths without end.
const DEEPEST: usize = 128;

/// From 1. The default stands for no layer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct LayerIndex(pub(super) u32);

impl LayerIndex {
    pub const NONE: Self = Self(0);
}

pub(crate) struct Layer {
    pub parent: LayerIndex,
    pub class: String,
    /// Empty if it is no member of its parent.
    pub name: String,
    /// Where its own parameters and buffers have been, and when.
    pub weights: Vec<(Address, Nanos)>,
}

#[derive(Default)]
pub(crate) struct Layers {
    all: Vec<Layer>,
    by_id: FxHashMap<LayerId, LayerIndex>,
    /// The latest layer of each instance.
    latest: FxHashMap<Handle, LayerIndex>,
    by_instance: FxHashMap<(LayerIndex, Handle), LayerIndex>,
    /// By parent, name and class. A module that replaces another takes over its layer.
    by_place: FxHashMap<(LayerIndex, String, String), LayerIndex>,
    labels: OnceLock<Vec<String>>,
}

impl Layers {
    pub(super) fn define(&mut self, record: &memtrace_format::Layer) {
        let memtrace_format::Layer { class, name, .. } = record;
        let parent = Some(self.of_id(record.parent));
        let parent = parent.filter(|&it| self.is_within_reach(it)).unwrap_or_default();
        let instance = Some(record.instance).filter(|&instance| instance != Handle(0));
        let place =
            (!name.is_empty() || instance.is_none()).then(|| (parent, name.clone(), class.clone()));
        let layer = Layer { parent, class: class.clone(), name: name.clone(), weights: Vec::new() };

        let known = match &place {
            Some(place) => self.by_place.get(place).copied(),
            None => self.by_instance.get(&(parent, record.instance)).copied(),
        };
        let elsewhere = instance.and_then(|instance| self.latest.get(&instance)).copied();
        let is_free = |it: LayerIndex| {
            self[it].parent == LayerIndex::NONE && !self.lineage(parent).any(|above| above == it)
        };
        let index = match (known, elsewhere) {
            (Some(known), _) => known,
            (None, Some(member)) if parent == LayerIndex::NONE => member,
            (None, Some(root)) if !name.is_empty() && is_free(root) => {
                let old = &mut self.all[root.0 as usize - 1];
                *old = Layer { weights: std::mem::take(&mut old.weights), ..layer };
                root
            }
            _ => {
                self.all.push(layer);
                LayerIndex(self.all.len() as u32)
            }
        };
        let weights = record.weights.iter().map(|&address| (address, record.seen));
        self.all[index.0 as usize - 1].weights.extend(weights);
        if let Some(instance) = instance {
            self.latest.insert(instance, index);
            self.by_instance.insert((parent, instance), index);
        }
        self.by_place.extend(place.map(|place| (place, index)));
        self.by_id.extend((record.id != LayerId::NONE).then_some((record.id, index)));
        self.labels.take();
    }

    #[inline]
    pub fn of_id(&self, id: LayerId) -> LayerIndex {
        self.by_id.get(&id).copied().unwrap_or_default()
    }

    /// In the order of their first tensors.
    pub fn all(&self) -> impl Iterator<Item = LayerIndex> + use<> {
        (1..=self.all.len() as u32).map(LayerIndex)
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// The layer itself, and then those above it.
    pub fn lineage(&self, layer: LayerIndex) -> impl Iterator<Item = LayerIndex> {
        let real = |layer: LayerIndex| (layer != LayerIndex::NONE).then_some(layer);
        std::iter::successors(real(layer), move |&it| real(self[it].parent)).take(DEEPEST)
    }

    /// Whether its `lineage` is whole.
    pub fn is_within_reach(&self, layer: LayerIndex) -> bool {
        self.lineage(layer).count() < DEEPEST
    }

    /// Its name, else its class. Siblings that would share that are numbered, as in `Linear[2]`.
    pub fn label(&self, layer: LayerIndex) -> &str {
        let number_all = || {
            let plain = |it: &Layer| if it.name.is_empty() { &it.class } else { &it.name }.clone();
            let mut counts = FxHashMap::<_, (u32, u32)>::default();
            self.all.iter().for_each(|it| counts.entry((it.parent, plain(it))).or_default().0 += 1);
            let label = |it: &Layer| {
                let (count, seen) = counts.entry((it.parent, plain(it))).or_default();
                *seen += 1;
                if *count > 1 { format!("{}[{}]", plain(it), *seen - 1) } else { plain(it) }
            };
            self.all.iter().map(label).collect()
        };
        &self.labels.get_or_init(number_all)[layer.0 as usize - 1]
    }

    /// Such as `LlamaForCausalLM.model.layers.3.mlp`.
    pub fn path(&self, layer: LayerIndex) -> Option<String> {
        let mut labels: Vec<_> = self.lineage(layer).map(|it| self.label(it)).collect();
        labels.reverse();
        (!labels.is_empty()).then(|| labels.join("."))
    }
}

impl std::ops::Index<LayerIndex> for Layers {
    type Output = Layer;

    fn index(&self, layer: LayerIndex) -> &Layer {
        &self.all[layer.0 as usize - 1]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each row is a parent's id, a class, a name and an instance. Ids count from 1.
    fn paths(rows: &[(u32, &str, &str, u64)]) -> Vec<String> {
        let mut layers = Layers::default();
        for (id, &(parent, class, name, instance)) in (1..).map(LayerId).zip(rows) {
            let (parent, class, name) = (LayerId(parent), class.into(), name.into());
            let instance = Handle(instance);
            layers.define(&memtrace_format::Layer {
                id,
                parent,
                class,
                name,
                instance,
                ..Default::default()
            });
        }
        (1..=rows.len() as u32).map(|id| layers.path(layers.of_id(LayerId(id))).unwrap()).collect()
    }

    #[test]
    fn a_member_that_is_called_alone_keeps_its_place_whichever_comes_first() {
        let later = paths(&[(0, "Net", "", 1), (1, "Block", "h.0", 2), (0, "Block", "", 2)]);
        let earlier = paths(&[(0, "Block", "", 2), (0, "Net", "", 1), (2, "Block", "h.0", 2)]);
        assert_eq!(later, ["Net", "Net.h.0", "Net.h.0"]);
        assert_eq!(earlier, ["Net.h.0", "Net", "Net.h.0"]);
    }

    #[test]
    fn a_module_that_two_parents_share_is_under_each() {
        let rows = [(0, "A", "", 1), (1, "Act", "act", 3), (0, "B", "", 2), (3, "Act", "act", 3)];
        assert_eq!(paths(&rows), ["A", "A.act", "B", "B.act"]);
    }

    #[test]
    fn instances_with_no_name_are_numbered() {
        let rows = [(0, "Net", "", 1), (0, "Net", "", 2), (0, "Net", "", 1)];
        assert_eq!(paths(&rows), ["Net[0]", "Net[1]", "Net[0]"]);
    }

    #[test]
    fn modules_that_call_each_other_make_no_loop() {
        let rows = [(0, "A", "", 1), (1, "B", "b", 2), (2, "A", "a", 1)];
        assert_eq!(paths(&rows), ["A", "A.b", "A.b.a"]);
    }
}
