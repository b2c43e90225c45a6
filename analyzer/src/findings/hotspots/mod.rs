//! The Hotspots family: where the memory, the calls and the time go.

mod bounded_pile;
mod hotspot;
mod insights;
mod repeated_allocation;
mod spike;
#[cfg(test)]
mod tests;

use super::Entry;
use crate::base::units::counted;

pub(super) const ANALYSES: &[Entry] = &[
    Entry::of::<hotspot::Hotspots>(),
    Entry::of::<repeated_allocation::RepeatedAllocation>(),
    Entry::of::<spike::Spikes>(),
    Entry::of::<insights::Insights>(),
];

fn too_few_steps(steps: u64, needed: u64) -> String {
    format!("the run has {}, and it needs {needed}", counted(steps, "step"))
}
