//! A run that is open for analysis.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use anyhow::{Result, bail, ensure};
use memtrace_format::Nanos;
use parking_lot::Mutex;
use rayon::prelude::*;

use super::extent::Extent;
use super::{Observer, Observers, Replay, Selection, Trace, When};
use crate::input::foreign::Format;
use crate::input::log::{self, ProcessLog, Run};
use crate::symbols::{self, Stacks, Symbolizer};

/// Each replay has a parsing thread beside it, and a few hundred MiB at worst.
const MAX_WORKERS: usize = 8;

pub(crate) struct Session {
    /// All of the run, whatever was selected.
    pub run: Run,
    pub selection: Selection,
    pub symbolizer: Arc<Symbolizer>,
    /// Bytes read so far, over all passes.
    pub progress: AtomicU64,
    extent: Mutex<Extent>,
}

impl Session {
    pub fn open(
        paths: &[PathBuf],
        formats: &'static [Format],
        selection: Selection,
        symbols: symbols::Options,
    ) -> Result<Self> {
        let session = Self::new(log::open(paths, formats)?, selection, symbols);
        if let (Some(rank), 0) = (session.selection.rank, session.processes().count()) {
            let mut ranks: Vec<_> =
                session.run.processes.iter().flat_map(|log| log.header.rank).collect();
            ranks.sort_unstable();
            match (ranks.first(), ranks.last()) {
                (Some(low), Some(high)) if (low..high).contains(&&rank) => {
                    bail!("the run has no rank {rank}: it left no log here")
                }
                (Some(low), Some(high)) => {
                    bail!("the run has no rank {rank}; it has {low} to {high}")
                }
                _ => bail!("the run has no rank {rank}: no launcher gave its processes ranks"),
            }
        }
        Ok(session)
    }

    pub fn new(run: Run, selection: Selection, symbols: symbols::Options) -> Self {
        let symbolizer = Arc::new(Symbolizer::new(symbols));
        Self { run, selection, symbolizer, progress: AtomicU64::new(0), extent: Mutex::default() }
    }

    /// The selected devices among those that a process has had memory on.
    pub fn devices<'a>(&'a self, trace: &'a Trace) -> impl Iterator<Item = u32> + 'a {
        trace.accounts.devices().filter(|&dev| self.selection.shows(dev))
    }

    /// The selected processes.
    pub fn processes(&self) -> impl Iterator<Item = &ProcessLog> {
        let rank = self.selection.rank;
        self.run.processes.iter().filter(move |log| rank.is_none() || log.header.rank == rank)
    }

    /// What `progress` reaches after each selected process has been replayed once.
    pub fn bytes_to_read(&self) -> u64 {
        let passes = 1 + u64::from(self.selection.is_stretch());
        passes * self.processes().map(ProcessLog::size).sum::<u64>()
    }

    /// Runs `work` on each selected process, several at a time. The results keep their order.
    pub fn map<T: Send>(&self, work: impl Fn(&ProcessLog) -> Result<T> + Sync) -> Result<Vec<T>> {
        let logs: Vec<_> = self.processes().collect();
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let workers = cores.min(MAX_WORKERS).min(logs.len()).max(1);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(workers).build()?;
        let each = logs.into_par_iter().with_max_len(1).map(&work);
        // Collected whole, so that the error is always that of the first process with one.
        pool.install(|| each.collect::<Vec<_>>()).into_iter().collect()
    }

    /// Both passes over the selected stretch of one process.
    pub fn replay(&self, log: &ProcessLog, observers: &mut [&mut dyn Observer]) -> Result<Trace> {
        let trace = if self.selection.is_stretch() {
            self.read_stretch(log, observers)?
        } else {
            let whole = self.read(log, 0, Nanos::MAX, observers)?;
            self.check_selection(log, &whole, 0, Nanos::MAX)?;
            whole
        };
        trace.visit_lifetimes(observers)?;
        Ok(trace)
    }

    /// Steps and the run's end are known only once it has been read, so this reads it twice.
    fn read_stretch(&self, log: &ProcessLog, observers: &mut [&mut dyn Observer]) -> Result<Trace> {
        let whole = self.read(log, 0, Nanos::MAX, &mut [])?;
        let resolve = |when: Option<When>| when.map(|when| when.resolve(&whole)).transpose();
        let from = resolve(self.selection.from)?.map_or(0, |(first, _)| first);
        let until = resolve(self.selection.until)?.map(|(_, last)| last);
        let until = until.filter(|&until| until < whole.end.t).unwrap_or(Nanos::MAX);
        if let Some(detail) = whole.fold.as_ref().map(|fold| fold.end().t) {
            let detail_from = crate::base::units::Duration(detail);
            ensure!(
                until >= detail && (from == 0 || from >= detail),
                "the log outgrew MEMTRACE_MAX_SIZE, and a stretch can be chosen only from {detail_from} on"
            );
        }
        ensure!(from <= until, "--from is later than --until");
        self.check_selection(log, &whole, from, until)?;
        let mut trace = self.read(log, from, until, observers)?;
        trace.steps = whole.steps;
        trace.steps.narrow(trace.origin(), trace.end);
        Ok(trace)
    }

    fn check_selection(
        &self,
        log: &ProcessLog,
        whole: &Trace,
        from: Nanos,
        until: Nanos,
    ) -> Result<()> {
        let Some(number) = self.processes().position(|it| std::ptr::eq(it, log)) else {
            return Ok(());
        };
        let mut extent = self.extent.lock();
        extent.add(number, whole, from, until);
        extent.check(&self.selection, self.processes().count())
    }

    fn read(
        &self,
        log: &ProcessLog,
        from: Nanos,
        until: Nanos,
        observers: &mut [&mut dyn Observer],
    ) -> Result<Trace> {
        // Asked first, so that a process that ends meanwhile is not taken for a killed one.
        let was_running = log.is_running();
        let stacks = Stacks::new(self.symbolizer.clone(), &log.header);
        let mut replay = Replay::recording(stacks, &log.header, from, until);
        let mut observers = Observers::new(observers);
        let each = |tid, record: &_| replay.apply(tid, record, &mut observers);
        replay.health.damage = log.read(&self.progress, each)?;
        replay.health.running = was_running && replay.health.ending.is_none();
        replay.finish(&log.header)
    }
}
