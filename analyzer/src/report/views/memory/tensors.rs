//! `show tensors`: what the blocks at the peak were.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use super::contents::{self, Contents, Head};
use crate::frameworks::Category;
use crate::measure::tensors::{Description, Facts, without_number};
use crate::replay::{Amount, Session};

#[derive(Serialize)]
pub(crate) struct TensorsView {
    pub devices: Vec<DeviceTensors>,
    #[serde(skip)]
    pub top: Option<usize>,
}

#[derive(Serialize)]
pub(crate) struct DeviceTensors {
    #[serde(flatten)]
    pub head: Head,
    pub with_shape_bytes: u64,
    /// The most bytes first.
    pub tensors: Vec<Row>,
    /// The same, with one row for the layers that differ only in their numbers.
    #[serde(skip)]
    pub summary: Vec<Row>,
}

#[derive(Clone, Serialize)]
pub(crate) struct Row {
    #[serde(flatten)]
    pub tensor: Description,
    pub category: Category,
    pub site: String,
    pub blocks: u64,
    pub bytes: u64,
    /// Before the pool's rounding, where that is known.
    pub requested_bytes: u64,
}

impl TensorsView {
    /// With `step`, at the peak within that step.
    pub fn build(session: &Session, step: Option<u64>, top: Option<usize>) -> Result<Self> {
        Ok(Self { devices: contents::each_device(session, step, DeviceTensors::of)?, top })
    }
}

impl DeviceTensors {
    fn of(Contents { head, blocks, trace, .. }: Contents) -> Self {
        let mut kinds = BTreeMap::<_, (Amount, u64)>::new();
        for (block, category, layer) in blocks {
            let (amount, requested) =
                kinds.entry((Facts { layer, ..Facts::of(&block) }, category)).or_default();
            *amount += Amount::of(&block);
            *requested = requested.saturating_add(block.requested);
        }
        let rows = kinds.into_iter().map(|((facts, category), (amount, requested_bytes))| Row {
            tensor: Description::of(facts, trace),
            category,
            site: trace.sites.get(trace.sites.of(facts.stack)).label.clone(),
            blocks: amount.blocks,
            bytes: amount.bytes,
            requested_bytes,
        });
        let tensors = joined(rows, |row| (row.tensor.clone(), row.site.clone()));
        let summary = joined(tensors.iter().cloned(), |row| {
            let general =
                |path: &String| Vec::from_iter(path.split('.').map(without_number)).join(".");
            let layer = row.tensor.layer.as_ref().map(general);
            // A row with no layer is known by its site.
            let site = if layer.is_some() { String::new() } else { row.site.clone() };
            (Description { layer, ..row.tensor.clone() }, site)
        });
        let with_shape = tensors.iter().filter(|row| row.tensor.shape.is_some());
        let with_shape_bytes = with_shape.map(|row| row.bytes).fold(0, u64::saturating_add);
        Self { head, with_shape_bytes, tensors, summary }
    }
}

/// One row for those of one category with the same `key`.
fn joined(
    rows: impl Iterator<Item = Row>,
    key: impl Fn(&Row) -> (Description, String),
) -> Vec<Row> {
    let mut sums = BTreeMap::<_, Row>::new();
    for row in rows {
        let none = || Row { blocks: 0, bytes: 0, requested_bytes: 0, ..row.clone() };
        let sum = sums.entry((key(&row), row.category)).or_insert_with(none);
        sum.tensor = row.tensor.common(&sum.tensor);
        sum.blocks += row.blocks;
        sum.bytes = sum.bytes.saturating_add(row.bytes);
        sum.requested_bytes = sum.requested_bytes.saturating_add(row.requested_bytes);
    }
    let mut rows: Vec<_> = sums.into_values().collect();
    rows.sort_by_key(|row| !row.bytes);
    rows
}
