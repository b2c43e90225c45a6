//! What a pool's streams cost it. A freed block serves only its own stream, and only once every
//! other stream that used it is done.

use anyhow::Result;
use memtrace_format::{StackId, Stream};
use rustc_hash::FxHashMap;

use super::deferrals::Deferrals;
use super::rules::DevicePool;
use crate::replay::{Block, Flag, Observer, Topics, Trace};

/// The most that one stream's tensors held at once.
#[derive(Clone, Copy, Default)]
pub(crate) struct StreamUse {
    live: u64,
    pub peak: u64,
    /// The size and the stack of its largest tensor.
    pub largest: (u64, StackId),
}

/// The most bytes that were freed and could not yet serve again.
#[derive(Clone, Copy, Default)]
pub(crate) struct Waiting {
    pub bytes: u64,
    pub blocks: u64,
    /// The size and the stack of the largest such block.
    pub largest: (u64, StackId),
}

struct Streams {
    pool: DevicePool,
    all: FxHashMap<Stream, StreamUse>,
}

impl Streams {
    fn of(&mut self, block: &Block) -> Option<&mut StreamUse> {
        let is_own = block.has(Flag::Tensor) && DevicePool::of(block) == self.pool;
        is_own.then(|| self.all.entry(block.stream()).or_default())
    }
}

impl Observer for Streams {
    fn topics(&self) -> Topics {
        Topics::LIFETIMES
    }

    fn on_alloc(&mut self, block: &Block, _: &Trace) {
        let Some(stream) = self.of(block) else { return };
        stream.live = stream.live.saturating_add(block.size);
        stream.peak = stream.peak.max(stream.live);
        stream.largest = stream.largest.max((block.size, block.stack()));
    }

    fn on_free(&mut self, block: &Block, _: &Trace) {
        self.of(block).into_iter().for_each(|it| it.live = it.live.saturating_sub(block.size));
    }
}

/// The highest first.
pub(crate) fn uses(trace: &Trace, pool: DevicePool) -> Result<Vec<StreamUse>> {
    let mut streams = Streams { pool, all: FxHashMap::default() };
    trace.visit_lifetimes(&mut [&mut streams])?;
    let mut all: Vec<_> = streams.all.into_values().collect();
    all.sort_by_key(|stream| (!stream.peak, stream.largest));
    Ok(all)
}

pub(crate) fn waiting(trace: &Trace, pool: DevicePool, deferrals: &Deferrals) -> Result<Waiting> {
    let (mut changes, mut most) = (Vec::new(), Waiting::default());
    trace.each_block(|block| {
        let is_own = block.has(Flag::Tensor) && DevicePool::of(block) == pool;
        if let Some(release) = deferrals.held_until(block).filter(|_| is_own) {
            changes.extend([(block.died.seq, true, block.size), (release, false, block.size)]);
            most.largest = most.largest.max((block.size, block.stack()));
        }
    })?;
    changes.sort_unstable();
    let (mut bytes, mut blocks) = (0u64, 0u64);
    for (_, begins, size) in changes {
        (bytes, blocks) = match begins {
            true => (bytes.saturating_add(size), blocks + 1),
            false => (bytes.saturating_sub(size), blocks.saturating_sub(1)),
        };
        (most.bytes, most.blocks) = (most.bytes, most.blocks).max((bytes, blocks));
    }
    Ok(most)
}
