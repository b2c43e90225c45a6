//! `--fail-on` and `--max-peak`.

use anyhow::Result;

use super::Report;
use super::page::process_name;
use crate::findings::registry::check_kind;
use crate::findings::{Finding, Severity};
use crate::units::Bytes;

#[derive(Clone, Debug, Default)]
pub(crate) struct Gate {
    pub conditions: Vec<Condition>,
    pub max_peak: Option<Bytes>,
    pub allow_incomplete: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Condition {
    AtLeast(Severity),
    Kind(String),
}

impl Condition {
    pub fn parse(word: &str) -> Result<Self> {
        let severities = [Severity::Info, Severity::Warning, Severity::Critical];
        if let Some(severity) = severities.into_iter().find(|severity| severity.to_string() == word)
        {
            return Ok(Self::AtLeast(severity));
        }
        check_kind(word, &["info", "warning", "critical"]).map(|()| Self::Kind(word.into()))
    }

    fn catches(&self, finding: &Finding) -> bool {
        match self {
            Self::AtLeast(severity) => finding.severity >= *severity,
            Self::Kind(kind) => finding.kind == *kind,
        }
    }
}

impl Gate {
    /// Why the report fails, or nothing.
    pub fn failures(&self, report: &Report) -> Vec<String> {
        let is_caught = |finding: &&Finding| self.conditions.iter().any(|c| c.catches(finding));
        let findings = report.findings.iter().filter(is_caught).map(|finding| {
            let place = finding.site.as_ref().map(|site| format!(" at {}", site.label));
            format!(
                "{} {}{}: {}",
                finding.severity,
                finding.kind,
                place.unwrap_or_default(),
                finding.title
            )
        });
        let peaks = report.devices.iter().filter_map(|row| {
            let limit = self.max_peak.filter(|limit| row.peak_bytes > limit.0)?;
            let (process, peak) = (process_name(row.rank, row.pid), Bytes(row.peak_bytes));
            Some(format!(
                "{process} took {peak} ({} bytes) on device {}, over --max-peak {limit}",
                peak.0, row.device
            ))
        });
        let mut failures: Vec<_> = findings.chain(peaks).collect();
        let is_set = !self.conditions.is_empty() || self.max_peak.is_some();
        if is_set && report.summary.score.is_none() && !self.allow_incomplete {
            let state = if report.summary.complete {
                "has no history of GPU events"
            } else {
                "is incomplete"
            };
            failures.push(format!(
                "the log {state}, so it proves nothing; --allow-incomplete accepts that"
            ));
        }
        failures
    }
}
