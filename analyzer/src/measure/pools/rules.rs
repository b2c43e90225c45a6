//! Names a pool, and declares what its framework must say of how it is laid out.

use memtrace_format::PoolId;

use crate::replay::{Block, Trace};

/// One pool on one device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct DevicePool {
    pub dev: u32,
    pub id: PoolId,
}

impl DevicePool {
    /// For a tensor or a segment.
    #[inline]
    pub fn of(block: &Block) -> Self {
        Self { dev: block.dev, id: block.pool() }
    }

    /// The one whose tensors peak highest, or the default one if the device has none.
    pub fn main(trace: &Trace, dev: u32) -> Self {
        let main = trace.accounts.device(dev).and_then(|totals| totals.main_pool());
        Self { dev, id: main.map_or(PoolId::DEFAULT, |(id, _)| id) }
    }
}

pub(crate) struct PoolRules {
    /// The size of a segment for small blocks, and of the largest such block. 0 if it has none.
    pub small_segment: u64,
    pub small_block: u64,
    /// How much an expandable segment can give back at a time, given whether it is a small one.
    pub page: fn(bool) -> u64,
    /// It takes its share of the device early, gives nothing back, and cannot go past that share.
    pub preallocates: bool,
    /// A failure is raised only when a result is read. Calls that need that result do nothing.
    pub defers_errors: bool,
    /// In this run, the pool releases part of its cache before any request has failed.
    pub collects_garbage: fn(&Trace) -> bool,
}

impl PoolRules {
    /// For a pool of which nothing is known but the driver's own granularity.
    pub const PLAIN: Self = Self {
        small_segment: 0,
        small_block: 0,
        page: |_| 2 << 20,
        preallocates: false,
        defers_errors: false,
        collects_garbage: |_| false,
    };

    pub const PREALLOCATING: Self = Self { preallocates: true, ..Self::PLAIN };
}

pub(crate) type RulesOf = fn(&Trace, PoolId) -> &'static PoolRules;
