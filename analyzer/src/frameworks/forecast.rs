//! What a run would have needed under other allocator settings, or on another card.

use serde::Serialize;

#[derive(Clone, Debug, Default)]
pub(crate) struct Question {
    /// With none, the usual settings are tried.
    pub alloc_conf: Option<String>,
    /// With none, the recorded card.
    pub capacity: Option<u64>,
    /// Of the usual settings, try only the one that most often helps. Each costs a replay's time.
    pub is_quick: bool,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Scenario {
    pub alloc_conf: String,
    /// `None` when the model or the card's size is in doubt.
    pub fits: Option<bool>,
    /// Up to the failure, if there is one.
    pub peak_reserved_bytes: u64,
    pub peak_allocated_bytes: u64,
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
    pub notes: Vec<String>,
}

impl Forecast {
    pub fn scenario(&self, alloc_conf: &str) -> Option<&Scenario> {
        self.scenarios.iter().find(|scenario| scenario.alloc_conf == alloc_conf)
    }
}
