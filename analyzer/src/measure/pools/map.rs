//! A pool's segments and their blocks at one moment, for drawing.

use std::cmp::Reverse;

use memtrace_format::Nanos;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::layout::{PoolLayout, SegmentKind, Split};
use crate::measure::tensors::shape_words;
use crate::replay::Trace;

/// Bound the size of a page that draws the map.
const MAX_SEGMENTS: usize = 1000;
const MAX_BLOCKS_PER_SEGMENT: u64 = 200;

#[derive(Clone, Debug, Serialize)]
pub(crate) struct PoolMap {
    pub device: u32,
    pub time_ns: Nanos,
    pub step: Option<u64>,
    /// Set when the moment is the failure that ended the run, and not the peak.
    pub failed_request_bytes: Option<u64>,
    #[serde(flatten)]
    pub split: Split,
    /// Those with the most free bytes between tensors first.
    pub segments: Vec<MapSegment>,
    pub omitted_segments: usize,
    pub sites: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct MapSegment {
    pub bytes: u64,
    pub used_bytes: u64,
    pub kind: SegmentKind,
    /// What lies between them is free.
    pub blocks: Vec<MapBlock>,
}

/// A tensor, or a run of adjacent ones that are too small to draw apart.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct MapBlock {
    pub offset: u64,
    pub bytes: u64,
    pub tensors: u64,
    /// An index into `sites`; `None` for a run from several.
    pub site: Option<usize>,
    /// Only for a single tensor.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shape: Option<String>,
}

impl PoolMap {
    pub(super) fn of(layout: &PoolLayout, trace: &Trace) -> Self {
        let mut chosen: Vec<_> = layout.segments.iter().map(|it| (it, it.used())).collect();
        chosen.sort_by_key(|&(it, used)| {
            Reverse((if used > 0 { it.size - used } else { 0 }, it.size))
        });
        let (mut sites, mut numbers) = (Vec::new(), FxHashMap::default());
        let mut segments = Vec::new();
        for &(segment, used_bytes) in chosen.iter().take(MAX_SEGMENTS) {
            let tiny = segment.size / MAX_BLOCKS_PER_SEGMENT;
            let mut blocks = Vec::<MapBlock>::new();
            for tensor in &segment.tensors {
                let site =
                    Some(*numbers.entry(trace.site_of(tensor)).or_insert_with_key(|&site| {
                        sites.push(trace.sites.get(site).label.clone());
                        sites.len() - 1
                    }));
                let offset = tensor.ptr().0 - segment.address;
                match blocks.last_mut() {
                    Some(run)
                        if run.bytes.max(tensor.size) < tiny
                            && run.offset + run.bytes == offset =>
                    {
                        run.bytes += tensor.size;
                        (run.tensors, run.shape) = (run.tensors + 1, None);
                        run.site = site.filter(|_| run.site == site);
                    }
                    _ => blocks.push(MapBlock {
                        offset,
                        bytes: tensor.size,
                        tensors: 1,
                        site,
                        shape: shape_words(tensor.shape(), trace),
                    }),
                }
            }
            segments.push(MapSegment {
                bytes: segment.size,
                used_bytes,
                kind: segment.kind,
                blocks,
            });
        }
        Self {
            device: layout.dev,
            time_ns: layout.at.t,
            step: trace.step_at(layout.at.seq),
            failed_request_bytes: None,
            split: layout.split(),
            omitted_segments: chosen.len() - segments.len(),
            segments,
            sites,
        }
    }
}
