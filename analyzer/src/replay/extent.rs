//! Checks `--device`, `--from` and `--until` against the run. One process may lack what they name,
//! so the answer is known only when all have been read.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use memtrace_format::Nanos;

use super::{Selection, Trace};
use crate::base::units::{Duration, counted};

/// What the processes that have been read so far cover.
#[derive(Default)]
pub(super) struct Extent {
    /// By their number among the selected processes.
    processes: BTreeSet<usize>,
    devices: BTreeSet<u32>,
    steps: u64,
    length: Nanos,
    reaches_from: bool,
    precedes_until: bool,
}

impl Extent {
    /// Adds a whole process, for which `from` and `until` are the chosen stretch.
    pub fn add(&mut self, process: usize, whole: &Trace, from: Nanos, until: Nanos) {
        self.processes.insert(process);
        self.devices.extend(whole.totals.devices.keys());
        self.devices.extend(whole.accounts.devices());
        self.steps = self.steps.max(whole.steps.last);
        self.length = self.length.max(whole.end.t);
        self.reaches_from |= from <= whole.end.t;
        self.precedes_until |= until > 0;
    }

    /// Fails if all the selected `processes` have been added, and none has what was selected.
    pub fn check(&self, selection: &Selection, processes: usize) -> Result<()> {
        if self.processes.len() < processes {
            return Ok(());
        }
        let run = selection.rank.map_or("the run".into(), |rank| format!("rank {rank}"));
        let (steps, length) = (counted(self.steps, "step"), Duration(self.length));
        if let Some(device) = selection.device.filter(|device| !self.devices.contains(device)) {
            let used: Vec<_> = self.devices.iter().map(u32::to_string).collect();
            let used = if used.is_empty() { "none".into() } else { used.join(", ") };
            bail!("{run} has no device {device}; it has {used}");
        }
        if let Some(when) = selection.from.filter(|_| !self.reaches_from) {
            bail!("{run} ends before {when}: it has {steps} in {length}");
        }
        if let Some(when) = selection.until.filter(|_| !self.precedes_until) {
            bail!("{run} has nothing before {when}: it has {steps} in {length}");
        }
        Ok(())
    }
}
