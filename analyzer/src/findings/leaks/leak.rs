//! `leak`, `growth_trend` and `collector_delay`: a site whose memory piles up.

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::candidate::{LeakCandidate, Limits};
use super::collector_delay;
use crate::base::units::{Bytes, GIB, MIB, counted};
use crate::findings::accumulation::{Accumulation, Gatherer, Kept};
use crate::findings::{Analysis, Findings, Kind, WarningThreshold, config};
use crate::frameworks::{Phase, Workload};
use crate::input::log::ProcessLog;
use crate::measure::growth::{Growth, GrowthWatch, Growths};
use crate::replay::{Block, Observer, Session, Topics, Trace};

config! {
    /// Growth is judged only over at least this many steps, or turns of its own loop.
    min_steps: u64 = 4,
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

    fn finish(self, trace: &Trace, workload: &Workload, findings: &mut Findings) -> Result<()> {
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
        for site in growths.sites.iter().filter(|_| growths.are_known()) {
            site.account
                .device()
                .into_iter()
                .for_each(|it| findings.device(it).growth_bytes = Some(0));
        }
        let sites: FxHashMap<_, _> =
            growths.sites.iter().map(|it| ((it.account, it.id), it)).collect();
        for accumulation in &accumulations(&growths, trace, workload)? {
            let account = accumulation.account;
            let members = accumulation.members.iter();
            let sites: Vec<_> = members.map(|member| sites[&(account, member.site)]).collect();
            let all = sites.iter().filter_map(|site| site.growth);
            let Some(growth) = all.reduce(Growth::plus) else { continue };
            if let Some(total) =
                account.device().and_then(|it| findings.device(it).growth_bytes.as_mut())
            {
                *total = total.saturating_add(growth.grown_bytes);
            }
            let (windows, follows_input) = (&growths.windows, accumulation.follows_input(&growths));
            let candidate = LeakCandidate {
                limits,
                trace,
                windows,
                accumulation,
                sites,
                growth,
                follows_input,
            };
            findings.push(candidate.draft(growths.pace(account)));
        }

        let mut collected: Vec<_> = growths.sites.iter().filter(|it| it.is_collected()).collect();
        collected.sort_by_key(|site| (site.account, !site.track.collected.bytes));
        let worth = WarningThreshold { bytes: warning_bytes, share_of_peak: warning_share };
        for sites in collected.chunk_by(|a, b| a.account == b.account) {
            findings.push(collector_delay::draft(sites, worth, trace, workload)?);
        }
        findings.growths = growths;
        Ok(())
    }
}

/// Those that the program does not need. One request's tokens and KV cache grow by design.
pub(crate) fn accumulations(
    growths: &Growths,
    trace: &Trace,
    workload: &Workload,
) -> Result<Vec<Accumulation>> {
    let mut gatherer = Gatherer::new(trace, workload);
    for site in growths.sites.iter().filter(|site| !site.is_collected()) {
        site.growth
            .into_iter()
            .for_each(|it| gatherer.watch(site.account, site.id, 0, it.in_blocks));
    }
    if !gatherer.is_empty() {
        trace.each_allocation(|block| {
            if growths.windows.keep(block) {
                gatherer.add(block);
            }
        })?;
    }
    let mut all = gatherer.finish();
    let is_answer = |it: &Accumulation| {
        !it.is_in_blocks && (it.kept == Kept::KvCaches || it.phase == Some(Phase::Generation))
    };
    // However long the evaluation after the last step is, what it releases was bounded by it.
    let is_bounded = |it: &Accumulation| {
        let growth = growths.site(it.account, it.lead().site).and_then(|site| site.growth);
        it.phase == Some(Phase::Evaluation)
            && !growths.windows.follow_steps
            && trace.steps.count() > 0
            && growth.is_some_and(|growth| growth.is_freed_later)
    };
    all.retain(|it| !it.is_needed(trace, workload) && !is_answer(it) && !is_bounded(it));
    Ok(all)
}

fn too_short(trace: &Trace, min_steps: u64) -> String {
    match trace.steps.count() {
        0 => "the run has no loop that allocates memory".into(),
        steps => format!(
            "the run is too short: it has {}, and growth needs {min_steps}",
            counted(steps, "step")
        ),
    }
}
