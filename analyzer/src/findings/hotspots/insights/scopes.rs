//! What scopes do with memory: `inefficient_allocation`, `memory_intensive` and
//! `time_memory_correlation`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use memtrace_format::{Nanos, ScopeSource, StackId};
use serde_json::json;

use super::Config;
use crate::base::statistics::PairStats;
use crate::base::units::{Bytes, Duration, counted, percent, share};
use crate::findings::Evidence::Sentence;
use crate::findings::{Draft, Findings, Kind, Saving, Subject};
use crate::replay::{ScopeCall, ScopeId, Trace};

/// An inner scope that accounts for this share of a rise is its cause.
const EXPLAINS: f64 = 0.9;

/// The calls of one scope. In each series `x` is the bytes allocated and `y` the time.
#[derive(Default)]
pub(super) struct ScopeCalls {
    stack: StackId,
    pub calls: u64,
    pub whole: PairStats,
    /// Less what inner scopes account for.
    pub own: PairStats,
    /// The time and bytes of inner scopes that have closed since this one last did.
    inner: (Nanos, u64),
    /// Calls that kept little of their temporary peak: `x` is what was kept, and `y` that peak.
    wasteful: PairStats,
}

impl ScopeCalls {
    pub fn add_child(&mut self, call: &ScopeCall) {
        let (time, bytes) = &mut self.inner;
        *time = time.saturating_add(call.end.t.saturating_sub(call.start.t));
        *bytes = bytes.saturating_add(call.allocated);
    }

    pub fn add(&mut self, call: &ScopeCall, config: &Config) {
        let (time, inner) =
            (call.end.t.saturating_sub(call.start.t), std::mem::take(&mut self.inner));
        (self.stack, self.calls) = (call.stack, self.calls + 1);
        if self.calls == 1 {
            return;
        }
        self.whole.add(call.allocated as f64, time as f64);
        self.own.add(
            call.allocated.saturating_sub(inner.1) as f64,
            time.saturating_sub(inner.0) as f64,
        );
        let (rise, kept) =
            (call.peak.saturating_sub(call.before), call.after.saturating_sub(call.before));
        if rise >= config.min_bytes.0.max(1) && share(kept, rise) < config.kept_share {
            self.wasteful.add(kept as f64, rise as f64);
        }
    }
}

/// A draft with only the scope's place, and the scope's name in a sentence.
pub(super) fn subject(trace: &Trace, id: ScopeId, calls: &ScopeCalls) -> (Draft, String) {
    let draft = Draft {
        stack: calls.stack,
        scope: id,
        count: calls.calls,
        subject: Subject { scope: Some(trace.scopes.path(id).join(" > ")), ..Subject::default() },
        ..Draft::new(Kind::default(), String::new())
    };
    (draft, format!("Scope `{}`", trace.scopes.get(id).name))
}

fn bytes(value: f64) -> Bytes {
    Bytes(value.round() as u64)
}

type Scopes = BTreeMap<ScopeId, ScopeCalls>;

pub(super) fn judge(trace: &Trace, scopes: &Scopes, config: &Config, findings: &mut Findings) {
    for judge in [wasteful, intensive, correlated] {
        let mut drafts = judge(trace, scopes, config);
        drafts.sort_by_key(|draft| Reverse(draft.bytes));
        drafts.into_iter().take(config.top).for_each(|draft| findings.push(draft));
    }
}

fn wasteful(trace: &Trace, scopes: &Scopes, config: &Config) -> Vec<Draft> {
    let is_wasteful = |(_, calls): &(&ScopeId, &ScopeCalls)| {
        calls.wasteful.count() >= config.min_calls.max(calls.whole.count().div_ceil(2))
    };
    let mut inner_rise = BTreeMap::<ScopeId, f64>::new();
    for (id, calls) in scopes.iter().filter(is_wasteful) {
        let highest = inner_rise.entry(trace.scopes.get(*id).parent).or_default();
        *highest = highest.max(calls.wasteful.mean_y());
    }
    let draft = |(&id, calls): (&ScopeId, &ScopeCalls)| {
        let (kept, rise) = (calls.wasteful.mean_x(), calls.wasteful.mean_y());
        // A backward pass is meant to free activations, and a whole step to keep nothing.
        let is_step = trace
            .scopes
            .nodes()
            .iter()
            .any(|node| node.parent == id && node.source == ScopeSource::Backward);
        let is_explained = inner_rise.get(&id).is_some_and(|inner| *inner >= EXPLAINS * rise);
        if is_step || is_explained || trace.scopes.get(id).source == ScopeSource::Backward {
            return None;
        }
        let (mut draft, name) = subject(trace, id, calls);
        draft.metrics["mean_rise_bytes"] = json!(bytes(rise).0);
        draft.metrics["kept_share"] = json!(kept / rise);
        Some(Draft {
            kind: Kind::InefficientAllocation,
            confidence: 0.8,
            title: format!("{name} rises by {} and keeps {} of it", bytes(rise), percent(kept / rise)),
            bytes: Some(bytes(rise - kept).0),
            evidence: vec![Sentence(format!("The mean of {} out of {}.", counted(calls.wasteful.count(), "call"), calls.calls))],
            suggestions: vec!["If the run's peak falls in this scope, work in chunks or in place, and free each intermediate before making the next.".into()],
            saving: Saving::NotMeasured,
            ..draft
        })
    };
    scopes.iter().filter(is_wasteful).filter_map(draft).collect()
}

fn intensive(trace: &Trace, scopes: &Scopes, config: &Config) -> Vec<Draft> {
    let all: Vec<_> = scopes.iter().collect();
    let rates: Vec<f64> = all
        .iter()
        .map(|(_, calls)| 1e9 * calls.own.mean_x() / calls.own.mean_y().max(1.0))
        .collect();
    let draft = |(index, median): (usize, f64)| {
        let (&id, calls) = all[index];
        let (size, rate) = (bytes(calls.own.mean_x()), rates[index]);
        let (mut draft, name) = subject(trace, id, calls);
        draft.metrics["bytes_per_second"] = json!(rate);
        draft.metrics["median_of_others_bytes_per_second"] = json!(median);
        (size >= config.min_bytes).then(|| Draft {
            kind: Kind::MemoryIntensive,
            confidence: 0.75,
            title: format!("{name} allocates {size} a call, in {}", Duration(calls.own.mean_y() as u64)),
            bytes: Some(size.0),
            evidence: vec![Sentence(format!("That is {} a second, outside inner scopes. The median of the other scopes is {} a second.", bytes(rate), bytes(median)))],
            suggestions: vec!["Write into buffers that already exist, or fuse its element-wise steps so that they need no intermediates.".into()],
            ..draft
        })
    };
    config.outliers(&rates).into_iter().filter_map(draft).collect()
}

fn correlated(trace: &Trace, scopes: &Scopes, config: &Config) -> Vec<Draft> {
    let draft = |(&id, calls): (&ScopeId, &ScopeCalls)| {
        let spread = bytes(calls.own.deviation_x());
        let is_enough = calls.calls >= config.min_correlated_calls && spread >= config.min_bytes;
        let r = calls.own.correlation().filter(|r| is_enough && r.abs() > config.correlation)?;
        let (mut draft, name) = subject(trace, id, calls);
        draft.metrics["correlation"] = json!(r);
        let (pace, fix) = match r > 0.0 {
            true => (
                "slower",
                "Its largest input sets both the peak and the slowest call. Cap the size, or batch by total size and not by count.",
            ),
            false => (
                "faster",
                "Its slow calls are the small ones. Look for a fallback that saves memory, or for a fixed cost that only they pay.",
            ),
        };
        Some(Draft {
            kind: Kind::TimeMemoryCorrelation,
            confidence: 0.8,
            title: format!("{name} is {pace} when it allocates more (r = {r:.2})"),
            bytes: Some(bytes(calls.own.mean_x()).0),
            evidence: vec![Sentence(format!(
                "Over {} it allocates {}, give or take {spread}.",
                counted(calls.calls, "call"),
                bytes(calls.own.mean_x())
            ))],
            suggestions: vec![fix.into()],
            ..draft
        })
    };
    scopes.iter().filter_map(draft).collect()
}
