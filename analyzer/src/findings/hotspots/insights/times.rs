//! `slow_function` and `time_variance`, for scopes and for kernels.

use std::cmp::Reverse;

use serde_json::json;

use super::scopes::{self, ScopeCalls};
use super::{Config, KernelCalls};
use crate::base::statistics::PairStats;
use crate::base::units::{Duration, counted, percent};
use crate::findings::Evidence::Sentence;
use crate::findings::{Draft, Findings, Kind, Subject};
use crate::replay::{KernelIndex, ScopeId, Trace};
use crate::symbols::{demangle, short_name};

/// A scope by its time on the host outside inner scopes, or a kernel by its time on the device.
pub(super) struct Timed {
    /// Its place and its subject.
    draft: Draft,
    name: String,
    /// `y` is the time.
    series: PairStats,
    /// A host's timing is too noisy below this.
    floor: f64,
    is_kernel: bool,
}

impl Timed {
    pub fn scope(trace: &Trace, id: ScopeId, calls: &ScopeCalls, config: &Config) -> Self {
        let (draft, name) = scopes::subject(trace, id, calls);
        Self { draft, name, series: calls.own, floor: config.min_time.0 as f64, is_kernel: false }
    }

    pub fn kernel(trace: &Trace, index: KernelIndex, calls: &KernelCalls) -> Self {
        let name = demangle(&trace.kernels.get(index).definition.name);
        let draft = Draft {
            stack: calls.stack,
            device: Some(calls.dev),
            count: calls.series.count() + 1,
            subject: Subject { kernel: Some(name.clone()), ..Subject::default() },
            ..Draft::new(Kind::default(), String::new())
        };
        let name = if name.is_empty() {
            "An unnamed kernel".into()
        } else {
            format!("Kernel {}", short_name(&name))
        };
        Self { draft, name, series: calls.series, floor: 0.0, is_kernel: true }
    }

    fn total(&self) -> f64 {
        self.series.mean_y() * self.series.count() as f64
    }

    fn finding(&self, kind: Kind, confidence: f64, words: [String; 3]) -> Draft {
        let [title, evidence, fix] = words;
        let mut draft = Draft {
            kind,
            confidence,
            title,
            evidence: vec![Sentence(evidence)],
            suggestions: vec![fix],
            ..self.draft.clone()
        };
        draft.metrics["mean_ns"] = json!(self.series.mean_y().round() as u64);
        draft.metrics["deviation_ns"] = json!(self.series.deviation_y().round() as u64);
        draft
    }

    fn slow(&self, median: f64, share: f64) -> Draft {
        let (mean, calls) = (time(self.series.mean_y()), counted(self.draft.count, "call"));
        let (peers, clock, fix) = match self.is_kernel {
            true => (
                "kernels",
                "on the device",
                "`show hotspots` gives its occupancy and limiter, and `show stalls` what its warps wait for.",
            ),
            false => (
                "scopes",
                "on the host, outside inner scopes",
                "If it waits for the device, `show hotspots` names the kernels that it waits for. If not, profile it on the host.",
            ),
        };
        let evidence = format!(
            "{calls}, timed {clock}: {} of all {peers}' time. The median of the others is {}.",
            percent(share),
            time(median)
        );
        let mut draft = self.finding(
            Kind::SlowFunction,
            0.8,
            [format!("{} takes {mean} a call", self.name), evidence, fix.into()],
        );
        draft.metrics["median_of_others_ns"] = json!(median.round() as u64);
        draft
    }

    fn erratic(&self, config: &Config) -> Draft {
        let (mean, deviation) = (self.series.mean_y(), self.series.deviation_y());
        let follows_size = self.series.correlation().is_some_and(|r| r > config.correlation);
        let fix = match (self.is_kernel, follows_size) {
            (true, true) => {
                "Its time follows the size of its grid. If inputs vary in size, batch those of like size together."
            }
            (true, false) => {
                "It does not clearly follow its grid. Look for branches that depend on the data, or for other work that shares the device."
            }
            (false, true) => {
                "Its time follows the memory that it allocates. If inputs vary in size, batch those of like size together."
            }
            (false, false) => {
                "It does not clearly follow the memory allocated. Look for what only some calls do: a wait for data or the device, compilation, a checkpoint."
            }
        };
        let title = format!("{} takes {}, give or take {}", self.name, time(mean), time(deviation));
        let evidence = format!("Over {}, the first left out.", counted(self.draft.count, "call"));
        let mut draft = self.finding(Kind::TimeVariance, 0.7, [title, evidence, fix.into()]);
        draft.metrics["variation"] = json!(deviation / mean);
        draft
    }
}

fn time(nanoseconds: f64) -> Duration {
    Duration(nanoseconds.round() as u64)
}

pub(super) fn judge(peers: &[Timed], config: &Config, findings: &mut Findings) {
    let total: f64 = peers.iter().map(Timed::total).sum();
    let matters = |timed: &Timed| timed.total() >= config.min_share * total;

    let means: Vec<f64> = peers.iter().map(|timed| timed.series.mean_y()).collect();
    let outliers =
        config.outliers(&means).into_iter().map(|(index, median)| (&peers[index], median));
    let slow = outliers.filter(|(timed, _)| matters(timed) && timed.series.mean_y() >= timed.floor);
    for (timed, median) in slow.take(config.top) {
        findings.push(timed.slow(median, timed.total() / total));
    }

    let varies = |Timed { series, floor, .. }: &Timed| {
        series.deviation_y() > config.variation * series.mean_y() && series.deviation_y() >= *floor
    };
    let mut erratic: Vec<_> =
        peers.iter().filter(|timed| matters(timed) && varies(timed)).collect();
    erratic.sort_by_key(|timed| Reverse(timed.total() as u64));
    erratic.into_iter().take(config.top).for_each(|timed| findings.push(timed.erratic(config)));
}
