//! A run in other tools' formats. Each export streams, so its memory does not follow the log.

mod flamegraph;
mod parquet;
mod perfetto;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use memtrace_format::run;

use crate::base::destination::is_stdout;
use crate::base::units::{Duration, counted};
use crate::findings::Settings;
use crate::input::log::ProcessLog;
use crate::replay::{Account, Block, Session, Trace};

pub(crate) use flamegraph::Flame;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    Perfetto,
    Flamegraph,
    Snapshot,
    Parquet,
}

impl Target {
    /// Every file that the export writes.
    pub fn files(self, session: &Session, output: &Path) -> Result<Vec<PathBuf>> {
        let mut files = vec![output.to_owned()];
        match self {
            Self::Perfetto | Self::Flamegraph => {}
            Self::Snapshot => {
                for log in session.processes().skip(1) {
                    ensure!(!is_stdout(output), "a snapshot holds one process: give -o a file");
                    let (rank, pid) = (log.header.rank, log.header.pid);
                    let label = rank.map_or(format!("pid{pid}"), |rank| format!("rank{rank}"));
                    let labels = (2..).map(|number| format!("{label}-{number}"));
                    let labels = std::iter::once(label.clone()).chain(labels);
                    let mut paths = labels.map(|label| run::beside(output, &label));
                    files.extend(paths.find(|path| !files.contains(path)));
                }
            }
            Self::Parquet => {
                ensure!(
                    !is_stdout(output) && (output.is_dir() || !output.exists()),
                    "Parquet tables go into a folder, and {} is not one",
                    output.display()
                );
                files = parquet::TABLES.map(|name| output.join(format!("{name}.parquet"))).into();
            }
        }
        Ok(files)
    }
}

/// Writes `files`, as `Target::files` gave them, and returns what the user should be told.
pub(crate) fn write(
    target: Target,
    session: &Session,
    settings: &Settings,
    flame: Flame,
    write_snapshot: fn(&Session, &ProcessLog, &Path) -> Result<Trace>,
    files: &[PathBuf],
) -> Result<Vec<String>> {
    ensure!(session.processes().next().is_some(), "the run has no traced process to export");
    let mut notes = Notes::default();
    match target {
        Target::Perfetto => perfetto::write(session, &files[0], &mut notes)?,
        Target::Flamegraph => flamegraph::write(session, settings, flame, &files[0], &mut notes)?,
        Target::Snapshot => {
            for (log, path) in session.processes().zip(files) {
                notes.check(&write_snapshot(session, log, path)?);
            }
        }
        Target::Parquet => parquet::write(session, files, &mut notes)?,
    }
    if let (Target::Snapshot, [first, .., last]) = (target, files) {
        let (count, first, last) = (files.len(), first.display(), last.display());
        notes.0.push(format!("wrote a snapshot for each of {count} processes: {first} to {last}"));
    }
    Ok(notes.0)
}

#[derive(Default)]
struct Notes(Vec<String>);

impl Notes {
    /// The other formats have no place to say that a log is damaged.
    fn check(&mut self, trace: &Trace) {
        let process = &trace.process;
        if trace.fold.is_some() {
            let start = Duration(trace.start.t);
            self.0.push(format!(
                "the log of {process} outgrew MEMTRACE_MAX_SIZE, and has single events only from {start} on"
            ));
        }
        if trace.health.has_holes() {
            let skipped = counted(trace.health.damage.skipped_lines, "unreadable line");
            self.0.push(format!(
                "events of {process} are missing from its log ({skipped}), and so from the export"
            ));
        }
    }
}

/// Pinned and managed memory belong to no device, so `--device` keeps them.
fn shows(session: &Session, block: &Block) -> bool {
    let device = block.home().map_or(Some(block.dev), Account::device);
    device.is_none_or(|dev| session.selection.shows(dev))
}
