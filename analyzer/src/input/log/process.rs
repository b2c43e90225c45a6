//! One process's records.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;

use anyhow::{Context, Result, bail};
use memtrace_format::{Header, Record};

use super::chunks::Chunks;
use super::damage::Damage;
use super::index;
use super::input::Input;
use super::lane::Overtaken;
use super::layout::Positions;
use super::liveness::Liveness;
use super::log_file::LogFile;
use crate::input::foreign::Format;

/// How often a running log is looked at afresh when its writer has overtaken the reader.
const ATTEMPTS: usize = 8;

pub struct ProcessLog {
    pub header: Header,
    pub path: PathBuf,
    source: Source,
}

enum Source {
    Memory(Vec<(u32, Record)>),
    File {
        opened: Box<Chunks>,
        /// A running log that reuses its chunks is read from a copy, made when it is first needed.
        copy: OnceLock<Box<Chunks>>,
    },
}

impl ProcessLog {
    /// A process whose records, each with its thread's id, are already in order.
    pub fn from_records(header: Header, records: Vec<(u32, Record)>) -> Self {
        Self { header, path: PathBuf::new(), source: Source::Memory(records) }
    }

    /// The processes in one input.
    pub(super) fn load(path: &Path, input: Input, formats: &[Format]) -> Result<Vec<Self>> {
        if let Some(format) = input.format_among(formats) {
            let (header, records) = (format.read)(&input.into_bytes()?)?;
            let records = records.into_iter().map(|record| (0, record)).collect();
            return Ok(vec![Self { path: path.to_owned(), ..Self::from_records(header, records) }]);
        }
        let was_live = Liveness::of(&input.header()?) != Liveness::Ended;
        let seekable = input.into_seekable()?;
        let file = LogFile::new(seekable.file, Some(path));
        let load = |mut index: index::Index| {
            index.cut_short |= seekable.cut_short;
            let header = index.header.clone();
            let mut opened = Box::new(Chunks::new(&file, index)?);
            // It may have ended since the index was made, and its last chunk says so.
            if was_live && opened.horizon.is_none() && !seekable.cut_short {
                *opened = opened.refreshed()?;
            }
            let source = Source::File { opened, copy: OnceLock::new() };
            Ok(Self { header, path: path.to_owned(), source })
        };
        retry(|| index::build(&file)?.into_iter().map(load).collect())
    }

    /// The same log as far as it has been written by now.
    pub fn reopened(&self) -> Result<Self> {
        let source = match &self.source {
            Source::Memory(records) => Source::Memory(records.clone()),
            Source::File { opened, .. } => {
                let opened =
                    retry(|| opened.refreshed()).with_context(|| cannot_read(&self.path))?;
                Source::File { opened: opened.into(), copy: OnceLock::new() }
            }
        };
        Ok(Self { header: self.header.clone(), path: self.path.clone(), source })
    }

    /// The bytes that `read` goes through.
    pub fn size(&self) -> u64 {
        match &self.source {
            Source::Memory(_) => 0,
            Source::File { opened, .. } => opened.layout.size(),
        }
    }

    /// Whether the process was still running when its log was opened.
    pub fn is_running(&self) -> bool {
        matches!(&self.source, Source::File { opened, .. } if opened.horizon.is_some())
    }

    /// Gives `each` every record in time order, with its thread's id, and adds the bytes that it
    /// has read to `progress`. A definition comes before whatever uses it.
    pub fn read(&self, progress: &AtomicU64, mut each: impl FnMut(u32, &Record)) -> Result<Damage> {
        match &self.source {
            Source::File { opened, copy } => steady(opened, copy)
                .and_then(|chunks| chunks.read(&mut None, progress, each))
                .with_context(|| cannot_read(&self.path)),
            Source::Memory(records) => {
                records.iter().for_each(|(tid, record)| each(*tid, record));
                Ok(Damage::default())
            }
        }
    }

    /// Writes a copy of the log, with `added` before its own records.
    pub fn copy_to(&self, out: &mut dyn Write, added: &[Record]) -> Result<()> {
        match &self.source {
            Source::File { opened, copy } => steady(opened, copy)?.copy_to(out, added),
            Source::Memory(_) => bail!("{} is a snapshot, not a log", self.path.display()),
        }
    }

    /// Gives the records after `positions`, and moves them on. If those records have been folded
    /// meanwhile, it gives the header and then everything again.
    pub(super) fn read_new(
        &mut self,
        positions: &mut Option<Positions>,
        mut each: impl FnMut(&Header, u32, &Record),
    ) -> Result<()> {
        let Self { header, source, .. } = self;
        let (is_first, mut each) =
            (positions.is_none(), |tid, record: &Record| each(header, tid, record));
        let opened = match source {
            Source::File { opened, .. } => opened,
            Source::Memory(records) => {
                records.iter().filter(|_| is_first).for_each(|(tid, record)| each(*tid, record));
                *positions = Some(Positions::new());
                return Ok(());
            }
        };
        if !is_first && opened.horizon.is_none() && Liveness::of(header) == Liveness::Ended {
            return Ok(());
        }
        let mut was_overtaken = false;
        let attempt = || {
            if !is_first || was_overtaken {
                **opened = opened.refreshed()?;
            }
            let is_behind =
                positions.as_ref().is_some_and(|read| opened.layout.has_folded_past(read));
            if is_behind || std::mem::replace(&mut was_overtaken, true) {
                *positions = None;
                each(0, &header.clone().into());
            }
            opened.read(positions, &AtomicU64::new(0), &mut each).map(drop)
        };
        retry(attempt).with_context(|| cannot_read(&self.path))
    }
}

/// Chunks that give the same records however long the reading takes.
fn steady<'a>(opened: &'a Chunks, copy: &'a OnceLock<Box<Chunks>>) -> Result<&'a Chunks> {
    if opened.horizon.is_none() || opened.layout.folded.is_none() {
        return Ok(opened);
    }
    if let Some(copy) = copy.get() {
        return Ok(copy);
    }
    let frozen = retry(|| opened.refreshed()?.frozen())?;
    Ok(copy.get_or_init(|| frozen.into()))
}

fn retry<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    for _ in 1..ATTEMPTS {
        match attempt() {
            Err(error) if error.is::<Overtaken>() => {}
            result => return result,
        }
    }
    attempt()
}

pub(super) fn cannot_read(path: &Path) -> String {
    match path.to_str() {
        Some("-") => "cannot read standard input".into(),
        _ => format!("cannot read {}", path.display()),
    }
}
