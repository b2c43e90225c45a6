//! The severity, evidence and figures of one site whose memory piles up.

use serde_json::json;

use super::advice::{CYCLE_FIXES, LeakedBlocks, OtherLeaks, memory_word};
use crate::base::units::{Bytes, Count, Duration, counted, pace, share};
use crate::findings::Evidence::{self, Sentence};
use crate::findings::{Draft, Kind, Saving, Severity, Subject, WarningThreshold};
use crate::measure::growth::{Growth, Pace, SiteGrowth, Track, Windows};
use crate::replay::savings::Remedy;
use crate::replay::{Account, Trace};
use crate::symbols::SiteId;

/// When this many sites inside modules leak, the cause is one: a graph that holds them all.
const SITES_OF_A_GRAPH: usize = 4;

/// The settings that decide a severity.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub warning_bytes: Bytes,
    pub critical_bytes: Bytes,
    pub critical_run_lengths: f64,
    pub warning_share: f64,
}

/// The autograd graphs that a program keeps on one device.
pub(super) struct KeptGraph {
    /// The site that holds the most of them. Its finding covers the others.
    largest: SiteId,
    /// Set when they spread over many sites: how many, and what they grew by together.
    spread: Option<(usize, u64)>,
}

impl KeptGraph {
    pub fn among(candidates: &[LeakCandidate], account: Account) -> Option<Self> {
        let leaks = candidates
            .iter()
            .filter(|candidate| candidate.site.account == account)
            .filter_map(|candidate| {
                Some((candidate, candidate.growth.filter(|growth| growth.in_blocks)?.grown_bytes))
            });
        let forward = leaks.clone().filter(|(candidate, _)| candidate.blocks.is_from_forward());
        let count = forward.clone().count();
        let total = forward.clone().map(|(_, grown)| grown).fold(0, u64::saturating_add);
        let spread = (count >= SITES_OF_A_GRAPH).then_some((count, total));
        let largest = match spread {
            Some(_) => forward.max_by_key(|&(_, grown)| grown),
            None => leaks
                .filter(|(candidate, _)| candidate.blocks.looks_like_a_graph())
                .max_by_key(|&(_, g)| g),
        };
        Some(Self { largest: largest?.0.site.id, spread })
    }
}

pub(super) struct LeakCandidate<'a> {
    pub limits: Limits,
    pub trace: &'a Trace,
    pub windows: &'a Windows,
    pub site: &'a SiteGrowth,
    pub blocks: LeakedBlocks,
    /// `None` where the cycle collector frees the blocks.
    pub growth: Option<Growth>,
    /// Its tensors get larger only as all do, with the batch.
    pub follows_input: bool,
}

/// How soon the device is full, at the pace of all its sites together.
struct Outlook {
    steps_left: Option<f64>,
    seconds_left: Option<f64>,
    /// The same, in lengths of the run so far.
    runs_left: Option<f64>,
    /// This site's part of that pace.
    own_share: f64,
}

/// A site's place in a kept graph that spreads over many.
#[derive(Clone, Copy)]
struct InGraph<'a> {
    sites: usize,
    grown_together: u64,
    /// `None` for the largest site itself.
    largest: Option<&'a str>,
}

impl LeakCandidate<'_> {
    pub fn growing(&self, growth: Growth, all: Pace, graph: Option<&KeptGraph>) -> Draft {
        let Self { trace, site, .. } = *self;
        let label = graph.map(|graph| trace.sites.get(graph.largest).label.as_str());
        let in_graph = graph.filter(|_| growth.in_blocks && self.blocks.is_from_forward());
        let in_graph = in_graph.and_then(|&KeptGraph { largest, spread }| {
            let (sites, grown_together) = spread?;
            Some(InGraph { sites, grown_together, largest: label.filter(|_| largest != site.id) })
        });
        let outlook = self.outlook(growth, all);
        let (severity, is_worth_a_forecast) = self.judge(growth, &outlook, in_graph);

        let mut evidence = self.evidence(growth, in_graph);
        evidence.extend(outlook.sentence().filter(|_| is_worth_a_forecast));
        let doubts = [!self.windows.are_stated, growth.is_freed_later, growth.period.is_some()];
        Draft {
            severity,
            confidence: [0.95, 0.85, 0.75, 0.65][doubts.iter().filter(|&&doubt| doubt).count()],
            subject: Subject::memory(site.account),
            bytes: Some(site.track.kept.bytes),
            grown_bytes: Some(growth.grown_bytes),
            count: site.track.kept.blocks,
            evidence,
            metrics: json!({
                "grown_bytes": growth.grown_bytes,
                "bytes_per_step": growth.bytes_per_step.map(|rate| rate.round() as u64),
                "bytes_per_second": growth.bytes_per_second.map(|rate| rate.round() as u64),
                "steps_until_oom": outlook.steps_left.map(|steps| steps as u64),
                "seconds_until_oom": outlook.seconds_left,
                "period_steps": growth.period,
                "allocations": self.allocations(),
            }),
            ..self.headline(growth, OtherLeaks { graph: label, is_in_graph: in_graph.is_some() })
        }
    }

    fn peak(&self) -> u64 {
        self.trace.accounts.in_use(self.site.account).peak
    }

    fn allocations(&self) -> u64 {
        let rows = self.site.rows.iter().map(|&(row, _)| &self.trace.usages.rows()[row]);
        let all = rows.map(|usage| usage.allocated.blocks).fold(0, u64::saturating_add);
        all.max(self.site.track.kept.blocks)
    }

    fn outlook(&self, growth: Growth, all: Pace) -> Outlook {
        let trace = self.trace;
        let capacity = self.site.account.device().and_then(|dev| trace.totals.capacity(dev));
        let [steps_left, seconds_left] =
            all.until_full(capacity.map(|capacity| capacity.saturating_sub(self.peak())));
        let length = (trace.end.t - trace.origin().t).max(1) as f64;
        let (runs_left, own_share) = match growth.bytes_per_step {
            Some(rate) => {
                (steps_left.map(|steps| steps / trace.steps.count() as f64), rate / all.per_step)
            }
            None => (
                seconds_left.map(|seconds| seconds * 1e9 / length),
                growth.bytes_per_second.unwrap_or(0.0) / all.per_second,
            ),
        };
        Outlook { steps_left, seconds_left, runs_left, own_share }
    }

    /// The severity, and whether the growth is large or fills the device.
    fn judge(
        &self,
        growth: Growth,
        outlook: &Outlook,
        in_graph: Option<InGraph>,
    ) -> (Severity, bool) {
        // The largest site of a graph is judged by the growth of all its sites. A site that adds
        // under a tenth of the pace is not blamed when the device fills.
        let (grown, is_major) = match in_graph {
            Some(InGraph { largest: None, grown_together, .. }) => (grown_together, true),
            Some(_) => (0, false),
            None if self.follows_input && !growth.in_blocks => (0, false),
            None => (growth.grown_bytes, outlook.own_share >= 0.1),
        };
        let limits = self.limits;
        let fills = is_major && outlook.runs_left.is_some_and(|n| n <= limits.critical_run_lengths);
        let is_large = grown >= limits.warning_bytes.0;
        let is_much_of_peak = share(growth.grown_bytes, self.peak()) >= limits.warning_share;
        let severity = match growth.in_blocks {
            true if grown >= limits.critical_bytes.0 || fills => Severity::Critical,
            _ if is_large && (growth.in_blocks || is_much_of_peak) => Severity::Warning,
            _ => Severity::Info,
        };
        (severity, is_large || fills)
    }

    fn evidence(&self, growth: Growth, in_graph: Option<InGraph>) -> Vec<Evidence> {
        let kept = self.site.track.kept;
        let mut lines = vec![format!(
            "{} of the {} allocated here {} still live at the end of the last {}: {}.",
            Count(kept.blocks),
            counted(self.allocations(), "block"),
            if kept.blocks == 1 { "was" } else { "were" },
            if self.windows.follow_steps { "step" } else { "allocation" },
            Bytes(kept.bytes),
        )];
        lines.extend(growth.period.map(|steps| format!("It grows once every {steps} steps.")));
        lines.extend(in_graph.map(|InGraph { sites, grown_together, largest }| match largest {
            Some(largest) => format!("It has the same cause as the leak at {largest}."),
            None => format!(
                "It is the largest of {sites} lines inside modules that leak together, and have grown by {} in all.",
                Bytes(grown_together)
            ),
        }));
        lines.into_iter().map(Sentence).collect()
    }

    /// Its kind, title and fix.
    fn headline(&self, growth: Growth, others: OtherLeaks) -> Draft {
        let (track, of) = (&self.site.track, memory_word(self.site.account));
        let pace = pace(growth.bytes_per_step, growth.bytes_per_second.unwrap_or(0.0));
        if !growth.in_blocks {
            return Draft {
                suggestions: vec![self.blocks.growth_fix(self.follows_input)],
                saving: Saving::Replay(Remedy::CapSize(track.early_size)),
                ..Draft::new(Kind::GrowthTrend, format!("Its blocks get larger by {pace}{of}"))
            };
        }
        let (live_at, longest_use) = (self.windows.end - 1, track.longest_real_use());
        Draft {
            suggestions: self.blocks.leak_fixes(others, self.trace),
            saving: Saving::Replay(Remedy::StopLeaking { live_at, longest_use }),
            ..Draft::new(Kind::Leak, format!("Leaks {pace}{of}"))
        }
    }

    pub fn collector_delay(&self) -> Draft {
        let (Track { collected, kept, .. }, limits) = (&self.site.track, self.limits);
        let title = "Tensors wait for Python's cycle collector after their last use".into();
        Draft {
            confidence: 0.9,
            bytes: Some(collected.bytes),
            count: collected.blocks,
            evidence: vec![Sentence(format!(
                "Only the collector freed {} ({}), so a reference cycle holds them. {} were live at the end.",
                counted(collected.blocks, "block"),
                Bytes(collected.bytes),
                Count(kept.blocks),
            ))],
            subject: Subject::memory(self.site.account),
            metrics: json!({
                "collected_bytes": collected.bytes,
                "uncollected_bytes": kept.bytes,
            }),
            suggestions: CYCLE_FIXES.map(Into::into).into(),
            saving: Saving::Replay(Remedy::BreakCycles),
            warn_if: Some(WarningThreshold {
                bytes: limits.warning_bytes,
                share_of_peak: limits.warning_share,
            }),
            ..Draft::new(Kind::CollectorDelay, title)
        }
    }
}

impl Outlook {
    fn sentence(&self) -> Option<Evidence> {
        let left = match self.steps_left {
            Some(..1.0) => return None,
            Some(steps) => counted(steps as u64, "more step"),
            None => Duration((self.seconds_left? * 1e9) as u64).to_string(),
        };
        Some(Sentence(format!("At this pace the device is full in {left}.")))
    }
}
