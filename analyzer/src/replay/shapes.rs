//! The shapes of one process's tensors. Each lane defines its own ids, so equal ones are merged.

use memtrace_format::ShapeId;
use rustc_hash::FxHashMap;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Shape {
    pub dims: Vec<u64>,
    pub dtype: String,
}

impl Shape {
    pub fn items(&self) -> u64 {
        self.dims.iter().fold(1, |items, &dim| items.saturating_mul(dim))
    }
}

/// From 1. The default stands for a shape that is not known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ShapeIndex(pub(super) u32);

#[derive(Default)]
pub(crate) struct Shapes {
    all: Vec<Shape>,
    by_content: FxHashMap<Shape, ShapeIndex>,
    by_id: FxHashMap<ShapeId, ShapeIndex>,
}

impl Shapes {
    pub(super) fn define(&mut self, record: &memtrace_format::Shape) {
        let shape = Shape { dims: record.dims.clone(), dtype: record.dtype.clone() };
        let index = *self.by_content.entry(shape).or_insert_with_key(|shape| {
            self.all.push(shape.clone());
            ShapeIndex(self.all.len() as u32)
        });
        self.by_id.extend((record.id != ShapeId::NONE).then_some((record.id, index)));
    }

    #[inline]
    pub fn of_id(&self, id: ShapeId) -> ShapeIndex {
        self.by_id.get(&id).copied().unwrap_or_default()
    }

    pub fn get(&self, index: ShapeIndex) -> Option<&Shape> {
        self.all.get((index.0 as usize).checked_sub(1)?)
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }
}
