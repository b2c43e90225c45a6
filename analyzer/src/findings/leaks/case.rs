//! The severity, evidence and figures of one site whose memory piles up.

use serde_json::json;

use super::advice::{Company, Pile};
use super::growth::{Growth, Track};
use super::leak::{Config, Site, memory_word};
use super::windows::Windows;
use crate::findings::{Draft, Saving, Severity, Worth};
use crate::replay::savings::Remedy;
use crate::replay::{Account, Trace};
use crate::symbols::SiteId;
use crate::units::{Bytes, Count, Duration, counted, share};

/// When this many sites inside modules leak, the cause is one: a graph that holds them all.
const SITES_OF_A_GRAPH: usize = 4;

/// The growth of all sites in one account, which is what decides when it is full.
#[derive(Clone, Copy, Default)]
pub(super) struct Rate {
    pub per_step: f64,
    pub per_second: f64,
}

/// The autograd graphs that a program keeps on one device.
pub(super) struct KeptGraph {
    /// The site that holds the most of them, and speaks for the others.
    largest: SiteId,
    /// Set when they spread over many sites: how many, and what they grew by together.
    spread: Option<(usize, u64)>,
}

impl KeptGraph {
    pub fn among(cases: &[Case], account: Account) -> Option<Self> {
        let leaks = cases.iter().filter(|case| case.site.account == account).filter_map(|case| {
            Some((case, case.growth.filter(|growth| growth.in_blocks)?.grown_bytes))
        });
        let forward = leaks.clone().filter(|(case, _)| case.pile.is_from_forward());
        let count = forward.clone().count();
        let total = forward.clone().map(|(_, grown)| grown).fold(0, u64::saturating_add);
        let spread = (count >= SITES_OF_A_GRAPH).then_some((count, total));
        let largest = match spread {
            Some(_) => forward.max_by_key(|&(_, grown)| grown),
            None => {
                leaks.filter(|(case, _)| case.pile.looks_like_a_graph()).max_by_key(|&(_, g)| g)
            }
        };
        Some(Self { largest: largest?.0.site.id, spread })
    }
}

pub(super) struct Case<'a> {
    pub config: &'a Config,
    pub trace: &'a Trace,
    pub windows: &'a Windows,
    pub site: &'a Site,
    pub pile: Pile,
    /// `None` where the cycle collector frees the pile.
    pub growth: Option<Growth>,
    /// Its tensors get larger only as all do, with the batch.
    pub follows_input: bool,
}

impl Case<'_> {
    pub fn growing(&self, growth: Growth, all: Rate, graph: Option<&KeptGraph>) -> Draft {
        let Self { config, trace, site, .. } = self;
        let (kept, usages) = (site.track.kept, trace.usages.rows());
        let allocations = site
            .rows
            .iter()
            .map(|&row| usages[row].allocated.blocks)
            .fold(0, u64::saturating_add)
            .max(kept.blocks);
        let peak = trace.accounts.in_use(site.account).peak;
        let capacity = site.account.device().and_then(|dev| trace.totals.capacity(dev));
        let room = capacity.map(|capacity| capacity.saturating_sub(peak) as f64);
        let until_full = |rate: f64| room.filter(|_| rate > 0.0).map(|room| room / rate);
        let (steps_left, seconds_left) = (until_full(all.per_step), until_full(all.per_second));
        let (pace, lengths_left, own_share) = match (growth.bytes_per_step, growth.bytes_per_second)
        {
            (Some(rate), _) => (
                format!("{} a step", Bytes(rate as u64)),
                steps_left.map(|steps| steps / trace.steps.count() as f64),
                rate / all.per_step,
            ),
            (None, rate) => (
                format!("{} a second", Bytes(rate.unwrap_or(0.0) as u64)),
                seconds_left
                    .map(|left| left * 1e9 / (trace.end.t - trace.origin().t).max(1) as f64),
                rate.unwrap_or(0.0) / all.per_second,
            ),
        };
        let spread = graph.and_then(|graph| graph.spread);
        let spread = spread.filter(|_| growth.in_blocks && self.pile.is_from_forward());
        let is_largest = graph.is_some_and(|graph| graph.largest == site.id);
        let (grown, is_flood) = match spread {
            Some((_, together)) if is_largest => (together, true),
            Some(_) => (0, false),
            None if self.follows_input && !growth.in_blocks => (0, false),
            None => (growth.grown_bytes, own_share >= 0.1),
        };
        // A trickle beside a flood is not what fills the device.
        let fills = is_flood && lengths_left.is_some_and(|n| n <= config.critical_run_lengths);
        let is_large = grown >= config.warning_bytes.0;
        let company = Company {
            graph: graph.map(|graph| trace.sites.get(graph.largest).label.as_str()),
            is_in_graph: spread.is_some(),
        };

        let mut evidence = vec![format!(
            "{} of the {} allocated here {} still live at the end of the last {}: {}.",
            Count(kept.blocks),
            counted(allocations, "block"),
            if kept.blocks == 1 { "was" } else { "were" },
            if self.windows.follow_steps { "step" } else { "allocation" },
            Bytes(kept.bytes),
        )];
        evidence.extend(growth.period.map(|steps| format!("It grows once every {steps} steps.")));
        evidence.extend(spread.zip(company.graph).map(|((sites, together), largest)| match is_largest {
            true => format!(
                "It is the largest of {sites} lines inside modules that leak together, and have grown by {} in all.",
                Bytes(together)
            ),
            false => format!("It has the same cause as the leak at {largest}."),
        }));
        if (is_large || fills) && steps_left.is_none_or(|steps| steps >= 1.0) {
            let left = match (steps_left, seconds_left) {
                (Some(steps), _) => Some(counted(steps as u64, "more step")),
                (None, seconds) => seconds.map(|left| Duration((left * 1e9) as u64).to_string()),
            };
            evidence.extend(left.map(|left| format!("At this pace the device is full in {left}.")));
        }
        let of = memory_word(site.account);
        let draft = if growth.in_blocks {
            let severity = match grown {
                _ if grown >= config.critical_bytes.0 || fills => Severity::Critical,
                _ if is_large => Severity::Warning,
                _ => Severity::Info,
            };
            Draft {
                severity,
                suggestions: self.pile.leak(company, trace),
                saving: Saving::Replay(Remedy::StopLeaking {
                    live_at: self.windows.end - 1,
                    longest_use: site.track.longest_real_use(),
                }),
                ..Draft::new("leak", format!("Leaks {pace}{of}"))
            }
        } else {
            let matters = is_large && share(growth.grown_bytes, peak) >= config.warning_share;
            Draft {
                severity: if matters { Severity::Warning } else { Severity::Info },
                suggestions: self.pile.growth_trend(self.follows_input),
                saving: Saving::Replay(Remedy::CapSize(site.track.early_size)),
                ..Draft::new("growth_trend", format!("Its blocks get larger by {pace}{of}"))
            }
        };
        let doubts = [!self.windows.are_stated, growth.is_freed_later, growth.period.is_some()];
        Draft {
            confidence: [0.95, 0.85, 0.75, 0.65][doubts.iter().filter(|&&doubt| doubt).count()],
            bytes: Some(kept.bytes),
            count: kept.blocks,
            evidence,
            metrics: json!({
                "memory": site.account.word(),
                "grown_bytes": growth.grown_bytes,
                "bytes_per_step": growth.bytes_per_step.map(|rate| rate.round() as u64),
                "bytes_per_second": growth.bytes_per_second.map(|rate| rate.round() as u64),
                "steps_until_oom": steps_left.map(|steps| steps as u64),
                "seconds_until_oom": seconds_left,
                "period_steps": growth.period,
                "allocations": allocations,
            }),
            ..draft
        }
    }

    pub fn collector_delay(&self) -> Draft {
        let (Track { collected, kept, .. }, config) = (&self.site.track, self.config);
        let title = "Tensors wait for Python's cycle collector after their last use".into();
        Draft {
            confidence: 0.9,
            bytes: Some(collected.bytes),
            count: collected.blocks,
            evidence: vec![format!(
                "Only the collector freed {} ({}), so a reference cycle holds them. {} were live at the end.",
                counted(collected.blocks, "block"),
                Bytes(collected.bytes),
                Count(kept.blocks),
            )],
            metrics: json!({
                "memory": self.site.account.word(),
                "collected_bytes": collected.bytes,
                "uncollected_bytes": kept.bytes,
            }),
            suggestions: self.pile.collector_delay(),
            saving: Saving::Replay(Remedy::BreakCycles),
            warn_if: Some(Worth {
                bytes: config.warning_bytes,
                share_of_peak: config.warning_share,
            }),
            ..Draft::new("collector_delay", title)
        }
    }
}
