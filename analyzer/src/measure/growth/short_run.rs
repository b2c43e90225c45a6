//! Growth in a run that failed after a few steps.

use std::collections::BTreeMap;

use crate::replay::{Block, Point, Trace};
use crate::symbols::SiteId;

/// A large leak ends the run before there are steps enough to judge growth. It shows as blocks that
/// are still held from every step after the first, each step's about as many bytes.
///
/// `live` are the blocks at `at`. Returns the site that left the most, and the bytes of all sites.
pub(crate) fn left_by_every_step(
    trace: &Trace,
    live: &[Block],
    at: Point,
) -> Option<(SiteId, u64)> {
    let whole_steps = 2..trace.steps.of(at.seq);
    let (mut by_step, mut by_site) = (BTreeMap::<u64, u64>::new(), BTreeMap::<SiteId, u64>::new());
    for block in live {
        let step = trace.steps.of(block.born.seq);
        if whole_steps.contains(&step) {
            for sum in
                [by_step.entry(step).or_default(), by_site.entry(trace.site_of(block)).or_default()]
            {
                *sum = sum.saturating_add(block.size);
            }
        }
    }
    let (least, most) = (*by_step.values().min()?, *by_step.values().max()?);
    let count = by_step.len() as u64;
    let (site, _) = by_site.into_iter().max_by_key(|(_, bytes)| *bytes)?;
    let is_steady = count >= 2 && count == whole_steps.end - whole_steps.start && least >= most / 2;
    is_steady.then(|| (site, by_step.into_values().fold(0, u64::saturating_add)))
}
