//! `leak`, `growth_trend` and `collector_delay`: a site whose memory piles up.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::json;

use super::advice::Pile;
use super::growth::{Growth, Track};
use super::windows::Windows;
use crate::findings::{Analysis, Draft, Findings, Saving, Severity, Worth, config};
use crate::read::ProcessLog;
use crate::replay::savings::Remedy;
use crate::replay::{Account, Block, Flag, Observer, Study, Topics, Trace};
use crate::symbols::SiteId;
use crate::units::{Bytes, Count, Duration, GIB, MIB, counted, share};

config! {
    /// Growth is judged only in a run of at least this many steps.
    min_steps: u64 = 6,
    /// A leak is a warning once it has grown by this much.
    warning_bytes: Bytes = Bytes(32 * MIB),
    /// A leak is critical once it has grown by this much.
    critical_bytes: Bytes = Bytes(GIB),
    /// A leak is critical if memory would run out within this many times the run's length.
    critical_run_lengths: f64 = 10.0,
    /// A `growth_trend` or `collector_delay` must also be this share of the peak to be a warning.
    warning_share: f64 = 0.1,
}

pub(super) struct Leaks {
    config: Config,
    windows: Result<Windows>,
    sites: Vec<Site>,
    /// For each row of the trace's usages, its index in `sites` and its bytes that were kept.
    rows: Vec<(usize, u64)>,
    /// The program freed something during the windows.
    churns: bool,
}

struct Site {
    account: Account,
    id: SiteId,
    rows: Vec<usize>,
    is_tensors: bool,
    track: Track,
}

impl Observer for Leaks {
    fn topics(&self) -> Topics {
        Topics::SWEEP
    }

    fn prepare(&mut self, trace: &Trace) {
        self.windows = Windows::of(trace, self.config.min_steps);
        let mut index = BTreeMap::new();
        for (row, usage) in trace.usages.rows().iter().enumerate() {
            let (account, id) = (usage.account, trace.sites.of(usage.stack));
            let at = *index.entry((account, id)).or_insert_with(|| {
                let (rows, track) = Default::default();
                self.sites.push(Site { account, id, rows, is_tensors: false, track });
                self.sites.len() - 1
            });
            let site = &mut self.sites[at];
            site.rows.push(row);
            site.track.last_born = site.track.last_born.max(usage.last.seq);
            self.rows.push((at, 0));
        }
    }

    fn born(&mut self, block: &Block, trace: &Trace) {
        let (Ok(windows), Some(_)) = (&self.windows, block.account()) else { return };
        let (site, kept) = &mut self.rows[trace.usages.row_of(block)];
        self.sites[*site].track.born(block, windows);
        self.sites[*site].is_tensors |= block.has(Flag::Tensor);
        if block.died.seq >= windows.end || block.has(Flag::Collected) {
            *kept = kept.saturating_add(block.size);
        }
    }

    fn died(&mut self, block: &Block, trace: &Trace) {
        let (Ok(windows), Some(_)) = (&self.windows, block.account()) else { return };
        let (site, _) = self.rows[trace.usages.row_of(block)];
        self.sites[site].track.died(block, windows);
        self.churns =
            self.churns || block.died.seq < windows.end && windows.begun(block.died.seq) > 0;
    }
}

impl Analysis for Leaks {
    const NAME: &'static str = "leak";
    const ABOUT: &'static str = "Sites whose live memory grows from step to step.";
    const KINDS: &'static [&'static str] = &["leak", "growth_trend", "collector_delay"];

    type Config = Config;

    fn new(config: Config, _: &Study, _: &ProcessLog) -> Self {
        let (sites, rows) = Default::default();
        Self { config, windows: Ok(Windows::default()), sites, rows, churns: false }
    }

    fn finish(self, trace: &Trace, findings: &mut Findings) -> Result<()> {
        let Self { config, windows, mut sites, rows, churns } = self;
        let windows = windows?;
        if windows.starts.is_empty() && !sites.is_empty() {
            findings.not_measured("leaks", too_short(trace, config.min_steps));
        }
        if let Some(fold) = &trace.fold {
            sites.iter_mut().for_each(|site| site.track.add_folded(fold, &site.rows, &windows));
        }
        let growths: Vec<_> =
            sites.iter_mut().map(|site| site.track.growth(&windows, churns, trace)).collect();
        let mut rates = BTreeMap::<Account, Rate>::new();
        for (site, growth) in sites.iter().zip(&growths) {
            if let (Some(dev), false) = (site.account.device(), windows.starts.is_empty()) {
                let grown = findings.device(dev).growth_bytes.get_or_insert(0);
                *grown = grown.saturating_add(growth.map_or(0, |growth| growth.grown_bytes));
            }
            let rate = rates.entry(site.account).or_default();
            rate.per_step += growth.and_then(|growth| growth.bytes_per_step).unwrap_or(0.0);
            rate.per_second += growth.and_then(|growth| growth.bytes_per_second).unwrap_or(0.0);
        }
        for (site, growth) in sites.iter().zip(growths) {
            let is_collected = site.is_collected();
            if growth.is_none() && !is_collected {
                continue;
            }
            let pile = site.pile(&rows, trace);
            if trace.stacks.traits(pile.stack).workspace {
                continue;
            }
            let case = Case { config: &config, trace, windows: &windows, site, pile };
            let draft = match growth.filter(|_| !is_collected) {
                Some(growth) => case.growing(growth, rates[&site.account]),
                None => case.collector_delay(),
            };
            let draft = draft.at(trace, site.account, case.pile.stack);
            findings.push(Draft { scope: site.track.kept_scope, site: Some(site.id), ..draft });
        }
        Ok(())
    }
}

fn too_short(trace: &Trace, min_steps: u64) -> String {
    match trace.steps.count() {
        0 => "the run is too short: it has no loop that allocates".into(),
        steps => format!(
            "the run is too short: it has {}, and growth needs {min_steps}",
            counted(steps, "step")
        ),
    }
}

impl Site {
    /// Garbage that reaches an old generation waits long, so a tenth collected is enough.
    fn is_collected(&self) -> bool {
        let Track { collected, kept, .. } = self.track;
        collected.blocks > 1 && share(collected.bytes, kept.bytes.max(1)) >= 0.1
    }

    fn pile(&self, rows: &[(usize, u64)], trace: &Trace) -> Pile {
        let heaviest = self.rows.iter().max_by_key(|&&row| rows[row].1).copied().unwrap_or(0);
        let stack = trace.usages.rows()[heaviest].stack;
        let keeping = self.rows.iter().filter(|&&row| rows[row].1 > 0);
        let mut stacks: Vec<_> =
            keeping.map(|&row| trace.stacks.frames(trace.usages.rows()[row].stack)).collect();
        stacks.dedup();
        Pile { account: self.account, stack, is_tensors: self.is_tensors, stacks: stacks.len() }
    }
}

/// The growth of all sites in one account, which is what decides when it is full.
#[derive(Clone, Copy, Default)]
struct Rate {
    per_step: f64,
    per_second: f64,
}

struct Case<'a> {
    config: &'a Config,
    trace: &'a Trace,
    windows: &'a Windows,
    site: &'a Site,
    pile: Pile,
}

impl Case<'_> {
    fn growing(&self, growth: Growth, all: Rate) -> Draft {
        let Self { config, trace, site, .. } = self;
        let (kept, usages) = (site.track.kept, trace.usages.rows());
        let allocations = site
            .rows
            .iter()
            .map(|&row| usages[row].allocated.blocks)
            .fold(0, u64::saturating_add)
            .max(kept.blocks);
        let peak = trace.totals.demand_on(site.account).peak;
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
        // A trickle beside a flood is not what fills the device.
        let fills =
            own_share >= 0.1 && lengths_left.is_some_and(|n| n <= config.critical_run_lengths);
        let is_large = growth.grown_bytes >= config.warning_bytes.0;

        let mut evidence = vec![format!(
            "{} of the {} allocated here {} still live at the end of the last {}: {}.",
            Count(kept.blocks),
            counted(allocations, "block"),
            if kept.blocks == 1 { "was" } else { "were" },
            if self.windows.follow_steps { "step" } else { "allocation" },
            Bytes(kept.bytes),
        )];
        evidence.extend(growth.period.map(|steps| format!("It grows once every {steps} steps.")));
        if (is_large || fills) && steps_left.is_none_or(|steps| steps >= 1.0) {
            let left = match (steps_left, seconds_left) {
                (Some(steps), _) => Some(counted(steps as u64, "more step")),
                (None, seconds) => seconds.map(|left| Duration((left * 1e9) as u64).to_string()),
            };
            evidence.extend(left.map(|left| format!("At this pace the device is full in {left}.")));
        }
        let of = memory_word(site.account);
        let draft = if growth.in_blocks {
            let severity = match growth.grown_bytes {
                grown if grown >= config.critical_bytes.0 || fills => Severity::Critical,
                _ if is_large => Severity::Warning,
                _ => Severity::Info,
            };
            Draft {
                severity,
                suggestions: self.pile.leak(trace),
                saving: Saving::Replay(Remedy::StopLeaking { live_at: self.windows.end - 1 }),
                ..Draft::new("leak", format!("Leaks {pace}{of}"))
            }
        } else {
            let matters = is_large && share(growth.grown_bytes, peak) >= config.warning_share;
            Draft {
                severity: if matters { Severity::Warning } else { Severity::Info },
                suggestions: self.pile.growth_trend(),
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

    fn collector_delay(&self) -> Draft {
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

pub(super) fn memory_word(account: Account) -> &'static str {
    match account {
        Account::Device(_) => "",
        Account::Managed => " of managed memory",
        Account::Pinned => " of pinned host memory",
    }
}
