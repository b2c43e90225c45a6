//! `show hotspots`: where a run's device time, launches and allocations go.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use memtrace_format::Nanos;
use serde::Serialize;

use super::kernels::{ByLine, KernelRow, Kernels, StackRow};
use super::{Missing, Origin, TimeFigures, command};
use crate::base::ProcessId;
use crate::input::log::ProcessLog;
use crate::input::ncu::Counters;
use crate::measure::card::{CardId, CardSummary, HostSummary, Samples, instant};
use crate::measure::counters;
use crate::measure::timing::{Activity, Times, Timing};
use crate::replay::{Account, Session, Trace};
use crate::report::Filter;

#[derive(Default, Serialize)]
pub(crate) struct Hotspots {
    pub devices: Vec<DeviceRow>,
    pub hosts: Vec<HostSummary>,
    pub kernels: Vec<KernelRow>,
    pub graphs: Vec<StackRow>,
    pub scopes: Vec<ScopeRow>,
    pub sites: Vec<SiteRow>,
    pub not_measured: Vec<Missing>,
    #[serde(skip)]
    pub filter: Filter,
}

#[derive(Serialize)]
pub(crate) struct DeviceRow {
    #[serde(flatten)]
    pub process: ProcessId,
    pub device: u32,
    pub name: String,
    pub limits: BTreeMap<String, u64>,
    pub duration_ns: Nanos,
    /// Time in which any of this process's work ran, however many streams overlapped.
    pub busy_ns: Option<Nanos>,
    pub utilisation: Option<f64>,
    pub peak_bytes: u64,
    pub card: Option<CardSummary>,
}

/// The kernels, graphs and copies that a scope and those inside it queued.
#[derive(Serialize)]
pub(crate) struct ScopeRow {
    pub path: Vec<String>,
    #[serde(flatten)]
    pub times: TimeFigures,
}

/// Sums over the processes, but for `bytes_at_peak`, which is the highest.
#[derive(Default, Serialize)]
pub(crate) struct SiteRow {
    pub site: String,
    pub memory: &'static str,
    pub bytes_at_peak: u64,
    pub bytes_allocated: u64,
    pub allocations: u64,
    /// In the driver. A framework's pool is not timed.
    pub api_time_ns: Option<Nanos>,
    #[serde(flatten)]
    pub origin: Origin,
}

/// What one process adds.
#[derive(Default)]
struct Part {
    devices: Vec<DeviceRow>,
    hosts: Vec<HostSummary>,
    kernels: Kernels,
    graphs: ByLine,
    scopes: Vec<(Vec<String>, Times)>,
    sites: Vec<SiteRow>,
    folded: Option<Missing>,
}

impl Hotspots {
    pub fn build(session: &Session, counters: &Counters, filter: &Filter) -> Result<Self> {
        let mut view = Self { filter: filter.clone(), ..Self::default() };
        let (mut kernels, mut graphs) = (Kernels::default(), ByLine::default());
        let (mut scopes, mut sites) = (BTreeMap::<_, Times>::new(), BTreeMap::<_, SiteRow>::new());
        let mut folded = None;
        for part in session.map(|log| Part::of(session, log, filter))? {
            folded = folded.or(part.folded);
            view.devices.extend(part.devices);
            if !part.hosts.iter().any(|new| view.hosts.iter().any(|known| known.host == new.host)) {
                view.hosts.extend(part.hosts);
            }
            kernels.merge(part.kernels);
            graphs.merge(part.graphs);
            part.scopes
                .into_iter()
                .for_each(|(path, times)| scopes.entry(path).or_default().add(&times));
            for site in part.sites {
                let sum = sites.entry((site.site.clone(), site.memory)).or_default();
                *sum = SiteRow {
                    bytes_at_peak: sum.bytes_at_peak.max(site.bytes_at_peak),
                    bytes_allocated: sum.bytes_allocated.saturating_add(site.bytes_allocated),
                    allocations: sum.allocations + site.allocations,
                    api_time_ns: sum
                        .api_time_ns
                        .into_iter()
                        .chain(site.api_time_ns)
                        .reduce(u64::saturating_add),
                    ..site
                };
            }
        }
        let mut launched = kernels.total();
        launched.add(&graphs.total());
        view.not_measured.extend(Missing::of_work(session, "kernels", &launched, 0, folded));
        (view.kernels, view.graphs) = (kernels.rows(), graphs.rows());
        let names: Vec<&str> = view.kernels.iter().map(|kernel| &*kernel.name).collect();
        for (figures, kernel) in counters::join(counters, &names).into_iter().zip(&mut view.kernels)
        {
            kernel.counters = figures;
        }
        view.scopes = scopes
            .into_iter()
            .map(|(path, times)| ScopeRow { path, times: times.into() })
            .collect();
        view.scopes.sort_by_key(|scope| Reverse((scope.times.gpu_time_ns, scope.times.calls)));
        view.sites = sites.into_values().collect();
        view.sites.sort_by_key(|site| Reverse((site.bytes_at_peak, site.bytes_allocated)));
        view.note_gaps(session);
        let top = filter.top.unwrap_or(usize::MAX);
        view.kernels.truncate(top);
        view.graphs.truncate(top);
        view.scopes.truncate(top);
        view.sites.truncate(top);
        Ok(view)
    }

    fn note_gaps(&mut self, session: &Session) {
        if self.kernels.iter().any(|kernel| kernel.times.calls > 0 && kernel.occupancy.is_none()) {
            let why = "the driver did not give their registers and shared memory, or the device's limits.";
            self.not_measured.push(Missing {
                what: "occupancy for some kernels",
                why: why.into(),
                commands: Vec::new(),
            });
        }
        if session.run.samplers.is_empty() {
            self.not_measured.push(Missing {
                what: "samples of the card",
                why: "power, clocks and the whole card's use are seen only from outside:".into(),
                commands: vec![format!("memtrace-analyze record -- {}", command(Some(session)))],
            });
        }
    }
}

impl Part {
    fn of(session: &Session, log: &ProcessLog, filter: &Filter) -> Result<Self> {
        let (mut timing, mut activity) = (Timing::default(), Activity::default());
        let trace = session.replay(log, &mut [&mut timing, &mut activity])?;
        let (selection, samples) =
            (&session.selection, Samples::read(&session.run, &log.header.host)?);
        let [from, until] = [trace.start.t, trace.end.t].map(|t| instant(&trace.header, t));
        let mut part = Self {
            hosts: samples.hosts(from, until),
            kernels: Kernels::of(&trace, &timing, selection, filter),
            sites: sites(&trace, session, filter),
            folded: Missing::of_fold(
                &trace,
                "Counts of launches and allocations cover the whole run.",
            )
            .filter(|_| trace.coverage.ops),
            ..Self::default()
        };
        for (&dev, device) in trace.totals.devices.iter().filter(|(dev, _)| selection.shows(**dev))
        {
            let busy = activity.0.get(&dev);
            part.devices.push(DeviceRow {
                process: trace.process.clone(),
                device: dev,
                name: device.name.clone(),
                limits: device.limits.iter().cloned().collect(),
                duration_ns: until.saturating_sub(from),
                busy_ns: busy.map(|busy| busy.total_ns()),
                utilisation: busy.map(|busy| busy.share(trace.start.t, trace.end.t)),
                peak_bytes: trace.accounts.device(dev).map_or(0, |totals| totals.driver.peak),
                card: samples.card(&CardId::of(device)).and_then(|card| card.summary(from, until)),
            });
        }
        for (&(dev, stack), times) in BTreeMap::from_iter(&timing.graphs) {
            if selection.shows(dev) {
                part.graphs.add(times, Origin::of(&trace, stack, filter));
            }
        }
        for (&(_, scope), times) in
            timing.scopes.iter().filter(|((dev, _), _)| selection.shows(*dev))
        {
            let path = trace.scopes.path(scope);
            part.scopes.extend((1..=path.len()).map(|depth| (path[..depth].to_vec(), *times)));
        }
        Ok(part)
    }
}

fn sites(trace: &Trace, session: &Session, filter: &Filter) -> Vec<SiteRow> {
    let shows = |account: Account| session.selection.shows_account(account);
    let shown = trace.by_site().into_iter().filter(|((account, _), _)| shows(*account));
    shown
        .map(|((account, site), usage)| SiteRow {
            site: trace.sites.get(site).label.clone(),
            memory: account.word(),
            bytes_at_peak: usage.at_peak.bytes,
            bytes_allocated: usage.allocated.bytes,
            allocations: usage.allocated.blocks,
            api_time_ns: (usage.api_ns > 0).then_some(usage.api_ns),
            origin: Origin::of(trace, usage.stack, filter),
        })
        .collect()
}
