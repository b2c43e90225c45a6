//! One program's runs at several sizes, for `fit`. Only PyTorch's allocator has a model.

use anyhow::{Result, bail};
use memtrace_format::PoolId;

use super::forecast::{DeviceFit, Question};
use super::pytorch::{self, Reductions};
use super::workload::Workload;
use crate::input::log::ProcessLog;
use crate::replay::Session;

/// One device's part of a run.
pub(crate) struct SizedRun(pytorch::SizedRun);

impl SizedRun {
    /// One for each of a process's devices that has a pool with a model.
    pub fn of_process(
        size: u64,
        session: &Session,
        log: &ProcessLog,
        question: &Question,
    ) -> Result<Vec<Self>> {
        let mut watch = super::pool_watch();
        let (mut workload, mut reductions) = (Workload::default(), Reductions::default());
        let trace = session.replay(log, &mut [&mut watch, &mut workload, &mut reductions])?;
        let modelled: Vec<_> =
            watch.stats.pools().filter(|pool| pool.id == PoolId::DEFAULT).collect();
        if let Some(why) = super::without_a_model(&trace).filter(|_| modelled.is_empty()) {
            bail!("`fit` replays PyTorch's caching allocator, and {why}");
        }
        let seen = (&watch, &workload, &reductions);
        let shown = modelled.into_iter().filter(|pool| session.selection.shows(pool.dev));
        shown
            .map(|pool| pytorch::SizedRun::new(size, &trace, pool, seen, question).map(Self))
            .collect()
    }

    pub fn has_died(&self) -> bool {
        self.0.has_died()
    }

    /// From one device's runs. `size` is one to give figures for.
    pub fn fit(runs: Vec<Self>, question: &Question, size: Option<u64>) -> Result<DeviceFit> {
        pytorch::fit(runs.into_iter().map(|run| run.0).collect(), question, size)
    }
}
