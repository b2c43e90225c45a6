//! A report of each process, and then of the run.

use anyhow::Result;
use memtrace_format::launcher;

use super::gaps::gaps;
use super::model::*;
use super::timeline::Timelines;
use crate::counters::Counters;
use crate::findings::{self, DeviceFigures, Outcome, Settings};
use crate::replay::{Account, AccountTotals, Observer, Study, Trace};
use crate::source::source_line;
use crate::symbols::{Frame, Language, Origin, demangle};

const HOLDERS: usize = 10;

impl Report {
    pub(crate) fn build(study: &Study, settings: &Settings) -> Result<Self> {
        Ok(Self::build_with(study, settings, || (), |(), _| Ok(()))?.0)
    }

    /// A guest watches each process's replay too, and `take` makes a result of it.
    pub(crate) fn build_with<G: Observer, T: Send>(
        study: &Study,
        settings: &Settings,
        guest: impl Fn() -> G + Sync,
        take: impl Fn(G, &Trace) -> Result<T> + Sync,
    ) -> Result<(Self, Vec<T>)> {
        let processes = study.map(|log| {
            let (mut timelines, mut guest) = (Timelines::default(), guest());
            let outcome =
                findings::analyze(study, log, settings, &mut [&mut timelines, &mut guest])?;
            let taken = take(guest, &outcome.trace)?;
            Ok((Self::of_process(outcome, timelines, study), taken))
        })?;
        let (reports, taken): (Vec<_>, Vec<_>) = processes.into_iter().unzip();
        Ok((Self::merge(reports, settings), taken))
    }

    pub(crate) fn add_counters(&mut self, counters: &Counters) {
        let names: Vec<_> = self.kernels.iter().map(|kernel| kernel.name.as_str()).collect();
        for (figures, kernel) in counters.join(&names).into_iter().zip(&mut self.kernels) {
            kernel.counters = figures.map(|figures| serde_json::json!(figures));
        }
    }

    fn of_process(outcome: Outcome, mut timelines: Timelines, study: &Study) -> Self {
        let Outcome {
            trace,
            findings,
            suppressed,
            not_measured,
            unmeasured_kinds,
            devices,
            together,
        } = outcome;
        let shown = trace.accounts.iter().filter_map(|(account, totals)| {
            Some((account.device().filter(|&dev| study.selection.shows(dev))?, totals))
        });
        let rows = shown.map(|(dev, totals)| {
            let (top_fixes, timeline) = (together.get(&dev).copied(), timelines.take(dev, &trace));
            let DeviceFigures { growth_bytes, busy_ns, utilisation, peak_device_bytes } =
                devices.get(&dev).copied().unwrap_or_default();
            let row = device(&trace, dev, totals);
            Device {
                top_fixes,
                timeline,
                growth_bytes,
                busy_ns,
                utilisation,
                peak_device_bytes,
                ..row
            }
        });
        let devices = rows.collect();
        let launched = trace.kernels.rows().iter().filter(|kernel| kernel.launches > 0);
        let kernels = launched.map(|kernel| Kernel {
            name: demangle(&kernel.definition.name),
            launches: kernel.launches,
            gpu_time_ns: kernel.gpu_ns,
            counters: None,
        });
        Self {
            processes: vec![Process { suppressed, unmeasured_kinds, ..process(&trace) }],
            devices,
            findings,
            kernels: kernels.collect(),
            not_measured: notes(gaps(&trace).into_iter().chain(not_measured)),
            chosen_rank: study.selection.rank,
            ..Self::default()
        }
    }
}

fn notes(pairs: impl IntoIterator<Item = (String, String)>) -> Vec<NotMeasured> {
    pairs.into_iter().map(|(what, why)| NotMeasured { what, why }).collect()
}

fn process(trace: &Trace) -> Process {
    let Trace { header, health, totals, steps, .. } = trace;
    let apart = |account| {
        let driver = trace.accounts.get(account)?.driver;
        let (allocations, frees) = (driver.allocations, driver.frees);
        Some(HostMemory { allocations, frees, peak_bytes: driver.peak, live_bytes: driver.live })
    };
    Process {
        host: header.host.clone(),
        pid: header.pid,
        rank: header.rank,
        world_size: launcher::world_size(header),
        run: header.run.clone(),
        program: header.program.clone(),
        script: script(trace),
        start_us: header.start_us,
        state: match health.ending {
            Some(_) => State::Finished,
            None if health.running => State::Running,
            None => State::Unfinished,
        },
        whole: !health.has_holes(),
        skipped_lines: health.damage.skipped_lines,
        from_ns: trace.origin().t,
        detail_from_ns: trace.start.t,
        until_ns: trace.end.t,
        steps: (steps.last > 0).then(|| steps.count()),
        first_step: steps.spans().next().map(|span| span.first),
        step_source: steps.source.clone(),
        launches: trace.has_ops().then_some(totals.launches),
        copies: trace.has_ops().then_some(totals.copies),
        pinned: apart(Account::Pinned),
        managed: apart(Account::Managed),
        ..Process::default()
    }
}

/// A log holds no command line, but the outermost Python frame is the script's.
fn script(trace: &Trace) -> Option<String> {
    let mut stacks = trace.usages.rows().iter().map(|usage| usage.stack);
    let frames = trace.stacks.frames(stacks.find(|&stack| trace.stacks.has_python(stack))?);
    let is_users =
        |frame: &&Frame| frame.language == Language::Python && frame.origin != Origin::Library;
    frames.iter().rfind(is_users)?.file.as_deref().map(Into::into)
}

fn device(trace: &Trace, dev: u32, totals: &AccountTotals) -> Device {
    let AccountTotals { driver, in_use: demand, .. } = totals;
    let pool = totals.main_pool().map(|(_, pool)| pool);
    let sites = trace.by_site().into_iter();
    let mut holders: Vec<_> = sites
        .filter(|((account, _), usage)| {
            *account == Account::Device(dev) && usage.at_peak.blocks > 0
        })
        .map(|((_, site), usage)| (trace.sites.get(site), usage.at_peak))
        .collect();
    holders.sort_by_key(|(site, held)| (!held.bytes, &site.label));
    let largest = holders.iter().take(HOLDERS).map(|&(site, held)| Holder {
        site: site.clone(),
        source: site.frame.as_ref().and_then(|frame| source_line(frame, &trace.header)),
        bytes: held.bytes,
        blocks: held.blocks,
    });
    // The steps of a folded part are only spread evenly over it.
    let peak_step =
        if demand.peak_at < trace.start { 0 } else { trace.steps.of(demand.peak_at.seq) };
    Device {
        host: trace.header.host.clone(),
        pid: trace.header.pid,
        rank: trace.header.rank,
        device: dev,
        name: trace
            .totals
            .devices
            .get(&dev)
            .map(|d| d.name.clone())
            .filter(|name| !name.is_empty()),
        capacity_bytes: trace.totals.capacity(dev),
        allocations: driver.allocations,
        frees: driver.frees,
        peak_bytes: driver.peak,
        live_bytes: driver.live,
        pool: pool.map(|pool| Pool {
            allocations: pool.tensors.allocations,
            frees: pool.tensors.frees,
            allocated_bytes: pool.tensors.live,
            reserved_bytes: pool.reserved,
            peak_allocated_bytes: pool.tensors.peak,
            peak_reserved_bytes: pool.peak_reserved,
        }),
        peak_in_use_bytes: demand.peak,
        peak_ns: demand.peak_at.t,
        peak_step: (1..=trace.steps.last).contains(&peak_step).then_some(peak_step),
        holders: largest.collect(),
        holder_count: holders.len() as u64,
        ..Device::default()
    }
}
