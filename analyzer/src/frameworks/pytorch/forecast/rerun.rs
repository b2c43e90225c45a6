//! Feeds a device's recorded requests to models of the allocator, all in one pass.

use anyhow::Result;

use super::actions;
use super::runner::{Outcome, Runner};
use crate::frameworks::pytorch::allocator::{Model, PoolKey, Recorded};
use crate::measure::pools::{DevicePool, PoolLayout, PoolWatch, SegmentKind};
use crate::replay::{Block, Trace};

pub(super) fn rerun(
    trace: &Trace,
    pool: DevicePool,
    watch: &PoolWatch,
    models: Vec<Model>,
) -> Result<Vec<Outcome>> {
    let mut runners: Vec<_> = models.into_iter().map(Runner::new).collect();
    if trace.start.seq > 0 {
        adopt(&mut runners, &watch.layout(trace, pool, trace.start)?);
    }
    actions::each(trace, pool, watch, |seq, action, _| {
        runners.iter_mut().for_each(|runner| _ = runner.apply(seq, &action));
    })?;
    Ok(runners.iter().map(Runner::outcome).collect())
}

/// Gives the models the layout that earlier requests left. One that could not have it starts
/// empty, and is asked for the live tensors like any others.
fn adopt(runners: &mut [Runner], start: &PoolLayout) {
    if start.segments.iter().any(|segment| segment.expandable) {
        return;
    }
    let reserved = start.split().reserved_bytes;
    for runner in runners.iter_mut().filter(|it| it.model.could_hold(reserved)) {
        for segment in &start.segments {
            let (first, is_private) = (segment.tensors.first(), segment.kind == SegmentKind::Graph);
            let key = PoolKey {
                stream: first.map_or(0, |tensor| tensor.stream().0),
                private: if is_private { u32::MAX } else { 0 },
                small: segment.kind == SegmentKind::Small,
            };
            let place = |tensor: &Block| (tensor.ptr().0 - segment.address, tensor.size);
            let places: Vec<_> = segment.tensors.iter().map(place).collect();
            let recorded = Recorded { address: segment.address, size: segment.size };
            let ids = runner.model.adopt(recorded, key, &places);
            runner.live.extend(segment.tensors.iter().map(|tensor| tensor.born.seq).zip(ids));
        }
    }
}
