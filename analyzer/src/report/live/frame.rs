//! What `top` knows at one moment, and its wording.

use memtrace_format::Nanos;
use serde::Serialize;

use crate::base::ProcessId;
use crate::base::units::{Bytes, Duration, counted, pace, percent, share};
use crate::frameworks::Phase;
use crate::report::State;

#[derive(Serialize)]
pub(crate) struct Frame {
    /// One for each device of each process.
    pub(crate) devices: Vec<DeviceRow>,
}

/// Fields that the report has too mean the same here.
#[derive(Default, Serialize)]
pub(crate) struct DeviceRow {
    #[serde(flatten)]
    pub process: ProcessId,
    pub program: String,
    pub state: State,
    /// Of the latest event.
    pub time_ns: Nanos,
    pub steps: Option<u64>,
    /// The latest.
    pub phase: Option<Phase>,
    pub device: u32,
    pub name: Option<String>,
    pub capacity_bytes: Option<u64>,
    pub in_use_bytes: u64,
    pub peak_in_use_bytes: u64,
    pub live_bytes: u64,
    pub peak_bytes: u64,
    pub reserved_bytes: Option<u64>,
    /// What the card has beyond the peak and beyond what others use of it.
    pub room_bytes: Option<u64>,
    pub refused_requests: u64,
    pub bytes_per_step: Option<f64>,
    pub bytes_per_second: Option<f64>,
    pub steps_until_oom: Option<u64>,
    pub seconds_until_oom: Option<f64>,
    pub largest: Vec<SiteRow>,
    pub growing: Vec<SiteRow>,
    #[serde(skip)]
    pub history_start_ns: Nanos,
    /// The highest bytes in use in equal spans up to `time_ns`.
    #[serde(skip)]
    pub history: Vec<u64>,
}

#[derive(Clone, Serialize)]
pub(crate) struct SiteRow {
    pub site: String,
    pub bytes: u64,
    pub blocks: u64,
    pub bytes_per_step: Option<f64>,
    pub bytes_per_second: Option<f64>,
}

impl DeviceRow {
    pub fn title(&self) -> String {
        format!("{}, device {}", self.process, self.device)
    }

    pub fn state_word(&self) -> &'static str {
        match self.state {
            State::Running => "running",
            State::Finished => "finished",
            State::Unfinished => "killed or crashed",
        }
    }

    pub fn progress(&self) -> String {
        let steps = self.steps.map(|steps| format!(", {}", counted(steps, "step")));
        let phase = self.phase.map(|phase| format!(", in {phase}"));
        let more = String::from_iter(steps.into_iter().chain(phase));
        format!("{}, {}{more}", self.state_word(), Duration(self.time_ns))
    }

    pub fn levels(&self) -> String {
        let (now, peak) = (Bytes(self.in_use_bytes), Bytes(self.peak_in_use_bytes));
        let mut words =
            format!("In use {now}, peak {peak}. From the driver {}", Bytes(self.live_bytes));
        if let Some(all) = self.capacity_bytes {
            words += &format!(" of {} ({})", Bytes(all), percent(share(self.live_bytes, all)));
        }
        if self.refused_requests > 0 {
            words += &format!("; it refused {}", counted(self.refused_requests, "request"));
        }
        words + "."
    }

    /// Growth does not count if filling the card would take 1,000 times the run's length so far.
    pub fn is_filling(&self) -> bool {
        self.seconds_until_oom.is_some_and(|left| left * 1e9 < 1000.0 * self.time_ns as f64)
    }

    pub fn pace(&self) -> String {
        let rate = self.bytes_per_second.filter(|&rate| rate > 0.0);
        rate.map(|rate| pace(self.bytes_per_step, rate)).unwrap_or_default()
    }

    pub fn time_left(&self) -> Option<String> {
        let time = Duration((self.seconds_until_oom? * 1e9) as u64);
        Some(match self.steps_until_oom {
            Some(steps) => format!("{} ({time})", counted(steps, "step")),
            None => time.to_string(),
        })
    }

    pub fn outlook(&self) -> String {
        match (self.bytes_per_second, self.time_left()) {
            (None, _) => "Too early to tell whether memory grows.".into(),
            (Some(0.0), _) => "Memory is not growing.".into(),
            (_, None) => format!("Growing by {}.", self.pace()),
            (_, Some(left)) => {
                format!("Growing by {}: at this pace, out of memory in {left}.", self.pace())
            }
        }
    }
}

impl SiteRow {
    pub fn pace(&self) -> String {
        self.bytes_per_second.map(|rate| pace(self.bytes_per_step, rate)).unwrap_or_default()
    }
}

pub(crate) const NO_MEMORY_YET: &str = "No device memory has been allocated.";
