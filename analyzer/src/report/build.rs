//! A report of each process, and then of the run.

use anyhow::Result;
use memtrace_format::launcher;
use memtrace_format::memory::PoolTotals;

use super::model::*;
use super::not_measured;
use crate::findings::{self, DeviceFigures, MemoryKind, Outcome, Settings};
use crate::frameworks::{self, Workload};
use crate::input::ncu::Counters;
use crate::measure::series::{Highs, Timelines};
use crate::measure::tensors::{Among, SiteTensors};
use crate::measure::{counters, holders};
use crate::replay::{Account, AccountTotals, Amount, Observer, Session, Trace};
use crate::symbols::{Frame, Language, Origin, demangle, source_line};

const HOLDERS: usize = 10;

impl Report {
    pub(crate) fn build(session: &Session, settings: &Settings) -> Result<Self> {
        Ok(Self::build_with(session, settings, || (), |(), _, _| Ok(()))?.0)
    }

    /// An extra observer watches each process's replay too, and `take` makes a result of it and of
    /// that process's own report.
    pub(crate) fn build_with<G: Observer, T: Send>(
        session: &Session,
        settings: &Settings,
        extra_observer: impl Fn() -> G + Sync,
        take: impl Fn(G, &Outcome, &Self) -> Result<T> + Sync,
    ) -> Result<(Self, Vec<T>)> {
        let processes = session.map(|log| {
            let (mut timelines, mut extra_observer) = (Timelines::default(), extra_observer());
            let outcome = findings::analyze(
                session,
                log,
                settings,
                &mut [&mut timelines, &mut extra_observer],
            )?;
            let report = Self::of_process(&outcome, timelines, session)?;
            let taken = take(extra_observer, &outcome, &report)?;
            Ok((report, taken))
        })?;
        let (reports, taken): (Vec<_>, Vec<_>) = processes.into_iter().unzip();
        Ok((Self::merge(reports, settings), taken))
    }

    pub(crate) fn add_counters(&mut self, counters: &Counters) {
        let names: Vec<_> = self.kernels.iter().map(|kernel| kernel.name.as_str()).collect();
        for (figures, kernel) in counters::join(counters, &names).into_iter().zip(&mut self.kernels)
        {
            kernel.counters = figures.map(|figures| serde_json::json!(figures));
        }
    }

    fn of_process(outcome: &Outcome, mut timelines: Timelines, session: &Session) -> Result<Self> {
        let Outcome {
            trace,
            workload,
            tensors,
            findings,
            suppressed,
            not_measured,
            unmeasured_kinds,
            devices,
            together,
            ..
        } = outcome;
        let shown = trace.accounts.iter().filter_map(|(account, totals)| {
            Some((account.device().filter(|&dev| session.selection.shows(dev))?, totals))
        });
        let rows = shown.map(|(dev, totals)| {
            let (top_fixes, timeline) =
                (together.get(&dev).copied(), timeline(timelines.take(dev, trace), trace));
            let DeviceFigures { growth_bytes, busy_ns, utilisation, peak_device_bytes } =
                devices.get(&dev).copied().unwrap_or_default();
            let row = device(trace, workload, tensors, dev, totals)?;
            Ok(Device {
                top_fixes,
                timeline,
                growth_bytes,
                busy_ns,
                utilisation,
                peak_device_bytes,
                ..row
            })
        });
        let devices = rows.collect::<Result<_>>()?;
        let launched = trace.kernels.rows().iter().filter(|kernel| kernel.launches > 0);
        let kernels = launched.map(|kernel| Kernel {
            name: demangle(&kernel.definition.name),
            launches: kernel.launches,
            gpu_time_ns: kernel.gpu_ns,
            counters: None,
        });
        Ok(Self {
            processes: vec![Process {
                suppressed: *suppressed,
                unmeasured_kinds: unmeasured_kinds.clone(),
                ..process(trace)
            }],
            devices,
            findings: findings.clone(),
            kernels: kernels.collect(),
            not_measured: notes(not_measured::of(trace).into_iter().chain(not_measured.clone())),
            chosen_rank: session.selection.rank,
            ..Self::default()
        })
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
        id: trace.process.clone(),
        world_size: launcher::world_size(header),
        run: header.run.clone(),
        program: header.program.clone(),
        script: script(trace),
        start_us: header.start_us,
        state: State::of(health.ending.is_some(), health.running),
        whole: !health.has_holes(),
        mostly_opaque: trace.is_mostly_opaque(),
        skipped_lines: health.damage.skipped_lines,
        untimed: !trace.coverage.times,
        from_ns: trace.origin().t,
        detail_from_ns: trace.start.t,
        until_ns: trace.end.t,
        steps: (steps.last > 0).then(|| steps.count()),
        first_step: steps.spans().next().map(|span| span.first),
        step_source: steps.source.clone(),
        launches: trace.coverage.ops.then_some(totals.launches),
        copies: trace.coverage.ops.then_some(totals.copies),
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

fn device(
    trace: &Trace,
    workload: &Workload,
    tensors: &SiteTensors,
    dev: u32,
    totals: &AccountTotals,
) -> Result<Device> {
    let (AccountTotals { driver, in_use, pools }, account) = (totals, Account::Device(dev));
    let (holders, lines) =
        (holders::at_peak(trace, account), holders::lines_at_peak(trace, account));
    let source = |frame: Option<&Frame>| source_line(frame?, &trace.header);
    let holder = |holder: &holders::Holder| {
        let site = trace.sites.get(holder.site).clone();
        let (source, Amount { bytes, blocks }) = (source(site.frame.as_ref()), holder.amount);
        let tensor = tensors.describe(dev, holder.site, Among::AtPeak, trace);
        Holder { site, source, tensor, bytes, blocks }
    };
    let line = |&(Amount { bytes, blocks }, ref holders): &(Amount, Vec<holders::Holder>)| {
        let (label, frame) = holders::own_line(holders[0].stack, trace);
        OwnLine {
            label,
            source: source(frame.as_ref()),
            bytes,
            blocks,
            largest: holder(&holders[0]),
        }
    };
    let categories = match frameworks::name_on(trace, dev) {
        Some(_) => workload.shares_at_peak(dev, trace)?.ranked(),
        None => Vec::new(),
    };
    let pool = |id, pool: &PoolTotals| Pool {
        framework: frameworks::key_of(trace, id).into(),
        memory: Account::of(pool.kind, dev).map(MemoryKind::of),
        allocations: pool.tensors.allocations,
        frees: pool.tensors.frees,
        allocated_bytes: pool.tensors.live,
        reserved_bytes: pool.reserved,
        peak_allocated_bytes: pool.tensors.peak,
        peak_reserved_bytes: pool.peak_reserved,
    };
    Ok(Device {
        process: trace.process.clone(),
        device: dev,
        name: trace.totals.device_name(dev),
        capacity_bytes: trace.totals.capacity(dev),
        allocations: driver.allocations,
        frees: driver.frees,
        peak_bytes: driver.peak,
        live_bytes: driver.live,
        pool: totals.main_pool().map(|(id, totals)| pool(id, totals)),
        pools: pools.iter().map(|(&id, totals)| pool(id, totals)).collect(),
        peak_in_use_bytes: in_use.peak,
        peak_ns: in_use.peak_at.t,
        peak_step: trace.exact_step(in_use.peak_at.seq),
        peak_phase: workload.phases.at(in_use.peak_at.seq),
        phases: PhasePeak::all(workload, dev, trace),
        categories: categories
            .into_iter()
            .map(|(category, bytes)| CategoryShare { category, bytes })
            .collect(),
        lines: lines.iter().take(HOLDERS).map(line).collect(),
        line_count: lines.len() as u64,
        holders: holders.iter().take(HOLDERS).map(holder).collect(),
        holder_count: holders.len() as u64,
        ..Device::default()
    })
}

fn timeline([in_use, driver]: [Highs; 2], trace: &Trace) -> Timeline {
    Timeline {
        start_ns: in_use.start,
        interval_ns: in_use.interval,
        in_use_bytes: in_use.up_to(trace.end.t),
        driver_bytes: driver.up_to(trace.end.t),
    }
}
