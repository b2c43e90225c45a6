//! `leak`, `growth_trend` and `collector_delay`: a site whose memory piles up.

use std::collections::BTreeMap;

use anyhow::Result;

use super::advice::Pile;
use super::case::{Case, KeptGraph, Rate};
use super::growth::Track;
use super::windows::Windows;
use crate::findings::{Analysis, Draft, Findings, config};
use crate::read::ProcessLog;
use crate::replay::{Account, Block, Flag, Observer, Study, Topics, Trace};
use crate::symbols::SiteId;
use crate::units::{Bytes, GIB, MIB, counted, share};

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

pub(super) struct Site {
    pub account: Account,
    pub id: SiteId,
    pub rows: Vec<usize>,
    is_tensors: bool,
    pub track: Track,
}

impl Observer for Leaks {
    fn topics(&self) -> Topics {
        Topics::SWEEP | Topics::WHOLE_LIVES
    }

    fn prepare(&mut self, trace: &Trace) {
        self.windows = Windows::of(trace, self.config.min_steps);
        let (sites, rows) = trace.site_index();
        self.sites.extend(sites.into_iter().map(|(account, id)| {
            let (rows, is_tensors, track) = Default::default();
            Site { account, id, rows, is_tensors, track }
        }));
        for (row, (usage, at)) in trace.usages.rows().iter().zip(rows).enumerate() {
            let site = &mut self.sites[at];
            site.rows.push(row);
            site.track.last_born = site.track.last_born.max(usage.last.seq);
            self.rows.push((at, 0));
        }
    }

    #[inline]
    fn born(&mut self, block: &Block, trace: &Trace) {
        let (Ok(windows), Some(_)) = (&self.windows, block.account()) else { return };
        let (site, kept) = &mut self.rows[trace.usages.row_of(block)];
        self.sites[*site].track.born(block, windows);
        self.sites[*site].is_tensors |= block.has(Flag::Tensor);
        // What the last step made may only be waiting for the next.
        let is_recent = windows.starts.last().is_some_and(|last| block.born.seq >= last.at.seq);
        if block.died.seq >= windows.end && !is_recent || block.has(Flag::Collected) {
            *kept = kept.saturating_add(block.size);
        }
    }

    #[inline]
    fn died(&mut self, block: &Block, trace: &Trace) {
        let (Ok(windows), Some(_)) = (&self.windows, block.account()) else { return };
        let (site, _) = self.rows[trace.usages.row_of(block)];
        self.sites[site].track.died(block, windows);
        self.churns =
            self.churns || block.died.seq < windows.end && windows.begun(0, block.died.seq) > 0;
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
        if windows.starts.is_empty() {
            let why = too_short(trace, config.min_steps);
            findings.cannot_find(&["leak", "growth_trend"], &why);
            if !sites.is_empty() {
                findings.not_measured("leaks", why);
            }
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
        let scaling: Vec<_> = sites.iter().filter(|site| site.track.blocks_get_larger()).collect();
        let piling = sites.iter().zip(growths);
        let cases = piling.filter(|(site, growth)| growth.is_some() || site.is_collected());
        let cases = cases.map(|(site, growth)| {
            let (pile, growth) = (site.pile(&rows, trace), growth.filter(|_| !site.is_collected()));
            let others_scale = scaling.iter().any(|s| s.account == site.account && s.id != site.id);
            let follows_input = pile.is_tensors && !pile.is_concatenated() && others_scale;
            Case { config: &config, trace, windows: &windows, site, pile, growth, follows_input }
        });
        let cases: Vec<_> =
            cases.filter(|case| !trace.stacks.traits(case.pile.stack).workspace).collect();
        let graphs: BTreeMap<_, _> =
            rates.keys().map(|&account| (account, KeptGraph::among(&cases, account))).collect();
        for case in &cases {
            let Site { account, id, ref track, .. } = *case.site;
            let draft = match case.growth {
                Some(growth) => case.growing(growth, rates[&account], graphs[&account].as_ref()),
                None => case.collector_delay(),
            };
            let draft = draft.at(trace, account, case.pile.stack);
            findings.push(Draft { scope: track.kept_scope, site: Some(id), ..draft });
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
        Pile::new(self.account, stack, self.is_tensors, stacks.len(), trace)
    }
}

pub(super) fn memory_word(account: Account) -> &'static str {
    match account {
        Account::Device(_) => "",
        Account::Managed => " of managed memory",
        Account::Pinned => " of pinned host memory",
    }
}
