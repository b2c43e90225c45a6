//! Fills in what the reports of version 0.1.0 say only in words, or not at all.

use serde_json::Value;

use super::Report;
use super::merge::score;
use super::unproved::unmeasured_kinds;
use crate::findings::registry::kinds_named;
use crate::findings::{Kind, Unmeasured};

/// The `what` of a `not_measured` entry, and the kinds or analyses that it rules out.
const NOT_MEASURED: [(&str, &[&str]); 6] = [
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
    for (what, names) in NOT_MEASURED {
        let Some(gap) = report.not_measured.iter().find(|gap| gap.what == what) else { continue };
        for kind in names.iter().flat_map(|name| kinds_named(name)).flatten() {
            let reason = Unmeasured { why: gap.why.clone(), requested: kind == Kind::RangeLeak };
            for process in &mut report.processes {
                process.unmeasured_kinds.insert(kind, reason.clone());
            }
        }
    }
    report.unmeasured_kinds = unmeasured_kinds(report);

    for device in &mut report.devices {
        device.pool.iter_mut().for_each(|pool| pool.framework = "pytorch".into());
        device.pools.extend(device.pool.clone());
    }
    for finding in &mut report.findings {
        let (metrics, own) = (Value::Object(finding.metrics.clone()), &finding.process);
        let mut ids = report.processes.iter().map(|process| &process.id);
        let id = ids.find(|id| (&id.host, id.pid) == (&own.host, own.pid));
        finding.process.rank = id.and_then(|id| id.rank);
        finding.grown_bytes = metrics["grown_bytes"].as_u64();
        finding.is_peak_holder = metrics["leads_by"][0] == "bytes_at_peak";
        finding.subject = serde_json::from_value(metrics).unwrap_or_default();
    }
}
