//! `fit`: the largest size at which a program fits on each device.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::Serialize;

use crate::base::units::{Count, counted};
use crate::frameworks::forecast::{AtSize, DeviceFit, Question};
use crate::frameworks::{Change, SizedRun};
use crate::replay::Session;

#[derive(Serialize)]
pub(crate) struct Fit {
    /// The lowest of any device.
    pub largest: u64,
    /// For the size that was asked about, on the device that is worst off.
    #[serde(flatten)]
    pub asked: Option<AtSize>,
    pub changes: Vec<String>,
    /// The one with the lowest `largest` first.
    pub devices: Vec<Row>,
}

#[derive(Serialize)]
pub(crate) struct Row {
    pub rank: Option<u32>,
    #[serde(flatten)]
    pub fit: DeviceFit,
}

/// The runs so far, by size. Each has its devices in the order of their ranks.
#[derive(Default)]
pub(crate) struct Runs(BTreeMap<u64, Vec<(Option<u32>, SizedRun)>>);

impl Runs {
    /// Returns whether the run died for want of memory.
    pub fn add(&mut self, size: u64, session: &Session, question: &Question) -> Result<bool> {
        let by_process = session.map(|log| {
            let runs = SizedRun::of_process(size, session, log, question)?;
            Ok(Vec::from_iter(runs.into_iter().map(|run| (log.header.rank, run))))
        })?;
        let mut devices: Vec<_> = by_process.into_iter().flatten().collect();
        devices.sort_by_key(|&(rank, _)| rank);
        let (count, first) = (devices.len(), self.0.values().next().map(Vec::len));
        ensure!(
            count > 0,
            "it has no tensors from PyTorch's caching allocator, which `fit` replays"
        );
        ensure!(
            first.is_none_or(|first| first == count),
            "the runs do not pair up: this has {}, and another {}. Choose one with --rank or --device",
            counted(count as u64, "device"),
            first.unwrap_or(0)
        );
        let has_died = devices.iter().any(|(_, run)| run.has_died());
        ensure!(self.0.insert(size, devices).is_none(), "two runs have the size {}", Count(size));
        Ok(has_died)
    }

    pub fn fit(self, question: &Question, size: Option<u64>) -> Result<Fit> {
        let mut by_device = BTreeMap::<_, Vec<_>>::new();
        for (place, (rank, run)) in self.0.into_values().flat_map(|all| all.into_iter().enumerate())
        {
            by_device.entry(place).or_default().push((rank, run));
        }
        let row = |runs: Vec<(Option<u32>, SizedRun)>| {
            let (ranks, runs): (Vec<_>, Vec<_>) = runs.into_iter().unzip();
            Ok(Row { rank: ranks[0], fit: SizedRun::fit(runs, question, size)? })
        };
        let mut devices = by_device.into_values().map(row).collect::<Result<Vec<_>>>()?;
        devices.sort_by_key(|row| row.fit.largest);
        let asked =
            devices.iter().flat_map(|row| &row.fit.sizes).filter(|it| Some(it.size) == size);
        Ok(Fit {
            largest: devices.first().map_or(0, |row| row.fit.largest),
            asked: asked.max_by_key(|it| (!it.fits, it.peak_in_use_bytes)).cloned(),
            changes: question.changes.iter().map(Change::to_string).collect(),
            devices,
        })
    }
}
