//! `show stalls`, `show samples` and `show counters`: Nsight Compute's figures, kernel by kernel.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use memtrace_format::Nanos;
use serde::Serialize;

use super::{Missing, command};
use crate::base::shell::quoted;
use crate::input::ncu::{Counters, Figures, KernelCounters, Spot, Stall};
use crate::measure::counters::matching;
use crate::replay::Session;
use crate::report::Filter;
use crate::symbols::demangle;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Which {
    Stalls,
    Samples,
    Counters,
}

#[derive(Serialize)]
pub(crate) struct Profiled {
    pub kernels: Vec<Row>,
    /// All the profiled kernels as one.
    pub overall: Option<Figures>,
    pub not_measured: Vec<Missing>,
    #[serde(skip)]
    pub which: Which,
    #[serde(skip)]
    pub top: Option<usize>,
    #[serde(skip)]
    pub has_run: bool,
}

#[derive(Serialize)]
pub(crate) struct Row {
    pub name: String,
    #[serde(flatten)]
    pub figures: Figures,
    pub samples: Option<u64>,
    pub stalls: Vec<Stall>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lines: Option<Vec<Spot>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hottest_instructions: Option<Vec<Spot>>,
    /// The same kernel in the run that the export was joined to.
    pub run: Option<InRun>,
}

#[derive(Clone, Copy, Default, Serialize)]
pub(crate) struct InRun {
    pub launches: u64,
    pub gpu_time_ns: Option<Nanos>,
}

impl InRun {
    fn plus(self, more: Self) -> Self {
        let gpu_time_ns =
            self.gpu_time_ns.into_iter().chain(more.gpu_time_ns).reduce(u64::saturating_add);
        Self { launches: self.launches + more.launches, gpu_time_ns }
    }
}

fn kernels_of(session: &Session) -> Result<BTreeMap<String, InRun>> {
    let mut kernels = BTreeMap::<String, InRun>::new();
    for rows in session.map(|log| Ok(session.replay(log, &mut [])?.kernels.rows().to_vec()))? {
        for row in rows.into_iter().filter(|row| row.launches > 0) {
            let sum = kernels.entry(demangle(&row.definition.name)).or_default();
            *sum = sum.plus(InRun { launches: row.launches, gpu_time_ns: row.gpu_ns });
        }
    }
    Ok(kernels)
}

impl Profiled {
    pub fn build(
        which: Which,
        counters: &Counters,
        session: Option<&Session>,
        filter: &Filter,
    ) -> Result<Self> {
        let wanted = session.filter(|_| !counters.kernels.is_empty());
        let in_run = wanted.map(kernels_of).transpose()?.unwrap_or_default();
        let (names, totals): (Vec<&str>, Vec<InRun>) =
            in_run.iter().map(|(name, run)| (&**name, *run)).unzip();
        let top = filter.top.unwrap_or(usize::MAX);
        let first = |spots: Vec<Spot>| spots.into_iter().take(top).collect();
        let row = |(name, kernel): (&String, &KernelCounters)| Row {
            name: demangle(name),
            figures: kernel.figures(),
            samples: kernel.samples(),
            stalls: kernel.stalls(),
            lines: (which == Which::Samples).then(|| first(kernel.hottest_lines())),
            hottest_instructions: (which == Which::Samples)
                .then(|| first(kernel.hottest_instructions())),
            run: matching(name, &names).into_iter().map(|at| totals[at]).reduce(InRun::plus),
        };
        let mut kernels: Vec<Row> = counters.kernels.iter().map(row).collect();
        // The run knows better than a short profile which kernels matter.
        kernels.sort_by_key(|row| {
            let samples = row.samples.filter(|_| which != Which::Counters);
            Reverse((row.run.and_then(|run| run.gpu_time_ns), samples, row.figures.duration_ns))
        });
        let not_measured = Vec::from_iter(missing(which, &kernels, session));
        kernels.truncate(top);
        let overall = (!kernels.is_empty()).then(|| counters.overall());
        Ok(Self {
            kernels,
            overall,
            not_measured,
            which,
            top: filter.top,
            has_run: session.is_some(),
        })
    }
}

fn missing(which: Which, kernels: &[Row], session: Option<&Session>) -> Option<Missing> {
    let (view, what, page, has): (_, _, _, fn(&Row) -> bool) = match which {
        Which::Stalls => ("stalls", "stall reasons", "raw", |row| !row.stalls.is_empty()),
        Which::Samples => {
            ("samples", "samples by instruction", "source --print-source cuda,sass", |row| {
                row.lines.iter().chain(&row.hottest_instructions).any(|spots| !spots.is_empty())
            })
        }
        Which::Counters => {
            ("counters", "hardware counters", "raw", |row| row.figures.has_counters())
        }
    };
    let why = match kernels {
        [] => "they come from NVIDIA's Nsight Compute. To collect them for the first 100 launches:",
        _ => "this export has none. To collect and export them:",
    };
    let log = session.and_then(|session| session.processes().next());
    let log = log
        .map(|log| format!("{} --counters ", quoted(&log.path.to_string_lossy())))
        .unwrap_or_default();
    let commands = vec![
        format!(
            "ncu --set full --import-source yes --launch-count 100 -o profile {}",
            command(session)
        ),
        format!("ncu --import profile.ncu-rep --csv --page {page} > {view}.csv"),
        format!("memtrace-analyze show {view} {log}{view}.csv"),
    ];
    (!kernels.iter().any(has)).then(|| Missing { what, why: why.into(), commands })
}
