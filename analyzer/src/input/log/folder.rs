//! The logs in a folder, by their headers alone.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use memtrace_format::{Header, run};

use super::input::Input;

/// A log that was come across, and not yet opened.
pub(super) struct Candidate {
    pub path: PathBuf,
    pub header: Header,
    pub is_plain: bool,
    pub size: u64,
}

impl Candidate {
    pub fn peek(path: &Path) -> Option<Self> {
        // Opening a named pipe would wait for its writer.
        let size = fs::metadata(path).ok().filter(fs::Metadata::is_file)?.len();
        let input = Input::open(path).ok()?;
        let header = input.header().ok()?;
        Some(Self { path: path.to_owned(), header, is_plain: input.is_plain(), size })
    }
}

pub(super) fn files_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let listed = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    let entries = fs::read_dir(listed)?.flatten();
    let mut paths: Vec<_> = entries.map(|entry| folder.join(entry.file_name())).collect();
    paths.sort();
    Ok(paths)
}

/// The logs among a folder's entries. With none, those one level down: a folder for each node.
pub(super) fn logs_among(entries: &[PathBuf]) -> Vec<Candidate> {
    let logs: Vec<_> = entries.iter().filter_map(|path| Candidate::peek(path)).collect();
    if !logs.is_empty() {
        return logs;
    }
    let inner = entries.iter().filter_map(|path| files_in(path).ok()).flatten();
    inner.filter_map(|path| Candidate::peek(&path)).collect()
}

/// Whether another log is in the same folder as this one.
pub(crate) fn has_logs_beside(log: &Path) -> bool {
    let (like, files) = (Likeness::of(log), files_in(log.parent().unwrap_or(log)));
    let mut others = files.unwrap_or_default().into_iter().filter(|path| path != log);
    others.any(|path| like.matches(&path) && Candidate::peek(&path).is_some())
}

/// Whether `record` has left samples beside this name.
pub(super) fn has_samples_beside(log: &Path) -> bool {
    let files = files_in(log.parent().unwrap_or(log)).unwrap_or_default();
    let is_beside =
        |path: &&PathBuf| run::stem_suffix(log, path).is_some_and(|it| it.starts_with('.'));
    files
        .iter()
        .filter(is_beside)
        .filter_map(|path| Candidate::peek(path))
        .any(|it| it.header.sampler)
}

/// The ids that the latest run goes by.
///
/// Ranks that are started by hand, each with its own file name, cannot agree on an id. So another
/// id counts too while it repeats no rank (or with no ranks, no host) and has not been set aside.
///
/// Samples that belong to no log are a run too: that of a `record` that never reached the GPU.
pub(super) fn latest_run(logs: &[Candidate]) -> HashSet<&str> {
    let mut runs = BTreeMap::<&str, Vec<&Candidate>>::new();
    let trees: HashSet<_> =
        logs.iter().filter_map(|log| log.header.variable(run::ID_VARIABLE)).collect();
    for log in logs.iter().filter(|log| !(log.header.sampler && trees.contains(&*log.header.run))) {
        runs.entry(&log.header.run).or_default().push(log);
    }
    let is_over = |logs: &[&Candidate]| logs.iter().any(|log| run::is_set_aside(&log.path));
    let mut runs: Vec<_> = runs.into_iter().collect();
    runs.sort_by_cached_key(|(_, logs)| {
        (is_over(logs), Reverse(logs.iter().map(|log| log.header.start_us).max()))
    });
    let (mut ids, mut ranks, mut hosts) = (HashSet::new(), HashSet::new(), HashSet::new());
    for (id, logs) in runs {
        let its_ranks: HashSet<_> = logs.iter().filter_map(|log| log.header.rank).collect();
        let its_hosts: HashSet<_> = logs.iter().map(|log| &log.header.host).collect();
        let adds_to_it = match (ranks.is_empty(), its_ranks.is_empty()) {
            (false, false) => ranks.is_disjoint(&its_ranks),
            (true, true) => hosts.is_disjoint(&its_hosts),
            _ => false,
        };
        // The latest run has only samples and no rank, so nothing ties it to the other logs.
        if ids.is_empty() && its_ranks.is_empty() && logs.iter().all(|log| log.header.sampler) {
            return HashSet::from([id]);
        }
        if ids.is_empty() || adds_to_it && !is_over(&logs) {
            ids.insert(id);
            ranks.extend(its_ranks);
            hosts.extend(its_hosts);
        }
    }
    ids
}

/// What the names of a run's files share, so that other files in the folder, such as a data set's,
/// need not be opened.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Likeness {
    prefix: String,
    extension: Option<String>,
}

impl Likeness {
    pub fn of(path: &Path) -> Self {
        let name = name(path);
        let uncompressed = name.trim_end_matches(".gz").trim_end_matches(".zst");
        Self {
            prefix: name.chars().take(3).take_while(|letter| !letter.is_ascii_digit()).collect(),
            extension: uncompressed.rfind('.').map(|dot| uncompressed[dot..].to_owned()),
        }
    }

    pub fn matches(&self, path: &Path) -> bool {
        let name = name(path);
        name.starts_with(&self.prefix)
            || is_named_like_a_log(path)
            || self.extension.as_ref().is_none_or(|extension| name.contains(extension))
    }
}

pub(super) fn is_named_like_a_log(path: &Path) -> bool {
    name(path).contains(".ndjson")
}

fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
