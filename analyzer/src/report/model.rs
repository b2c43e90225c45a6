//! The report. Text, JSON and HTML all draw from it. What was not measured is `None`.

use std::collections::BTreeMap;

use memtrace_format::Nanos;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::ProcessId;
use crate::findings::{CombinedSaving, Finding, Kind, MemoryKind, Severity, Unmeasured};
use crate::frameworks::{Category, Phase, Workload};
use crate::measure::tensors::Description;
use crate::replay::{StepSource, Trace};
use crate::symbols::Site;

/// Raised only when a field changes its meaning.
pub(super) const SCHEMA: u32 = 1;

/// A part of the report. Fields may be added, and an older report may lack them.
macro_rules! parts {
    ($($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, Serialize, Deserialize)]
        #[serde(default)]
        #[non_exhaustive]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $type,)*
        }
    )*};
}

parts! {
    /// What a run did with memory, and what to do about it. It serialises to the JSON report.
    Report {
        schema: u32,
        summary: Summary,
        processes: Vec<Process>,
        /// One for each device of each process.
        devices: Vec<Device>,
        /// The most urgent first.
        findings: Vec<Finding>,
        recommendations: Vec<Recommendation>,
        kernels: Vec<Kernel>,
        not_measured: Vec<NotMeasured>,
        /// The kinds of finding whose absence from `findings` proves nothing.
        unmeasured_kinds: BTreeMap<Kind, Unmeasured>,
        /// From `--rank`. The other ranks are then not missed.
        chosen_rank: Option<u32>,
        /// `--only` or `--top` left findings out, which `summary` still counts.
        filtered: bool,
    }

    Summary {
        processes: u64,
        /// Successful calls that took device memory from the driver.
        allocations: u64,
        frees: u64,
        launches: Option<u64>,
        copies: Option<u64>,
        /// Of the process with the most.
        steps: Option<u64>,
        /// Every process ended by its own will, no event was lost, and no rank is missing.
        complete: bool,
        /// How many of the launch's ranks the report does not cover.
        missing_ranks: u64,
        running: bool,
        skipped_lines: u64,
        score: Option<u32>,
        grade: Option<char>,
        /// Of the longest process.
        duration_ns: Nanos,
        /// The highest of the devices' figures of the same names.
        peak_bytes: u64,
        peak_device_bytes: Option<u64>,
        /// The mean over the devices.
        utilisation: Option<f64>,
        /// On the fullest device that has several fixes.
        top_fixes: Option<CombinedSaving>,
        /// Findings that the config file hid.
        suppressed: u64,
    }

    Process {
        #[serde(flatten)]
        id: ProcessId,
        /// How many ranks its launcher started.
        world_size: Option<u32>,
        run: String,
        program: String,
        script: Option<String>,
        start_us: u64,
        state: State,
        /// No event is missing from the stretch that its log covers.
        whole: bool,
        /// Most of its peak is in pools whose blocks cannot be seen.
        mostly_opaque: bool,
        skipped_lines: u64,
        /// It is a snapshot that has only an order, so its times are places in that.
        untimed: bool,
        /// The stretch that the figures cover, from the process's start.
        from_ns: Nanos,
        until_ns: Nanos,
        /// Where savings and lifetimes begin. Later than `from_ns` if the log outgrew its budget.
        detail_from_ns: Nanos,
        steps: Option<u64>,
        first_step: Option<u64>,
        step_source: StepSource,
        launches: Option<u64>,
        copies: Option<u64>,
        pinned: Option<HostMemory>,
        managed: Option<HostMemory>,
        suppressed: u64,
        unmeasured_kinds: BTreeMap<Kind, Unmeasured>,
    }

    /// Memory that is totalled apart from the devices'.
    HostMemory {
        allocations: u64,
        frees: u64,
        peak_bytes: u64,
        live_bytes: u64,
    }

    Device {
        #[serde(flatten)]
        process: ProcessId,
        device: u32,
        name: Option<String>,
        capacity_bytes: Option<u64>,
        /// These four count memory from the driver.
        allocations: u64,
        frees: u64,
        peak_bytes: u64,
        live_bytes: u64,
        /// Of `pools`, the one whose tensors peak highest.
        pool: Option<Pool>,
        pools: Vec<Pool>,
        /// The peak of tensors and of driver blocks outside the pool. Savings lower this one.
        peak_in_use_bytes: u64,
        peak_ns: Nanos,
        peak_step: Option<u64>,
        peak_phase: Option<Phase>,
        phases: Vec<PhasePeak>,
        /// What that peak was for, the most first. Empty where no framework made any of it.
        categories: Vec<CategoryShare>,
        /// The largest of the user's own lines at that peak.
        lines: Vec<OwnLine>,
        line_count: u64,
        /// The largest holders at that peak.
        holders: Vec<Holder>,
        holder_count: u64,
        top_fixes: Option<CombinedSaving>,
        growth_bytes: Option<u64>,
        busy_ns: Option<Nanos>,
        utilisation: Option<f64>,
        /// The whole card's use, with other processes and what no call reports.
        peak_device_bytes: Option<u64>,
        timeline: Timeline,
    }

    /// A framework allocator's blocks.
    Pool {
        /// Such as `pytorch`.
        framework: String,
        /// What it is carved from. `None` for another process's memory, or if a report does not
        /// say.
        memory: Option<MemoryKind>,
        allocations: u64,
        frees: u64,
        allocated_bytes: u64,
        reserved_bytes: u64,
        peak_allocated_bytes: u64,
        peak_reserved_bytes: u64,
    }

    Holder {
        site: Site,
        source: Option<String>,
        tensor: Option<Description>,
        bytes: u64,
        blocks: u64,
    }

    PhasePeak {
        phase: Phase,
        peak_in_use_bytes: u64,
    }

    CategoryShare {
        category: Category,
        bytes: u64,
    }

    /// What one line of the user's holds, by itself or through the packages that it calls.
    OwnLine {
        label: String,
        source: Option<String>,
        bytes: u64,
        blocks: u64,
        largest: Holder,
    }

    /// The highest bytes in each of a few hundred equal spans of time.
    Timeline {
        start_ns: Nanos,
        interval_ns: Nanos,
        in_use_bytes: Vec<u64>,
        driver_bytes: Vec<u64>,
    }

    Recommendation {
        /// From 1.
        priority: u32,
        severity: Severity,
        kind: Kind,
        site: Option<String>,
        title: String,
        suggestion: String,
        peak_saving_bytes: Option<u64>,
    }

    Kernel {
        name: String,
        launches: u64,
        gpu_time_ns: Option<Nanos>,
        /// From `--counters`.
        #[serde(skip_serializing_if = "Option::is_none")]
        counters: Option<Value>,
    }

    NotMeasured {
        what: String,
        why: String,
    }
}

impl PhasePeak {
    pub(super) fn all(workload: &Workload, dev: u32, trace: &Trace) -> Vec<Self> {
        let peaks = workload.phase_peaks(dev, trace).into_iter();
        peaks.map(|(phase, peak_in_use_bytes)| Self { phase, peak_in_use_bytes }).collect()
    }
}

impl Process {
    /// `python3 train.py`
    pub(crate) fn command(&self) -> String {
        let paths = [Some(&self.program), self.script.as_ref()].into_iter().flatten();
        paths.filter_map(|path| path.rsplit('/').next()).collect::<Vec<_>>().join(" ")
    }
}

impl Report {
    pub(crate) fn fullest_device(&self) -> Option<&Device> {
        self.devices.iter().rev().max_by_key(|device| device.peak_in_use_bytes)
    }

    /// The one with the fullest device, else the first.
    pub(crate) fn main_process(&self) -> Option<&Process> {
        let fullest = self.fullest_device().map(|device| &device.process);
        self.processes.iter().find(|p| fullest.is_none_or(|owner| *owner == p.id))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum State {
    Finished,
    Running,
    /// Its log just stops: it was killed or it crashed, or the file was cut.
    #[default]
    Unfinished,
}

impl State {
    pub(super) fn of(has_ended: bool, is_running: bool) -> Self {
        match (has_ended, is_running) {
            (true, _) => Self::Finished,
            (false, true) => Self::Running,
            (false, false) => Self::Unfinished,
        }
    }
}
