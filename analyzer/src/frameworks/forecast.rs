//! What a run would have needed under other allocator settings, on another card, after a change to
//! the program, or at another size.

use std::collections::BTreeMap;

use serde::Serialize;

use super::category::Category;
use super::change::Change;

#[derive(Clone, Debug, Default)]
pub(crate) struct Question {
    /// With none, the usual settings are tried.
    pub alloc_conf: Option<String>,
    /// With none, the recorded card.
    pub capacity: Option<u64>,
    /// Of the usual settings, try only the one that most often helps. Each costs a replay's time.
    pub is_quick: bool,
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Scenario {
    pub alloc_conf: String,
    /// `None` when the model or the card's size is in doubt.
    pub fits: Option<bool>,
    /// Up to the failure, if there is one.
    pub peak_reserved_bytes: u64,
    pub peak_allocated_bytes: u64,
    /// With the memory outside the pool.
    pub peak_in_use_bytes: u64,
    pub misses: u64,
    pub retries: u64,
    pub failed_request_bytes: Option<u64>,
    pub failed_step: Option<u64>,
    #[serde(skip)]
    pub(super) failed_at: Option<u64>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Forecast {
    pub device: u32,
    /// The environment variable that takes the settings.
    #[serde(skip)]
    pub variable: &'static str,
    pub capacity_bytes: Option<u64>,
    /// Of the capacity, what the context and other processes take.
    pub overhead_bytes: u64,
    pub recorded_alloc_conf: String,
    pub recorded_peak_reserved_bytes: u64,
    /// The run ended at an out-of-memory error.
    pub died: bool,
    /// How far the model is from the recorded peak, as a share of it, on the recorded settings.
    pub model_error: Option<f64>,
    pub trusted: bool,
    /// The settings that were asked about, or else the recorded ones.
    #[serde(flatten)]
    pub answer: Scenario,
    /// All that were tried at this capacity, the best first.
    pub scenarios: Vec<Scenario>,
    /// Settings that the replay shows to be better than the recorded ones.
    pub recommended: Option<String>,
    /// The changes to the program that the scenarios are forecast for.
    pub changes: Vec<String>,
    /// With changes, the bytes at the answer's peak.
    pub categories: BTreeMap<Category, u64>,
    pub recorded_peak_in_use_bytes: u64,
    pub notes: Vec<String>,
}

/// What one change would do to a run that died.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Outlook {
    pub peak_in_use_bytes: u64,
    /// False if the peak is only that up to the failure.
    pub is_whole: bool,
    /// As far as that.
    pub fits: bool,
}

#[derive(Serialize)]
pub(crate) struct DeviceFit {
    pub device: u32,
    pub capacity_bytes: u64,
    pub overhead_bytes: u64,
    pub alloc_conf: String,
    /// Every size up to it fits. 0 if none does.
    pub largest: u64,
    /// `None` if the settings have that already.
    pub largest_with_expandable_segments: Option<u64>,
    pub sizes: Vec<AtSize>,
    pub notes: Vec<String>,
}

/// The peaks of a size that does not fit are those on a card without end.
#[derive(Clone, Serialize)]
pub(crate) struct AtSize {
    pub size: u64,
    pub recorded: bool,
    pub fits: bool,
    pub peak_in_use_bytes: u64,
    pub peak_reserved_bytes: u64,
    pub categories: BTreeMap<Category, u64>,
}

impl Forecast {
    pub fn scenario(&self, alloc_conf: &str) -> Option<&Scenario> {
        self.scenarios.iter().find(|scenario| scenario.alloc_conf == alloc_conf)
    }
}
