//! From the paths that a user names to the processes of a run.
//!
//! A file belongs to a run by the id in its header, whatever its name has become.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use memtrace_format::{Header, run};

use super::folder::{self, Candidate, Likeness, files_in};
use super::input::Input;
use super::process::{ProcessLog, cannot_read};
use crate::input::foreign::Format;

#[derive(Default)]
pub struct Run {
    /// By rank, then in the order in which they started.
    pub processes: Vec<ProcessLog>,
    /// What `record` measured from outside.
    pub samplers: Vec<ProcessLog>,
    /// Logs of other runs in a folder that was named, which the user may have meant too.
    pub left_out: Vec<PathBuf>,
}

/// Opens logs with the other files of their runs, and the latest run in each folder.
pub(crate) fn open(paths: &[PathBuf], formats: &'static [Format]) -> Result<Run> {
    let mut finder = Finder::new(formats);
    let mut logs = finder.open(paths)?;
    logs.sort_by_cached_key(|ProcessLog { header, .. }| {
        (header.rank.is_none(), header.rank, header.start_us, header.host.clone(), header.pid)
    });
    let (samplers, processes): (Vec<_>, Vec<_>) =
        logs.into_iter().partition(|log| log.header.sampler);
    // A pattern such as `*.ndjson` also finds the logs that were there before the last `record`.
    if let Some(latest) = samplers.iter().map(|log| &log.header).max_by_key(|it| it.start_us) {
        let is_earlier = |log: &ProcessLog| log.header.start_us < latest.start_us;
        // Other ranks of its own launch may have begun before it.
        let is_superseded =
            |log: &ProcessLog| latest.rank.is_none() || log.header.rank == latest.rank;
        ensure!(
            finder.trees.contains(&latest.run)
                || !processes.iter().any(is_superseded)
                || !processes.iter().all(is_earlier),
            "the command that `record` ran last has not reached the GPU, and these logs are of earlier runs; name one alone to read it"
        );
    }
    Ok(Run { processes, samplers, left_out: finder.left_out })
}

/// What two copies of one process's log share. An `exec` keeps the pid, and has a later start.
#[derive(PartialEq, Eq, Hash)]
struct Identity(String, String, u32, Option<u32>, u64, bool);

impl Identity {
    fn of(header: &Header) -> Self {
        let Header { run, host, pid, rank, start_us, sampler, .. } = header.clone();
        Self(run, host, pid, rank, start_us, sampler)
    }
}

#[derive(Default)]
pub(super) struct Finder {
    formats: &'static [Format],
    /// Where other files may be, and what their names are like. A named folder is searched in full.
    folders: BTreeSet<(PathBuf, Option<Likeness>)>,
    runs: HashSet<String>,
    /// The process trees of the runs' members. A sampler has the id of its tree.
    trees: HashSet<String>,
    processes: HashSet<Identity>,
    /// Logs whose header has been read, and those of them that belong to no known run.
    seen: HashSet<PathBuf>,
    unclaimed: Vec<Candidate>,
    left_out: Vec<PathBuf>,
}

impl Finder {
    pub fn new(formats: &'static [Format]) -> Self {
        Self { formats, ..Self::default() }
    }

    pub fn open(&mut self, paths: &[PathBuf]) -> Result<Vec<ProcessLog>> {
        allow_many_open_files();
        let mut logs = Vec::new();
        for path in paths {
            let opened = if path.is_dir() { self.add_folder(path) } else { self.add_file(path) };
            logs.extend(opened.with_context(|| cannot_read(path))?);
        }
        logs.extend(self.open_others()?);
        Ok(logs)
    }

    /// Opens the files of the known runs that are not open yet.
    pub fn open_others(&mut self) -> Result<Vec<ProcessLog>> {
        for (folder, like) in &self.folders {
            let resembles = |path: &PathBuf| like.as_ref().is_none_or(|like| like.matches(path));
            // A folder that may be entered but not listed has nothing more to give.
            for path in files_in(folder).unwrap_or_default().into_iter().filter(resembles) {
                if !self.seen.contains(&path)
                    && let Some(candidate) = Candidate::peek(&path)
                {
                    self.seen.insert(path);
                    self.unclaimed.push(candidate);
                }
            }
        }
        // Of several copies, the original is likeliest to be whole.
        self.unclaimed.sort_by_key(|log| (log.header.sampler, Reverse((log.is_plain, log.size))));
        let mut logs = Vec::new();
        for log in std::mem::take(&mut self.unclaimed) {
            let Header { run, sampler, .. } = &log.header;
            if !(self.runs.contains(run) || *sampler && self.trees.contains(run)) {
                self.unclaimed.push(log);
            } else if !self.processes.contains(&Identity::of(&log.header)) {
                logs.extend(self.load(&log.path).with_context(|| cannot_read(&log.path))?);
            }
        }
        Ok(logs)
    }

    fn load(&mut self, path: &Path) -> Result<Vec<ProcessLog>> {
        let mut logs = ProcessLog::load(path, Input::open(path)?, self.formats)?;
        // Snapshots have no run, and nothing else to tell them apart by.
        logs.retain(|log| {
            log.header.run.is_empty() || self.processes.insert(Identity::of(&log.header))
        });
        let variables = logs.iter().flat_map(|log| &log.header.env);
        let trees = variables.filter(|(name, _)| name == run::ID_VARIABLE);
        self.trees.extend(trees.map(|(_, id)| id.clone()));
        Ok(logs)
    }

    fn add_file(&mut self, path: &Path) -> Result<Vec<ProcessLog>> {
        ensure!(
            path.exists() || !folder::has_samples_beside(path),
            "there is no such file: the command that `record` ran has not reached the GPU"
        );
        let logs = self.load(path)?;
        if path != Path::new("-") && path.is_file() {
            // A link such as `latest.ndjson` has its run beside its target.
            let path = if path.is_symlink() { &path.canonicalize()? } else { path };
            self.folders.insert((folder_of(path), Some(Likeness::of(path))));
            self.runs
                .extend(logs.iter().map(|log| log.header.run.clone()).filter(|id| !id.is_empty()));
        }
        Ok(logs)
    }

    /// Notes the folder's latest run, which `open_others` then opens.
    fn add_folder(&mut self, folder: &Path) -> Result<Vec<ProcessLog>> {
        let files = files_in(folder)?;
        let logs = folder::logs_among(&files);
        if logs.is_empty() {
            // This says what is wrong with the file that was probably meant.
            let meant = files.iter().find(|path| folder::is_named_like_a_log(path));
            let path = meant.context("the folder holds no memtrace log")?;
            return self.load(path).with_context(|| cannot_read(path));
        }
        let latest = folder::latest_run(&logs);
        for log in &logs {
            if latest.contains(&*log.header.run) {
                self.folders.insert((folder_of(&log.path), None));
                self.runs.insert(log.header.run.clone());
            } else if !log.header.sampler && !run::is_set_aside(&log.path) {
                self.left_out.push(log.path.clone());
            }
        }
        Ok(Vec::new())
    }
}

fn folder_of(path: &Path) -> PathBuf {
    path.parent().unwrap_or(path).to_owned()
}

/// Every log stays open, so that it can be read even if a new run moves it aside. A thousand ranks
/// would pass the usual soft limit.
fn allow_many_open_files() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both calls are given a valid `rlimit`.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 {
            limit.rlim_cur = limit.rlim_max;
            libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        }
    }
}
