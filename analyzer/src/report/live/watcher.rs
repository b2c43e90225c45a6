//! Keeps a replay of each process up to date with its log.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use memtrace_format::Record;

use super::frame::Frame;
use super::process::LiveProcess;
use crate::findings::Settings;
use crate::frameworks;
use crate::input::log::{Follower, Run};
use crate::replay::{Selection, Session};

pub(crate) struct Watcher {
    follower: Follower,
    /// It has no logs of its own, and is given the follower's.
    session: Session,
    settings: Settings,
    /// By their number in the follower's logs.
    processes: BTreeMap<usize, LiveProcess>,
}

impl Watcher {
    pub fn open(
        logs: &[PathBuf],
        selection: Selection,
        settings: Settings,
        debug_dirs: &[PathBuf],
    ) -> Result<Self> {
        let follower = Follower::open(logs, frameworks::FORMATS)?;
        let session = Session::new(Run::default(), selection, settings.symbol_options(debug_dirs));
        Ok(Self { follower, session, settings, processes: BTreeMap::new() })
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.follower.logs().iter().map(|log| log.path.as_path())
    }

    /// Reads what is new, and gives the first `rows` sites of each table.
    pub fn frame(&mut self, rows: usize) -> Result<Frame> {
        let Self { follower, session, settings, processes } = self;
        let rank = session.selection.rank;
        follower.poll(|number, header, tid, record| {
            if matches!(record, Record::Header(_)) {
                // Its oldest records were folded before they were read, so it begins again.
                processes.remove(&number);
            } else if !header.sampler && (rank.is_none() || header.rank == rank) {
                let new = || LiveProcess::new(header, session);
                processes.entry(number).or_insert_with(new).apply(tid, record);
            }
        })?;
        let mut devices = Vec::new();
        for (&number, process) in processes {
            devices.extend(process.rows(&follower.logs()[number], session, settings, rows)?);
        }
        devices.sort_by_key(|row| (row.process.rank.is_none(), row.process.rank));
        Ok(Frame { devices })
    }
}
