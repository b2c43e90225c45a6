//! Fills in what the reports of version 0.1.0 say only in words, or not at all.

use super::Report;
use super::coverage::unmeasured_kinds;
use super::merge::score;
use crate::findings::Unmeasured;
use crate::findings::registry::kinds_named;

/// The `what` of a `not_measured` entry, and the kinds or analyses that it rules out.
const GAPS: [(&str, &[&str]); 6] = [
    ("leaks", &["leak", "growth_trend"]),
    ("range leaks", &["range_leak"]),
    ("lifetimes", &["lifetimes", "collector_delay", "stray_context"]),
    ("hidden memory", &["hidden_memory"]),
    ("launches and copies", &["use_after_free", "slow_transfer", "stream_race"]),
    (
        "kernels, copies and memory outside PyTorch's pool",
        &["misuse", "unfreed_at_exit", "hidden_memory", "slow_transfer", "stream_race"],
    ),
];

pub(super) fn upgrade(report: &mut Report) {
    report.filtered = report.summary.score.is_some_and(|saved| saved != score(&report.findings));
    for (what, names) in GAPS {
        let Some(gap) = report.not_measured.iter().find(|gap| gap.what == what) else { continue };
        for kind in names.iter().flat_map(|name| kinds_named(name)).flatten() {
            let reason = Unmeasured { why: gap.why.clone(), requested: kind == "range_leak" };
            for process in &mut report.processes {
                process.unmeasured_kinds.insert(kind.clone(), reason.clone());
            }
        }
    }
    report.unmeasured_kinds = unmeasured_kinds(report);
}
