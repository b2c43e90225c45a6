//! `--fail-on` and `--max-peak`.

use super::unproved::MissingRanks;
use super::{Report, Summary};
use crate::base::units::Bytes;
use crate::findings::{Finding, Kind, Severity};

#[derive(Clone, Debug, Default)]
pub(crate) struct Gate {
    pub conditions: Vec<Condition>,
    pub max_peak: Option<Bytes>,
    pub allow_incomplete: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Condition {
    AtLeast(Severity),
    Kind(Kind),
}

impl Condition {
    pub fn parse(word: &str) -> Result<Self, String> {
        let severities = [Severity::Info, Severity::Warning, Severity::Critical];
        if let Some(severity) = severities.into_iter().find(|severity| severity.to_string() == word)
        {
            return Ok(Self::AtLeast(severity));
        }
        Kind::among(Kind::ALL, word, &["info", "warning", "critical"]).map(Self::Kind)
    }

    fn catches(&self, finding: &Finding) -> bool {
        match self {
            Self::AtLeast(severity) => finding.severity >= *severity,
            Self::Kind(kind) => finding.kind == *kind,
        }
    }
}

impl Gate {
    pub fn is_set(&self) -> bool {
        !self.conditions.is_empty() || self.max_peak.is_some()
    }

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
            let (process, peak) = (&row.process, Bytes(row.peak_bytes));
            Some(format!(
                "{process} took {peak} ({} bytes) on device {}, over --max-peak {limit}",
                peak.0, row.device
            ))
        });
        let doubts = self.is_set().then(|| self.doubts(report));
        findings.chain(peaks).chain(doubts.into_iter().flatten()).collect()
    }

    /// Why the report cannot show that the run is free of what the gate looks for.
    fn doubts(&self, report: &Report) -> Vec<String> {
        let Summary { score, complete, .. } = report.summary;
        let is_named = |kind: &Kind| {
            self.conditions.iter().any(|it| matches!(it, Condition::Kind(named) if named == kind))
        };
        let needed =
            report.unmeasured_kinds.iter().filter(|(kind, it)| it.requested || is_named(kind));
        let mut doubts: Vec<_> =
            needed.map(|(kind, it)| format!("{kind} was not measured: {}", it.why)).collect();
        let state = match MissingRanks::of(report).in_words() {
            _ if score.is_some() => return doubts,
            Some(missing) => format!("the report is incomplete ({missing})"),
            None if !complete => "the log is incomplete".into(),
            None if report.processes.iter().any(|it| it.mostly_opaque) => {
                // A peak is known all the same, and each kind has said what it needs.
                if self.conditions.iter().all(|it| matches!(it, Condition::Kind(_))) {
                    return doubts;
                }
                "most of the peak is in an opaque pool".into()
            }
            None => {
                // Nothing at all was measured, which `--allow-incomplete` is there to accept.
                doubts.clear();
                "the log has no history of GPU events".to_owned()
            }
        };
        if !self.allow_incomplete {
            doubts.push(format!("{state}, so it proves nothing; --allow-incomplete accepts that"));
        }
        doubts
    }
}
