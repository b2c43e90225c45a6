//! Reads a run again and again, giving only what is new.

use std::path::PathBuf;

use anyhow::Result;
use memtrace_format::{Header, Record};

use super::discover::Finder;
use super::layout::Positions;
use super::process::ProcessLog;
use crate::input::foreign::Format;

pub struct Follower {
    finder: Finder,
    logs: Vec<ProcessLog>,
    /// For each log that has been read, how far.
    positions: Vec<Option<Positions>>,
}

impl Follower {
    /// Takes what `open` takes.
    pub(crate) fn open(paths: &[PathBuf], formats: &'static [Format]) -> Result<Self> {
        let mut finder = Finder::new(formats);
        let logs = finder.open(paths)?;
        Ok(Self { finder, logs, positions: Vec::new() })
    }

    /// The run's processes and samplers so far. Later ones are added at the end.
    pub fn logs(&self) -> &[ProcessLog] {
        &self.logs
    }

    /// Gives `each` the records that no earlier poll gave, one log after another: the log's number
    /// in `logs`, its header, the thread's id and the record.
    ///
    /// If a log over its budget has folded records that were never given, the next record is its
    /// `Record::Header`: forget that log's earlier records, since it is given again from its start.
    pub fn poll(&mut self, mut each: impl FnMut(usize, &Header, u32, &Record)) -> Result<()> {
        self.logs.extend(self.finder.open_others()?);
        self.positions.resize(self.logs.len(), None);
        for (number, (log, positions)) in self.logs.iter_mut().zip(&mut self.positions).enumerate()
        {
            log.read_new(positions, |header, tid, record| each(number, header, tid, record))?;
        }
        Ok(())
    }
}
