//! What the page draws beside the report, gathered from the report's own replay.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use memtrace_format::{Nanos, Record};
use serde::Serialize;

use super::activity::{Activity, ActivityWatch};
use super::budget::{Budget, DRAWN_PROCESSES};
use super::memory::{Memory, MemoryWatch};
use crate::base::ProcessId;
use crate::findings::Severity;
use crate::frameworks::{self, Categories};
use crate::measure::card::{CardId, Samples, instant};
use crate::measure::pools::{PoolMap, PoolWatch};
use crate::measure::series::{Series, Thinned};
use crate::replay::{Account, Block, Event, Observer, Replay, Session, Topics, Trace};
use crate::report::Report;
use crate::report::flame::{Branch, branches};

const MAX_FAILURES: usize = 50;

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
    /// The first step of each span, and its start. A last pair ends the last span.
    steps: Vec<(u64, Nanos)>,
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
    pool: Option<PoolMap>,
    #[serde(skip)]
    pub branches: Vec<Branch>,
}

#[derive(Serialize)]
struct FailedRequest {
    t: Nanos,
    bytes: Option<u64>,
    site: String,
    survived: bool,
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
    categories: Categories,
    memories: BTreeMap<Account, MemoryWatch>,
    /// The driver's own figure for each whole card.
    readings: BTreeMap<u32, Thinned>,
}

impl Observer for ChartCollector {
    fn topics(&self) -> Topics {
        self.pools.topics()
            | Topics::OPS
            | Topics::TIMES
            | Topics::SCOPES
            | Topics::RECORDS
            | Topics::LIFETIMES
    }

    fn observe(&mut self, event: &Event, replay: &Replay) {
        self.activity.observe(event, replay);
        self.pools.observe(event, replay);
        self.categories.observe(event, replay);
        if let (Event::Record(Record::Reading(reading)), true) = (event, replay.in_stretch()) {
            let new = || Thinned::new(self.budget.points_of_a_line());
            let used = reading.total.saturating_sub(reading.free);
            self.readings.entry(reading.dev).or_insert_with(new).set(replay.now().t, used);
        }
    }

    fn prepare(&mut self, trace: &Trace) {
        self.pools.prepare(trace);
        self.categories.prepare(trace);
        self.memories = MemoryWatch::for_each_account(trace, self.budget_of_a_view(trace));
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
        let (pools, (categories, memories, readings)) =
            (frameworks::pool_watch(), Default::default());
        Self { budget, activity: ActivityWatch::new(budget), pools, categories, memories, readings }
    }

    fn budget_of_a_view(&self, trace: &Trace) -> Budget {
        self.budget.split(trace.accounts.iter().count())
    }

    fn change(&mut self, block: &Block, sign: i64, trace: &Trace) {
        let account = block.home();
        if let Some(memory) = account.and_then(|account| self.memories.get_mut(&account)) {
            let category = block.account().map(|_| self.categories.of(block, trace));
            memory.change(block, category, sign, trace);
        }
    }

    pub fn finish(mut self, session: &Session, trace: &Trace) -> Result<ProcessCharts> {
        let header = &trace.header;
        let samples = Samples::read(&session.run, &header.host)?;
        let mut views = Vec::new();
        for (account, memory) in std::mem::take(&mut self.memories) {
            if session.selection.shows_account(account) {
                views.push(self.view(account, memory, &samples, trace)?);
            }
        }
        let stride = trace.steps.spans().len().div_ceil(self.budget.steps()).max(1);
        let starts = trace.steps.spans().step_by(stride).map(|span| (span.first, span.start.t));
        let end = (trace.steps.count() > 0).then_some((trace.steps.last + 1, trace.steps.end.t));
        let (from, until) = (instant(header, trace.origin().t), instant(header, trace.end.t));
        let machine = samples.machine_within(from, until).iter();
        Ok(ProcessCharts {
            id: trace.process.clone(),
            start_us: header.start_us,
            folded_until: trace.coverage.detail_from,
            steps: starts.chain(end).collect(),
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
        let mut failures: Vec<_> =
            self.pools.events.failures.iter().filter(|it| it.account == account).collect();
        failures.sort_by_key(|failure| Reverse(failure.at));
        let failures = failures.iter().take(MAX_FAILURES).map(|failure| FailedRequest {
            t: failure.at.t,
            bytes: failure.size,
            site: trace.sites.get(trace.sites.of(failure.stack)).label.clone(),
            survived: failure.survived,
        });
        let pool = device.map(|dev| self.pools.map(trace, dev)).transpose()?.flatten();
        Ok(View {
            memory: account.word(),
            device,
            peak_bytes: trace.accounts.in_use(account).peak,
            levels: memory.finish(device.and_then(|dev| frameworks::name_on(trace, dev))),
            card: sampled.or_else(|| self.readings.remove(&device?)?.finish()),
            busy: line(samples.map(|it| (it.t, it.busy_percent.map(u64::from))), budget, trace),
            failures: failures.collect(),
            pool: pool.map(|map| trimmed(map, budget.blocks())),
            branches: branches(trace, account, budget.stacks()),
        })
    }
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
