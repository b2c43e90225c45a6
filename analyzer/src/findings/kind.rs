//! The kinds of finding, and what each is.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::config::unknown;

macro_rules! kinds {
    ($($(#[$attribute:meta])* $variant:ident = $word:literal,)*) => {
        /// `docs/findings.md` explains each. They sort, show and compare as their words do.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum Kind {
            $($(#[$attribute])* #[serde(rename = $word)] $variant,)*
        }

        impl Kind {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub const fn word(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)*
                }
            }
        }
    };
}

kinds! {
    CollectorDelay = "collector_delay",
    DeadWrite = "dead_write",
    EarlyAllocation = "early_allocation",
    Fragmentation = "fragmentation",
    GrowthTrend = "growth_trend",
    HandleLeak = "handle_leak",
    HiddenMemory = "hidden_memory",
    #[default]
    Hotspot = "hotspot",
    InefficientAllocation = "inefficient_allocation",
    InvalidFree = "invalid_free",
    LateDeallocation = "late_deallocation",
    Leak = "leak",
    MemoryIntensive = "memory_intensive",
    MemoryPressure = "memory_pressure",
    MemorySpike = "memory_spike",
    OutOfMemory = "out_of_memory",
    PoolInefficiency = "pool_inefficiency",
    RangeLeak = "range_leak",
    RankOutlier = "rank_outlier",
    RedundantAllocation = "redundant_allocation",
    RepeatedAllocation = "repeated_allocation",
    SlowFunction = "slow_function",
    SlowTransfer = "slow_transfer",
    StrayContext = "stray_context",
    StreamRace = "stream_race",
    TemporaryIdleness = "temporary_idleness",
    TimeMemoryCorrelation = "time_memory_correlation",
    TimeVariance = "time_variance",
    UnfreedAtExit = "unfreed_at_exit",
    UnusedAllocation = "unused_allocation",
    UseAfterFree = "use_after_free",
}

impl Kind {
    /// The one of `kinds` that has this word. `others` are words that would do in its place.
    pub(crate) fn among(kinds: &[Self], word: &str, others: &[&str]) -> Result<Self, String> {
        kinds.iter().copied().find(|kind| kind.word() == word).ok_or_else(|| {
            let known = others.iter().copied().chain(kinds.iter().map(|kind| kind.word()));
            unknown("kind", word, &known.collect::<Vec<_>>())
        })
    }

    /// The finding is about what its site still has live at the end.
    pub(crate) fn is_leak(self) -> bool {
        matches!(self, Self::Leak | Self::RangeLeak | Self::GrowthTrend)
    }

    /// Its site's memory rises from step to step, which explains that site's long lives.
    pub(crate) fn piles_up(self) -> bool {
        matches!(self, Self::Leak | Self::GrowthTrend | Self::CollectorDelay)
    }

    pub(crate) fn is_a_symptom_of_failure(self) -> bool {
        use Kind::*;
        matches!(self, Fragmentation | PoolInefficiency | MemoryPressure | MemorySpike)
            || matches!(self, EarlyAllocation | LateDeallocation | TemporaryIdleness)
            || matches!(self, UnusedAllocation | RedundantAllocation)
    }

    /// Its fix lowers what a pool reserves, and leaves the tensors as they are.
    pub(crate) fn saves_reserved_memory(self) -> bool {
        matches!(self, Self::Fragmentation | Self::PoolInefficiency)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.word())
    }
}

impl PartialEq<&str> for Kind {
    fn eq(&self, word: &&str) -> bool {
        self.word() == *word
    }
}
