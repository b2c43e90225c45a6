//! Samples the devices and the host from outside the traced processes, for `record`.

mod amd;
mod detach;
mod host;
mod nvml;

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use memtrace_format::{Chunk, DeviceSample, FORMAT, Header, Line, Note, VERSION};

use crate::input::log::start_ticks;

/// How long the command is kept waiting for the first sample. NVML can take seconds to start.
const PATIENCE: Duration = Duration::from_secs(10);
/// How soon the sampler notices that the command has ended.
const NAP: Duration = Duration::from_millis(50);
/// A change in a card's memory that is written at once, however long the run.
const NOTABLE_BYTES: u64 = 32 << 20;

trait Card {
    /// `now` is called as the memory is read, which is when the time matters.
    fn sample(&self, now: &dyn Fn() -> u64) -> DeviceSample;
}

fn number_in(file: &Path) -> Option<u64> {
    fs::read_to_string(file).ok()?.trim().parse().ok()
}

/// The number after `name`, in text with one name a line.
fn field(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        words.next().filter(|word| *word == name).and_then(|_| words.next()?.parse().ok())
    })
}

pub(crate) struct Sampler {
    pub file: PathBuf,
    pub run: String,
    pub host: String,
    pub rank: Option<u32>,
    pub interval: Duration,
    pub sysfs: PathBuf,
}

impl Sampler {
    /// Samples in the background until this process ends, whatever program it becomes. The first
    /// sample is taken before this returns: it shows what was on each card beforehand.
    ///
    /// Gives what the user should be told. The caller must have no other thread.
    pub fn start(self) -> Option<String> {
        let command = std::process::id();
        let said = detach::detach(PATIENCE, |mut pipe| match Session::open(&self, command) {
            Ok(session) => {
                let _ = pipe.write_all(session.missing.as_bytes());
                drop(pipe);
                session.follow(self.interval);
            }
            Err(error) => drop(write!(pipe, "nothing is sampled: {error:#}")),
        });
        match said {
            Ok(Some(said)) => Some(said).filter(|said| !said.is_empty()),
            Ok(None) => Some("the driver is slow to answer, so sampling starts late".into()),
            Err(error) => Some(format!("nothing is sampled: cannot start a process: {error}")),
        }
    }
}

struct Session {
    file: File,
    start: Instant,
    command: (u32, u64),
    cards: Vec<Box<dyn Card>>,
    host: host::Host,
    /// Why there is no card to sample, if there is none.
    missing: String,
    /// When samples were last written, and each card's used bytes then.
    written: (Duration, Vec<Option<u64>>),
}

impl Session {
    fn open(sampler: &Sampler, command: u32) -> Result<Self> {
        let ticks = start_ticks(command).context("/proc cannot be read")?;
        let (start, since_epoch) = (Instant::now(), SystemTime::UNIX_EPOCH.elapsed()?);
        let mut lines = Vec::new();
        let header = Header {
            format: FORMAT.into(),
            version: VERSION,
            run: sampler.run.clone(),
            host: sampler.host.clone(),
            pid: command,
            rank: sampler.rank,
            start_us: since_epoch.as_micros() as u64,
            sampler: true,
            ..Header::default()
        };
        put(&mut lines, &header);
        put(&mut lines, &Chunk::default());
        let path = &sampler.file;
        let mut file = File::create_new(path).with_context(|| path.display().to_string())?;
        file.write_all(&std::mem::take(&mut lines))?;

        let (cards, missing) = match (nvml::cards(), amd::cards(&sampler.sysfs)) {
            (Err(nvidia), Err(amd)) => {
                let why = format!("{nvidia}, and {amd}");
                put(&mut lines, &Note { what: "device samples".into(), why: why.clone() });
                (Vec::new(), format!("no device is sampled: {why}"))
            }
            (nvidia, amd) => (nvidia.into_iter().chain(amd).flatten().collect(), String::new()),
        };
        file.write_all(&lines)?;
        let (host, written) = (host::Host::new(command), Default::default());
        let mut session =
            Self { file, start, command: (command, ticks), cards, host, missing, written };
        session.sample(Duration::ZERO)?;
        Ok(session)
    }

    fn command_runs(&self) -> bool {
        start_ticks(self.command.0) == Some(self.command.1)
    }

    fn follow(mut self, interval: Duration) {
        loop {
            let pace = Pace::after(self.start.elapsed(), interval);
            let due = Instant::now() + pace.look;
            while let Some(left) = due.checked_duration_since(Instant::now()) {
                std::thread::sleep(left.min(NAP));
                if !self.command_runs() {
                    return;
                }
            }
            if self.sample(pace.write).is_err() {
                return;
            }
        }
    }

    /// Reads every source, and writes the samples if memory moved or `period` has passed.
    fn sample(&mut self, period: Duration) -> Result<()> {
        let start = self.start;
        let now = || start.elapsed().as_nanos() as u64;
        let samples: Vec<DeviceSample> = self.cards.iter().map(|card| card.sample(&now)).collect();
        let used: Vec<Option<u64>> = samples.iter().map(|sample| sample.used).collect();
        let moved = used.iter().zip(&self.written.1).any(|(now, before)| {
            now.zip(*before).is_some_and(|(now, before)| now.abs_diff(before) >= NOTABLE_BYTES)
        });
        if !moved && start.elapsed() < self.written.0 + period {
            return Ok(());
        }
        self.written = (start.elapsed(), used);
        let mut lines = Vec::new();
        samples.iter().for_each(|sample| put(&mut lines, sample));
        put(&mut lines, &self.host.sample(now()));
        // The file is final once the command has ended.
        if self.command_runs() {
            self.file.write_all(&lines)?;
        }
        Ok(())
    }
}

fn put(lines: &mut Vec<u8>, record: &impl Line) {
    record.write(lines);
    lines.push(b'\n');
}

/// Sampling slows as a run goes on, so that a week's samples stay small.
#[derive(Debug, PartialEq)]
struct Pace {
    look: Duration,
    write: Duration,
}

impl Pace {
    fn after(elapsed: Duration, interval: Duration) -> Self {
        let write = (elapsed / 1000).min(Duration::from_secs(60));
        Self { look: interval.max(write / 10), write }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_steady_week_is_written_in_under_20000_rounds() {
        let (mut elapsed, mut rounds) = (Duration::ZERO, 0);
        while elapsed < Duration::from_secs(7 * 86_400) {
            let pace = Pace::after(elapsed, Duration::from_millis(100));
            elapsed += pace.write.max(pace.look);
            rounds += 1;
        }
        assert!((10_000..20_000).contains(&rounds), "{rounds}");
    }
}
