//! The peak by layer, for the page's tree.

use anyhow::Result;
use serde::Serialize;

use super::budget::{Budget, NAME_LETTERS};
use crate::base::text::shortened;
use crate::frameworks::Owners;
use crate::replay::{Account, Trace};
use crate::report::views::memory::layers::DeviceLayers;

/// Each comes before its children, whose bytes it includes.
#[derive(Serialize)]
pub(super) struct Layer {
    depth: usize,
    /// What its path adds to its parent's.
    name: String,
    class: String,
    bytes: u64,
}

/// The largest, if there are too many.
pub(super) fn at_peak(
    dev: u32,
    owners: &Owners,
    trace: &Trace,
    budget: Budget,
) -> Result<Vec<Layer>> {
    let peak = trace.accounts.in_use(Account::Device(dev)).peak_at;
    if trace.layers.is_empty() || peak < trace.start {
        return Ok(Vec::new());
    }
    let rows = DeviceLayers::at(dev, peak, owners, trace)?.layers;
    let mut sizes: Vec<_> = rows.iter().map(|row| row.held.bytes).collect();
    sizes.sort_unstable_by_key(|&bytes| !bytes);
    let too_small = sizes.get(budget.layers()).copied().unwrap_or(0);
    let mut parents = Vec::<&str>::new();
    let layers = rows.iter().filter(|row| row.held.bytes > too_small).map(|row| {
        parents.truncate(row.depth);
        let own = row.path.strip_prefix(parents.last().unwrap_or(&"")).unwrap_or(&row.path);
        parents.push(&row.path);
        let [name, class] =
            [own.trim_start_matches('.'), &row.class].map(|it| shortened(it, NAME_LETTERS));
        Layer { depth: row.depth, name, class, bytes: row.held.bytes }
    });
    Ok(layers.collect())
}
