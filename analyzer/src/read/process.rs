//! One process's records.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result};
use memtrace_format::{Header, Nanos, Record};

use super::damage::Damage;
use super::index::{self, Index};
use super::input::Input;
use super::liveness::{self, Liveness};
use super::merge::{Entry, Merge, Positions, Tail};
use super::snapshot;

/// Records that go from the parser's thread to the caller's at a time.
const BATCH: usize = 2048;

/// Batches under way, which is enough to ride out a scheduler's slice.
const BATCHES: usize = 8;

pub struct ProcessLog {
    pub header: Header,
    pub path: PathBuf,
    source: Source,
}

enum Source {
    Memory(Vec<Entry>),
    File(Chunks),
}

struct Chunks {
    file: Arc<File>,
    index: Index,
    /// For a running process, the moment that is shown. Every read stops there, so that no lane is
    /// ahead of another and no free comes without its allocation.
    horizon: Option<Nanos>,
}

impl ProcessLog {
    /// A process whose records, each with its thread's id, are already in order.
    pub fn from_records(header: Header, records: Vec<(u32, Record)>) -> Self {
        Self { header, path: PathBuf::new(), source: Source::Memory(records) }
    }

    /// The processes in one input.
    pub(super) fn load(path: &Path, input: Input) -> Result<Vec<Self>> {
        if input.is_snapshot() {
            let (header, records) = snapshot::read(&input.into_bytes()?)?;
            let source = Source::Memory(records.into_iter().map(|record| (0, record)).collect());
            return Ok(vec![Self { header, path: path.to_owned(), source }]);
        }
        input.header()?;
        let seekable = input.into_seekable()?;
        let file = Arc::new(seekable.file);
        let load = |mut index: Index| {
            index.cut_short |= seekable.cut_short;
            let header = index.header.clone();
            let mut chunks = Chunks { file: file.clone(), index, horizon: None };
            chunks.find_horizon(Liveness::of(&header))?;
            Ok(Self { header, path: path.to_owned(), source: Source::File(chunks) })
        };
        index::build(&file)?.into_iter().map(load).collect()
    }

    /// The bytes that `read` goes through.
    pub fn size(&self) -> u64 {
        match &self.source {
            Source::Memory(_) => 0,
            Source::File(chunks) => chunks.index.size(),
        }
    }

    /// Whether the process was still running when its log was opened.
    pub fn is_running(&self) -> bool {
        matches!(&self.source, Source::File(Chunks { horizon: Some(_), .. }))
    }

    /// Gives `each` every record in time order, with its thread's id, and adds the bytes that it
    /// has read to `progress`. A definition comes before whatever uses it.
    pub fn read(&self, progress: &AtomicU64, each: impl FnMut(u32, &Record)) -> Result<Damage> {
        self.read_from(&mut Positions::new(), progress, each)
    }

    pub(super) fn read_from(
        &self,
        positions: &mut Positions,
        progress: &AtomicU64,
        mut each: impl FnMut(u32, &Record),
    ) -> Result<Damage> {
        match &self.source {
            Source::File(chunks) => {
                chunks.read(positions, progress, each).with_context(|| cannot_read(&self.path))
            }
            Source::Memory(records) => {
                records.iter().for_each(|(tid, record)| each(*tid, record));
                Ok(Damage::default())
            }
        }
    }

    /// Takes in what has been written since. Returns false if nothing can have been.
    pub(super) fn refresh(&mut self) -> Result<bool> {
        let Source::File(chunks) = &mut self.source else { return Ok(false) };
        let liveness = Liveness::of(&self.header);
        if liveness == Liveness::Ended && chunks.horizon.is_none() {
            return Ok(false);
        }
        let refreshed = chunks.reindex().and_then(|()| chunks.find_horizon(liveness));
        refreshed.map(|()| true).with_context(|| cannot_read(&self.path))
    }
}

pub(super) fn cannot_read(path: &Path) -> String {
    match path.to_str() {
        Some("-") => "cannot read standard input".into(),
        _ => format!("cannot read {}", path.display()),
    }
}

impl Chunks {
    fn find_horizon(&mut self, liveness: Liveness) -> Result<()> {
        self.horizon = None;
        if liveness == Liveness::Ended {
            return Ok(());
        }
        let tail = Tail::of(&self.file, &self.index)?;
        let is_recent = || liveness::is_recent(&self.index.header, tail.time);
        if liveness == Liveness::Running || !tail.has_ended && is_recent() {
            self.horizon = Some(tail.time);
            // Another lane may have begun a chunk before that moment and after the index was made.
            self.reindex()?;
        }
        Ok(())
    }

    fn reindex(&mut self) -> Result<()> {
        let mut indexes = index::build(&self.file)?.into_iter();
        let same = indexes.find(|index| index.header == self.index.header);
        self.index = same.context("it was overwritten while it was being read")?;
        Ok(())
    }

    fn read(
        &self,
        positions: &mut Positions,
        progress: &AtomicU64,
        mut each: impl FnMut(u32, &Record),
    ) -> Result<Damage> {
        let mut merge = Merge::new(&self.file, &self.index, positions, self.horizon)?;
        let mut progress = Progress { counter: progress, added: 0, size: self.index.size() };
        let (send_full, full) = crossbeam_channel::bounded::<Vec<Entry>>(BATCHES);
        let (send_spent, spent) = crossbeam_channel::unbounded::<Vec<Entry>>();
        std::thread::scope(|scope| {
            let (merge, progress) = (&mut merge, &mut progress);
            let parser = scope.spawn(move || -> Result<()> {
                loop {
                    // Records are dropped on the thread that made them, where that is cheapest.
                    let mut batch = spent.try_recv().unwrap_or_else(|_| Vec::with_capacity(BATCH));
                    batch.clear();
                    merge.fill(&mut batch)?;
                    progress.reach(merge.bytes_read);
                    if batch.is_empty() || send_full.send(batch).is_err() {
                        return Ok(());
                    }
                }
            });
            for batch in full {
                batch.iter().for_each(|(tid, record)| each(*tid, record));
                send_spent.send(batch).ok();
            }
            parser.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })?;
        progress.reach(u64::MAX);
        *positions = merge.positions();
        merge.faults.cut_short |= self.index.cut_short && self.horizon.is_none();
        Ok(merge.faults.into_damage(&self.file)?)
    }
}

/// One read's share of a counter that others add to as well.
struct Progress<'a> {
    counter: &'a AtomicU64,
    added: u64,
    size: u64,
}

impl Progress<'_> {
    fn reach(&mut self, bytes: u64) {
        let bytes = bytes.min(self.size);
        self.counter.fetch_add(bytes - self.added, Ordering::Relaxed);
        self.added = bytes;
    }
}
