//! A finding, as reports hold it.

use std::cmp::Reverse;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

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

/// One cause of trouble or waste. `docs/findings.md` explains each kind.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Finding {
    pub kind: String,
    pub severity: Severity,
    /// From 0 to 1. Lower when the evidence is inferred.
    pub confidence: f64,
    pub title: String,
    /// Where ranks share a finding, the process in which it is worst.
    pub host: String,
    pub pid: u32,
    pub ranks: Vec<u32>,
    /// `None` for pinned and managed memory.
    pub device: Option<u32>,
    pub bytes: Option<u64>,
    pub count: u64,
    /// How far the peak falls when the run is replayed with this one thing fixed.
    pub peak_saving_bytes: Option<u64>,
    /// It is one of the fixes whose combined saving its device's `top_fixes` gives.
    pub in_top_fixes: bool,
    pub site: Option<Site>,
    /// The text of the site's line, where the file is there and has not changed since the run.
    pub source: Option<String>,
    /// The scopes that were open, outermost first.
    pub scopes: Vec<String>,
    /// The innermost `nn.Module` in the stack.
    pub module_class: Option<String>,
    /// The allocation's, innermost frame first.
    pub stack: Vec<Frame>,
    /// The other stacks that take part, such as the two frees of a double free.
    pub related: Vec<Related>,
    pub evidence: Vec<String>,
    pub metrics: Map<String, Value>,
    pub suggestions: Vec<String>,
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
        self.severity > Severity::Info || self.peak_saving_bytes > Some(0)
    }

    /// Sorts the most urgent first. The rest only makes the order the same on every machine.
    pub(crate) fn urgency(&self) -> impl Ord + use<'_> {
        let weight = Reverse((self.severity, self.peak_saving_bytes.unwrap_or(0), self.bytes));
        (weight, &self.kind, self.place(), self.ranks.first(), &self.host, self.pid, self.device)
    }

    /// What it is about, in words that are the same in every rank and run.
    pub(crate) fn place(&self) -> (&str, [&str; 4]) {
        let subject = |key| self.metrics.get(key).and_then(Value::as_str).unwrap_or_default();
        let site = self.site.as_ref().map_or("", |site| site.label.as_str());
        (site, ["memory", "kernel", "scope", "class"].map(subject))
    }
}
