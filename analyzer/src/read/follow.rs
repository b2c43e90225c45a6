//! Reads a run again and again, giving only what is new.

use std::path::PathBuf;
use std::sync::atomic::AtomicU64;

use anyhow::Result;
use memtrace_format::{Header, Record};

use super::discover::Finder;
use super::merge::Positions;
use super::process::ProcessLog;

pub struct Follower {
    finder: Finder,
    logs: Vec<ProcessLog>,
    /// For each log that has been read, how far.
    positions: Vec<Positions>,
}

impl Follower {
    /// Takes what `open` takes.
    pub fn open(paths: &[PathBuf]) -> Result<Self> {
        let mut finder = Finder::default();
        let logs = finder.open(paths)?;
        Ok(Self { finder, logs, positions: Vec::new() })
    }

    /// The run's processes and samplers so far. Later ones are added at the end.
    pub fn logs(&self) -> &[ProcessLog] {
        &self.logs
    }

    /// Gives `each` the records that no earlier poll gave, one log after another: the log's number
    /// in `logs`, its header, the thread's id and the record.
    pub fn poll(&mut self, mut each: impl FnMut(usize, &Header, u32, &Record)) -> Result<()> {
        self.logs.extend(self.finder.open_others()?);
        for (number, log) in self.logs.iter_mut().enumerate() {
            if number == self.positions.len() {
                self.positions.push(Positions::new());
            } else if !log.refresh()? {
                continue;
            }
            let each = |tid, record: &Record| each(number, &log.header, tid, record);
            log.read_from(&mut self.positions[number], &AtomicU64::new(0), each)?;
        }
        Ok(())
    }
}
