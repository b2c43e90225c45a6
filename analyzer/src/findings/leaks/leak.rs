//! `leak`, `growth_trend` and `collector_delay`: a site whose memory piles up.

use std::collections::BTreeMap;

use anyhow::Result;

use super::advice::LeakedBlocks;
use super::candidate::{KeptGraph, LeakCandidate, Limits};
use crate::base::units::{Bytes, GIB, MIB, counted};
use crate::findings::{Analysis, Draft, Findings, Kind, config};
use crate::input::log::ProcessLog;
use crate::measure::growth::{GrowthWatch, Growths, SiteGrowth};
use crate::replay::{Block, Observer, Session, Topics, Trace};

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
    watch: GrowthWatch,
}

impl Observer for Leaks {
    fn topics(&self) -> Topics {
        self.watch.topics()
    }

    fn prepare(&mut self, trace: &Trace) {
        self.watch.prepare(trace);
    }

    #[inline]
    fn on_alloc(&mut self, block: &Block, trace: &Trace) {
        self.watch.on_alloc(block, trace);
    }

    #[inline]
    fn on_free(&mut self, block: &Block, trace: &Trace) {
        self.watch.on_free(block, trace);
    }
}

impl Analysis for Leaks {
    const NAME: &'static str = "leak";
    const ABOUT: &'static str = "Sites whose live memory grows from step to step.";
    const KINDS: &'static [Kind] = &[Kind::Leak, Kind::GrowthTrend, Kind::CollectorDelay];
    type Config = Config;

    fn new(config: Config, _: &Session, _: &ProcessLog) -> Self {
        Self { watch: GrowthWatch::new(config.min_steps), config }
    }

    fn finish(self, trace: &Trace, findings: &mut Findings) -> Result<()> {
        let (config, growths) = (self.config, self.watch.finish(trace)?);
        if !growths.are_known() {
            let why = too_short(trace, config.min_steps);
            findings.cannot_find(&[Kind::Leak, Kind::GrowthTrend], &why);
            if !growths.sites.is_empty() {
                findings.not_measured("leaks", why);
            }
        }

        let Config { warning_bytes, critical_bytes, critical_run_lengths, warning_share, .. } =
            config;
        let limits = Limits { warning_bytes, critical_bytes, critical_run_lengths, warning_share };
        let candidates = candidates(&growths, limits, trace);
        let mut accounts = BTreeMap::new();
        for site in &growths.sites {
            accounts.entry(site.account).or_insert_with_key(|&account| {
                if let Some(dev) = account.device().filter(|_| growths.are_known()) {
                    findings.device(dev).growth_bytes = Some(growths.grown_bytes(account));
                }
                (growths.pace(account), KeptGraph::among(&candidates, account))
            });
        }
        for candidate in &candidates {
            let SiteGrowth { account, id, ref track, .. } = *candidate.site;
            let (pace, graph) = &accounts[&account];
            let draft = match candidate.growth {
                Some(growth) => candidate.growing(growth, *pace, graph.as_ref()),
                None => candidate.collector_delay(),
            };
            let draft = draft.at(trace, account, candidate.blocks.stack);
            findings.push(Draft { scope: track.kept_scope, site: Some(id), ..draft });
        }
        Ok(())
    }
}

fn candidates<'a>(
    growths: &'a Growths,
    limits: Limits,
    trace: &'a Trace,
) -> Vec<LeakCandidate<'a>> {
    let scaling: Vec<_> = growths.sites.iter().filter(|it| it.track.blocks_get_larger()).collect();
    let piling = growths.sites.iter().filter(|site| site.growth.is_some() || site.is_collected());
    let candidates = piling.map(|site| {
        let blocks = LeakedBlocks::of(site, trace);
        let others_scale = scaling.iter().any(|it| it.account == site.account && it.id != site.id);
        let follows_input = blocks.is_tensors && !blocks.is_concatenated() && others_scale;
        let (windows, growth) = (&growths.windows, site.growth.filter(|_| !site.is_collected()));
        LeakCandidate { limits, trace, windows, site, blocks, growth, follows_input }
    });
    candidates.filter(|it| !trace.stacks.tags(it.blocks.stack).workspace).collect()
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
