//! The three levels of memory, and which blocks count towards each.

use crate::replay::{Account, AccountTotals, Block, Flag, Trace};
use memtrace_format::Nanos;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    /// What the program asked for: tensors, and driver blocks that are no pool's segments.
    InUse,
    /// The pools' segments, whether tensors fill them or not.
    Reserved,
    /// All that the process holds from the driver.
    Driver,
}

impl Level {
    pub const ALL: [Self; 3] = [Self::InUse, Self::Reserved, Self::Driver];

    /// Whether a block counts towards this level of its `home`.
    #[inline]
    pub fn includes(self, block: &Block) -> bool {
        match self {
            Self::InUse => !block.has(Flag::Segment),
            Self::Reserved => block.has(Flag::Segment),
            Self::Driver => !block.has(Flag::Tensor),
        }
    }

    /// The start, the end and the most bytes of each window of a log's folded part.
    pub fn folded_highs(self, trace: &Trace, account: Account) -> Vec<(Nanos, Nanos, u64)> {
        let Some(fold) = &trace.fold else { return Vec::new() };
        let Some(highs) = fold.highs.get(&account) else { return Vec::new() };
        let in_use_peak = trace.accounts.in_use(account).peak;
        let (highs, peak) = match self {
            Self::Reserved => return Vec::new(),
            Self::Driver if !highs.driver.is_empty() => (&highs.driver, u64::MAX),
            // A window may have counted a new segment, which the peak never does.
            Self::InUse | Self::Driver => (&highs.in_use, in_use_peak),
        };
        let start = |window: u64| window.saturating_mul(fold.window).min(fold.end().t);
        (0..).zip(highs).map(|(at, &most)| (start(at), start(at + 1), most.min(peak))).collect()
    }
}

/// One account's bytes at each level.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Levels {
    pub in_use: u64,
    pub reserved: u64,
    pub driver: u64,
}

impl Levels {
    /// As of the replay's present. `reserved` is the pools' own count.
    pub fn now(totals: &AccountTotals) -> Self {
        let reserved = totals.pools.values().map(|pool| pool.reserved).fold(0, u64::saturating_add);
        Self { in_use: totals.in_use.live, reserved, driver: totals.driver.live }
    }

    pub fn get(self, level: Level) -> u64 {
        match level {
            Level::InUse => self.in_use,
            Level::Reserved => self.reserved,
            Level::Driver => self.driver,
        }
    }

    #[inline]
    pub fn add(&mut self, block: &Block) {
        self.change(block, u64::saturating_add);
    }

    #[inline]
    pub fn remove(&mut self, block: &Block) {
        self.change(block, u64::saturating_sub);
    }

    #[inline]
    fn change(&mut self, block: &Block, apply: impl Fn(u64, u64) -> u64) {
        let Self { in_use, reserved, driver } = self;
        for (level, bytes) in Level::ALL.into_iter().zip([in_use, reserved, driver]) {
            if level.includes(block) {
                *bytes = apply(*bytes, block.size);
            }
        }
    }
}
