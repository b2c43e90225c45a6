//! From the paths that a user names to the processes of a run.
//!
//! A file belongs to a run by the id in its header, whatever its name has become.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use memtrace_format::Header;

use super::input::Input;
use super::process::{ProcessLog, cannot_read};

#[derive(Default)]
pub struct Run {
    /// By rank, then in the order in which they started.
    pub processes: Vec<ProcessLog>,
    /// What `record` measured from outside.
    pub samplers: Vec<ProcessLog>,
}

/// Opens logs with the other files of their runs, and the latest run in each folder.
pub fn open(paths: &[PathBuf]) -> Result<Run> {
    let mut logs = Finder::default().open(paths)?;
    logs.sort_by_cached_key(|ProcessLog { header, .. }| {
        (header.rank.is_none(), header.rank, header.start_us, header.host.clone(), header.pid)
    });
    let (samplers, processes) = logs.into_iter().partition(|log| log.header.sampler);
    Ok(Run { processes, samplers })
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

/// A log that was come across, and not yet opened.
struct Candidate {
    path: PathBuf,
    header: Header,
    is_plain: bool,
    size: u64,
}

/// Where the other files of a run may be.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Neighbourhood {
    folder: PathBuf,
    run: String,
    /// A log's name, which the others resemble. A folder that the user named is searched in full.
    like: Option<Likeness>,
}

/// Spares opening every file of a data set that shares the log's folder.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Likeness {
    prefix: String,
    extension: Option<String>,
}

#[derive(Default)]
pub(super) struct Finder {
    neighbourhoods: BTreeSet<Neighbourhood>,
    processes: HashSet<Identity>,
    /// Logs whose header has been read.
    seen: HashSet<PathBuf>,
}

impl Finder {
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
        let mut found = Vec::new();
        for Neighbourhood { folder, like, .. } in &self.neighbourhoods {
            let resembles = |path: &PathBuf| like.as_ref().is_none_or(|like| like.matches(path));
            // A folder that may be entered but not listed has nothing more to give.
            for path in files_in(folder).unwrap_or_default().into_iter().filter(resembles) {
                if !self.seen.contains(&path)
                    && let Some(candidate) = Candidate::peek(&path)
                {
                    self.seen.insert(path);
                    found.push(candidate);
                }
            }
        }
        found.retain(|log| self.neighbourhoods.iter().any(|known| known.run == log.header.run));
        // Of several copies, the original is likeliest to be whole.
        found.sort_by_key(|log| std::cmp::Reverse((log.is_plain, log.size)));
        let mut logs = Vec::new();
        for Candidate { path, header, .. } in found {
            if !self.processes.contains(&Identity::of(&header)) {
                logs.extend(self.load(&path).with_context(|| cannot_read(&path))?);
            }
        }
        Ok(logs)
    }

    fn load(&mut self, path: &Path) -> Result<Vec<ProcessLog>> {
        let mut logs = ProcessLog::load(path, Input::open(path)?)?;
        logs.retain(|log| self.processes.insert(Identity::of(&log.header)));
        Ok(logs)
    }

    fn add_file(&mut self, path: &Path) -> Result<Vec<ProcessLog>> {
        let logs = self.load(path)?;
        if path != Path::new("-") && path.is_file() {
            // A link such as `latest.ndjson` has its run beside its target.
            let path = if path.is_symlink() { &path.canonicalize()? } else { path };
            for log in logs.iter().filter(|log| !log.header.run.is_empty()) {
                self.neighbourhoods.insert(Neighbourhood {
                    folder: path.parent().unwrap_or(path).to_owned(),
                    run: log.header.run.clone(),
                    like: Some(Likeness::of(path)),
                });
            }
        }
        Ok(logs)
    }

    /// Notes the folder's latest run, which `open_others` then opens.
    fn add_folder(&mut self, folder: &Path) -> Result<Vec<ProcessLog>> {
        let mut files = files_in(folder)?;
        let mut logs: Vec<_> = files.iter().filter_map(|path| Candidate::peek(path)).collect();
        if logs.is_empty() {
            // Each node's logs may have been copied to a folder of their own.
            let inner = fs::read_dir(folder)?.flatten().map(|entry| files_in(&entry.path()));
            files.extend(inner.flatten().flatten());
            logs.extend(files.iter().filter_map(|path| Candidate::peek(path)));
        }
        let Some(latest) = logs.iter().max_by_key(|log| log.header.start_us) else {
            let is_named_like_a_log = |path: &&PathBuf| name(path).contains(".ndjson");
            if let Some(path) = files.iter().find(is_named_like_a_log) {
                return self.load(path).with_context(|| cannot_read(path));
            }
            bail!("the folder holds no memtrace log");
        };
        for log in logs.iter().filter(|log| log.header.run == latest.header.run) {
            let folder = log.path.parent().unwrap_or(folder).to_owned();
            let run = log.header.run.clone();
            self.neighbourhoods.insert(Neighbourhood { folder, run, like: None });
        }
        Ok(Vec::new())
    }
}

impl Candidate {
    fn peek(path: &Path) -> Option<Self> {
        // Opening a named pipe would wait for its writer.
        let size = fs::metadata(path).ok().filter(fs::Metadata::is_file)?.len();
        let input = Input::open(path).ok()?;
        let header = input.header().ok()?;
        Some(Self { path: path.to_owned(), header, is_plain: input.is_plain(), size })
    }
}

impl Likeness {
    fn of(path: &Path) -> Self {
        let name = name(path);
        let uncompressed = name.trim_end_matches(".gz").trim_end_matches(".zst");
        Self {
            prefix: name.chars().take(3).take_while(|letter| !letter.is_ascii_digit()).collect(),
            extension: uncompressed.rfind('.').map(|dot| uncompressed[dot..].to_owned()),
        }
    }

    fn matches(&self, path: &Path) -> bool {
        let name = name(path);
        name.starts_with(&self.prefix)
            || name.contains(".ndjson")
            || self.extension.as_ref().is_none_or(|extension| name.contains(extension))
    }
}

fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn files_in(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let listed = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    let entries = fs::read_dir(listed)?.flatten();
    let mut paths: Vec<_> = entries.map(|entry| folder.join(entry.file_name())).collect();
    paths.sort();
    Ok(paths)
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
