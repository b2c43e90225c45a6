//! A finding, as reports hold it.

use std::cmp::Reverse;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::evidence::Evidence;
use super::kind::Kind;
use crate::base::ProcessId;
use crate::frameworks::HeldBy;
use crate::measure::tensors::Description;
use crate::replay::Account;
use crate::symbols::{Frame, Site};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    #[default]
    Info,
    Warning,
    Critical,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Info => "info",
            Self::Warning => "warning",
            Self::Critical => "critical",
        })
    }
}

/// Which of the accounts that a process can have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MemoryKind {
    Device,
    Managed,
    Pinned,
}

impl MemoryKind {
    pub(crate) fn of(account: Account) -> Self {
        match account {
            Account::Device(_) => Self::Device,
            Account::Managed => Self::Managed,
            Account::Pinned => Self::Pinned,
        }
    }
}

impl fmt::Display for MemoryKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Device => "device",
            Self::Managed => "managed",
            Self::Pinned => "pinned",
        })
    }
}

/// What tells findings of one kind and site apart, when ranks are merged and runs compared.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Subject {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<MemoryKind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kernel: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<String>,
    /// Which of its kind's cases it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub class: Option<String>,
}

impl Subject {
    pub(crate) fn memory(account: Account) -> Self {
        Self { memory: Some(MemoryKind::of(account)), ..Self::default() }
    }

    pub(crate) fn class(class: &str) -> Self {
        Self { class: Some(class.into()), ..Self::default() }
    }

    /// `figures` as a finding's `metrics`, which repeat its subject.
    pub(crate) fn with_figures(&self, figures: &Value) -> Map<String, Value> {
        let objects = [serde_json::json!(self), figures.clone()];
        objects.iter().filter_map(Value::as_object).flat_map(Map::clone).collect()
    }
}

/// One cause of trouble or waste. `docs/findings.md` explains each kind.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Finding {
    pub kind: Kind,
    pub severity: Severity,
    /// The kind of the finding that covers this one, and that has the severity of both.
    pub part_of: Option<Kind>,
    /// From 0 to 1. Lower when the evidence is inferred.
    pub confidence: f64,
    pub title: String,
    /// Where ranks share a finding, the process in which it is worst.
    #[serde(flatten)]
    pub process: ProcessId,
    pub ranks: Vec<u32>,
    /// `None` for pinned and managed memory.
    pub device: Option<u32>,
    pub subject: Subject,
    pub bytes: Option<u64>,
    /// What its site has gained over the run, if it grows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grown_bytes: Option<u64>,
    /// It says no more than that its site is among the holders of the peak.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_peak_holder: bool,
    pub count: u64,
    /// How far the peak falls when the run is replayed with this one thing fixed.
    pub peak_saving_bytes: Option<u64>,
    /// It is one of the fixes whose combined saving its device's `top_fixes` gives.
    pub in_top_fixes: bool,
    pub site: Option<Site>,
    /// The text of the site's line, where the file is there and has not changed since the run.
    pub source: Option<String>,
    /// The same for the user's line, where the site is in a package.
    pub called_from_source: Option<String>,
    /// The scopes that were open, outermost first.
    pub scopes: Vec<String>,
    /// The innermost module of a model in the stack.
    pub module_class: Option<String>,
    /// What its tensors are, or the one that could not be made.
    pub tensor: Option<Description>,
    /// The allocation's, innermost frame first.
    pub stack: Vec<Frame>,
    /// The other stacks that take part, such as the two frees of a double free.
    pub related: Vec<Related>,
    /// The Python objects that hold its blocks, the most bytes first. `None` if no census saw them.
    pub held_by: Option<Vec<HeldBy>>,
    pub evidence: Vec<Evidence>,
    /// Its figures, for other programs. memtrace itself never reads them.
    pub metrics: Map<String, Value>,
    pub suggestions: Vec<String>,
    /// For a failure from plain demand, the lowest peak first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub forecasts: Vec<LeverForecast>,
}

/// What one change to the program would make of the peak.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct LeverForecast {
    pub lever: String,
    pub peak_in_use_bytes: u64,
    /// False if it goes only as far as the failure.
    pub whole: bool,
    /// `None` if it fits that far.
    pub fits: Option<bool>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Related {
    pub role: String,
    /// The user's own frame in `stack`.
    pub frame: Option<Frame>,
    pub stack: Vec<Frame>,
}

impl Finding {
    pub(crate) fn is_actionable(&self) -> bool {
        self.severity > Severity::Info || self.peak_saving_bytes > Some(0) && self.part_of.is_none()
    }

    /// Sorts the most urgent first. The rest only makes the order the same on every machine.
    pub(crate) fn urgency(&self) -> impl Ord + use<'_> {
        let has_stopped = self.kind == Kind::OutOfMemory && self.severity == Severity::Critical;
        let rank = (self.severity, has_stopped, self.part_of.is_none());
        let weight = Reverse((rank, self.peak_saving_bytes.unwrap_or(0), self.bytes));
        (weight, self.kind, self.place(), self.ranks.first(), &self.process, self.device)
    }

    /// What it is about, in words that are the same in every rank and run.
    pub(crate) fn place(&self) -> (&str, &Subject) {
        (self.site.as_ref().map_or("", |site| &site.label), &self.subject)
    }

    /// Whether this process has it, alone or with other ranks.
    pub(crate) fn is_in(&self, process: &ProcessId) -> bool {
        self.process == *process || process.rank.is_some_and(|rank| self.ranks.contains(&rank))
    }
}
