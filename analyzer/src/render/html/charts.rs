//! What the page draws beside the report, gathered from the report's own replay.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use memtrace_format::{Nanos, Record};
use serde::Serialize;

use super::activity::{Activity, ActivityWatch};
use super::budget::{Budget, DRAWN_PROCESSES};
use super::lanes;
use super::layers::{self, Layer};
use super::memory::{Held, Memory, MemoryWatch};
use super::own_findings::{self, OwnFinding};
use crate::base::ProcessId;
use crate::findings::{Outcome, Severity};
use crate::frameworks::{self, Owners};
use crate::measure::card::{CardId, Samples, instant};
use crate::measure::pools::{Failure, PoolMap, PoolWatch};
use crate::measure::series::{Series, Thinned};
use crate::replay::{Account, Block, Event, Observer, Replay, Session, Topics, Trace};
use crate::report::flame::{Branch, branches};
use crate::report::{Kernel, Report};

const MAX_FAILURES: usize = 50;
const EXACT_FAILURES: usize = 5;

#[derive(Default)]
pub(crate) struct Charts {
    pub(super) processes: Vec<ProcessCharts>,
}

#[derive(Serialize)]
pub(super) struct ProcessCharts {
    #[serde(flatten)]
    pub id: ProcessId,
    /// An `exec` keeps the pid.
    start_us: u64,
    /// Up to here the log kept only totals.
    folded_until: Option<Nanos>,
    steps: Vec<(u64, Nanos)>,
    phases: Vec<(Nanos, String)>,
    findings: Vec<OwnFinding>,
    #[serde(skip)]
    pub kernels: Vec<Kernel>,
    activity: Activity,
    host_busy: Option<Series>,
    pub views: Vec<View>,
}

/// One account of one process.
#[derive(Serialize)]
pub(super) struct View {
    memory: &'static str,
    device: Option<u32>,
    peak_bytes: u64,
    #[serde(flatten)]
    levels: Memory,
    /// All that the card holds, for any process.
    card: Option<Series>,
    busy: Option<Series>,
    failures: Vec<FailedRequest>,
    /// Each with its framework, the fullest first.
    pools: Vec<(&'static str, PoolMap)>,
    layers: Vec<Layer>,
    #[serde(skip)]
    pub branches: Vec<Branch>,
}

#[derive(Serialize)]
struct FailedRequest {
    t: Nanos,
    bytes: Option<u64>,
    site: String,
    survived: bool,
    /// Only for the latest few.
    held: Option<Held>,
}

impl Charts {
    /// Keeps the processes that have warnings, and then those with the highest peaks.
    pub(super) fn choose(mut processes: Vec<ProcessCharts>, report: &Report) -> Self {
        processes.sort_by_cached_key(|process| {
            let mut warnings = report.findings.iter().filter(|it| it.severity > Severity::Info);
            let warning = warnings.position(|it| it.process == process.id);
            let peak = process.views.iter().map(|view| view.peak_bytes).max();
            (warning.unwrap_or(usize::MAX), Reverse(peak))
        });
        processes.truncate(DRAWN_PROCESSES);
        Self { processes }
    }
}

pub(super) struct ChartCollector {
    budget: Budget,
    activity: ActivityWatch,
    pools: PoolWatch,
    owners: Owners,
    memories: BTreeMap<Account, MemoryWatch>,
    /// The driver's own figure for each whole card.
    readings: BTreeMap<u32, Thinned>,
}

impl Observer for ChartCollector {
    fn topics(&self) -> Topics {
        self.pools.topics()
            | self.owners.topics()
            | Topics::OPS
            | Topics::TIMES
            | Topics::SCOPES
            | Topics::RECORDS
            | Topics::LIFETIMES
    }

    fn observe(&mut self, event: &Event, replay: &Replay) {
        self.activity.observe(event, replay);
        self.pools.observe(event, replay);
        self.owners.observe(event, replay);
        if let (Event::Record(Record::Reading(reading)), true) = (event, replay.in_stretch()) {
            let new = || Thinned::new(self.budget.points_of_a_line());
            let used = reading.total.saturating_sub(reading.free);
            self.readings.entry(reading.dev).or_insert_with(new).set(replay.now().t, used);
        }
    }

    fn prepare(&mut self, trace: &Trace) {
        self.pools.prepare(trace);
        self.owners.prepare(trace);
        self.memories = MemoryWatch::for_each_account(trace, self.budget_of_a_view(trace));
        for (&account, memory) in &mut self.memories {
            failures(&self.pools, account)
                .take(EXACT_FAILURES)
                .for_each(|it| memory.mark(it.at.seq));
        }
    }

    fn on_alloc(&mut self, block: &Block, trace: &Trace) {
        self.pools.on_alloc(block, trace);
        self.change(block, 1, trace);
    }

    fn on_free(&mut self, block: &Block, trace: &Trace) {
        self.pools.on_free(block, trace);
        self.change(block, -1, trace);
    }
}

impl ChartCollector {
    pub fn new(budget: Budget) -> Self {
        let (pools, (owners, memories, readings)) = (frameworks::pool_watch(), Default::default());
        Self { budget, activity: ActivityWatch::new(budget), pools, owners, memories, readings }
    }

    fn budget_of_a_view(&self, trace: &Trace) -> Budget {
        self.budget.split(trace.accounts.iter().count())
    }

    fn change(&mut self, block: &Block, sign: i64, trace: &Trace) {
        let account = block.home();
        if let Some(memory) = account.and_then(|account| self.memories.get_mut(&account)) {
            let category = block.account().map(|_| self.owners.categories.of(block, trace));
            memory.change(block, category, sign, trace);
        }
    }

    pub fn finish(
        mut self,
        session: &Session,
        outcome: &Outcome,
        own: &Report,
    ) -> Result<ProcessCharts> {
        let trace = &outcome.trace;
        let header = &trace.header;
        let samples = Samples::read(&session.run, &header.host)?;
        let mut views = Vec::new();
        for (account, memory) in std::mem::take(&mut self.memories) {
            if session.selection.shows_account(account) {
                views.push(self.view(account, memory, &samples, trace)?);
            }
        }
        let fatal =
            self.pools.events.failures.iter().filter(|it| !it.survived).map(|it| it.at).max();
        let (from, until) = (instant(header, trace.origin().t), instant(header, trace.end.t));
        let machine = samples.machine_within(from, until).iter();
        Ok(ProcessCharts {
            id: trace.process.clone(),
            start_us: header.start_us,
            folded_until: trace.coverage.detail_from,
            steps: lanes::steps(trace, fatal, self.budget),
            phases: lanes::phases(trace, &outcome.workload, self.budget)?,
            findings: own_findings::of(outcome, own, self.budget)?,
            kernels: own.kernels.clone(),
            host_busy: line(
                machine.map(|it| (it.t, it.busy_percent.map(u64::from))),
                self.budget,
                trace,
            ),
            activity: self.activity.finish(trace, |dev| session.selection.shows(dev)),
            views,
        })
    }

    fn view(
        &mut self,
        account: Account,
        memory: MemoryWatch,
        samples: &Samples,
        trace: &Trace,
    ) -> Result<View> {
        let (device, budget) = (account.device(), self.budget_of_a_view(trace));
        let card =
            device.and_then(|dev| samples.card(&CardId::of(trace.totals.devices.get(&dev)?)));
        let [from, until] = [trace.origin().t, trace.end.t].map(|t| instant(&trace.header, t));
        let samples = card.map_or(&[][..], |card| card.within(from, until)).iter();
        let sampled = line(samples.clone().map(|it| (it.t, it.used)), budget, trace);
        let failures = failures(&self.pools, account).map(|failure| FailedRequest {
            t: failure.at.t,
            bytes: failure.size,
            site: trace.sites.get(trace.sites.of(failure.stack)).label.clone(),
            survived: failure.survived,
            held: memory.held_at(failure.at.seq),
        });
        let failures = failures.collect();
        let own_pools: Vec<_> =
            self.pools.stats.pools().filter(|pool| Some(pool.dev) == device).collect();
        let mut pools = Vec::new();
        for &pool in &own_pools {
            let (name, most) =
                (frameworks::of_pool(trace, pool.id).name(), budget.blocks() / own_pools.len());
            pools.extend(self.pools.map(trace, pool)?.map(|map| (name, trimmed(map, most))));
        }
        pools.sort_by_key(|(_, map)| !map.split.allocated_bytes);
        let layers =
            device.map(|dev| layers::at_peak(dev, &self.owners, trace, budget)).transpose()?;
        Ok(View {
            memory: account.word(),
            device,
            peak_bytes: trace.accounts.in_use(account).peak,
            levels: memory.finish(device.and_then(|dev| frameworks::name_on(trace, dev)), trace),
            card: sampled.or_else(|| self.readings.remove(&device?)?.finish()),
            busy: line(samples.map(|it| (it.t, it.busy_percent.map(u64::from))), budget, trace),
            failures,
            pools,
            layers: layers.unwrap_or_default(),
            branches: branches(trace, account, budget.stacks()),
        })
    }
}

/// The latest first.
fn failures(pools: &PoolWatch, account: Account) -> impl Iterator<Item = &Failure> {
    let mut own: Vec<_> = pools.events.failures.iter().filter(|it| it.account == account).collect();
    own.sort_by_key(|failure| Reverse(failure.at));
    own.into_iter().take(MAX_FAILURES)
}

/// Samples, whose times are the host's, on the process's clock.
fn line(
    samples: impl Iterator<Item = (u64, Option<u64>)>,
    budget: Budget,
    trace: &Trace,
) -> Option<Series> {
    let mut levels = Thinned::new(budget.points_of_a_line());
    for (t, value) in samples.filter_map(|(t, value)| Some((t, value?))) {
        levels.set(t.saturating_sub(instant(&trace.header, 0)), value);
    }
    levels.finish()
}

fn trimmed(mut map: PoolMap, mut blocks: usize) -> PoolMap {
    let sizes = map.segments.iter().map(|segment| 1 + segment.blocks.len());
    let fits = |size: &usize| {
        let fits = blocks > 0;
        blocks = blocks.saturating_sub(*size);
        fits
    };
    let kept = sizes.take_while(fits).count();
    map.omitted_segments += map.segments.drain(kept..).count();
    map
}
