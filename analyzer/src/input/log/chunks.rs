//! One process's chunks as they were at one moment, and the reading of them on a second thread.

use std::io::{BufWriter, Write};
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, ensure};
use memtrace_format::{Chunk, Header, Line, Nanos, Record};

use super::batch::Batch;
use super::damage::Damage;
use super::index::{self, Index};
use super::input::{cannot_spool, spool_file};
use super::lane::Overtaken;
use super::layout::{Layout, Positions};
use super::liveness::{self, Liveness};
use super::log_file::LogFile;
use super::merge::Merge;
use super::window::Window;

/// Batches in flight: enough for one thread to go on while the other is descheduled.
const BATCHES: usize = 4;

pub(super) struct Chunks {
    file: LogFile,
    header: Header,
    pub layout: Layout,
    /// For a running process, the moment that is shown. Every read stops there, so that no lane is
    /// ahead of another and no free comes without its allocation.
    pub horizon: Option<Nanos>,
}

impl Chunks {
    pub fn new(file: &LogFile, index: Index) -> Result<Self> {
        let header = index.header.clone();
        let liveness = Liveness::of(&header);
        let file = file.with_tail(&header);
        let mut chunks = Self { layout: Layout::new(&file, index)?, file, header, horizon: None };
        chunks.find_horizon(liveness)?;
        Ok(chunks)
    }

    /// The chunks as they are now.
    pub fn refreshed(&self) -> Result<Self> {
        // Asked first: a process that ends meanwhile may add chunks that the layout lacks.
        let liveness = Liveness::of(&self.header);
        let (file, header) = (self.file.with_tail(&self.header), self.header.clone());
        let mut chunks = Self { layout: layout_of(&file, &header)?, file, header, horizon: None };
        chunks.find_horizon(liveness)?;
        Ok(chunks)
    }

    fn find_horizon(&mut self, liveness: Liveness) -> Result<()> {
        if liveness == Liveness::Ended {
            return Ok(());
        }
        let latest = self.layout.latest(&self.file)?;
        let is_recent = || liveness::is_recent(&self.header, latest.time);
        if liveness == Liveness::Running || !latest.has_ended && is_recent() {
            self.horizon = Some(latest.time);
            // Another lane may have added a line or a chunk since it was read, before that moment.
            self.file = self.file.with_tail(&self.header);
            self.layout = layout_of(&self.file, &self.header)?;
        }
        Ok(())
    }

    /// A copy that the writer cannot reuse.
    pub fn frozen(&self) -> Result<Self> {
        let file = spool_file()?;
        let mut out = BufWriter::new(&file);
        self.copy_to(&mut out, &[])?;
        out.flush().with_context(cannot_spool)?;
        drop(out);
        let (file, header) = (LogFile::new(file, None), self.header_of_copy());
        Ok(Self { layout: layout_of(&file, &header)?, file, header, horizon: self.horizon })
    }

    fn missing_tail(&self) -> Option<String> {
        (!self.file.has_tail && !self.header.tail.is_empty()).then(|| self.header.tail.clone())
    }

    /// A copy holds the tail's lines itself.
    fn header_of_copy(&self) -> Header {
        Header { tail: self.missing_tail().unwrap_or_default(), ..self.header.clone() }
    }

    /// Writes a log of the header, the `added` records, and the chunks that count, byte for byte.
    pub fn copy_to(&self, out: &mut dyn Write, added: &[Record]) -> Result<()> {
        write_line(out, &self.header_of_copy())?;
        added.iter().try_for_each(|record| write_line(out, record))?;
        let mut window = Window::new(&self.file, 1 << 20);
        for extent in self.layout.extents() {
            window.seek(extent.bytes.clone());
            let mut last = b'\n';
            while window.fill()? {
                let bytes = window.bytes();
                out.write_all(bytes)?;
                last = bytes[bytes.len() - 1];
                window.consume(bytes.len());
            }
            if last != b'\n' {
                out.write_all(b"\n")?;
            }
            ensure!(self.horizon.is_none() || !extent.is_overwritten(&self.file)?, Overtaken);
        }
        if self.layout.cut_short && self.horizon.is_none() {
            // The copy is whole, so a lane that lacks its first chunk says that the original was
            // not.
            write_line(out, &Chunk { lane: u32::MAX, index: 1, ..Chunk::default() })?;
        }
        Ok(())
    }

    /// Gives the records after `positions`, or all if there are none, and moves them on.
    pub fn read(
        &self,
        positions: &mut Option<Positions>,
        progress: &AtomicU64,
        mut each: impl FnMut(u32, &Record),
    ) -> Result<Damage> {
        let mut merge = Merge::new(&self.file, &self.layout, positions.as_ref(), self.horizon)?;
        let mut progress = Progress { counter: progress, added: 0, size: self.layout.size() };
        let (send_full, full) = crossbeam_channel::bounded::<Batch>(BATCHES);
        let (send_spent, spent) = crossbeam_channel::unbounded::<Batch>();
        std::thread::scope(|scope| {
            let (merge, progress) = (&mut merge, &mut progress);
            let parser = scope.spawn(move || -> Result<()> {
                loop {
                    // Records are dropped on the thread that made them, where that is cheapest.
                    let mut batch = spent.try_recv().unwrap_or_default();
                    batch.clear();
                    merge.fill(&mut batch)?;
                    progress.reach(merge.bytes_read);
                    if batch.is_empty() || send_full.send(batch).is_err() {
                        return Ok(());
                    }
                }
            });
            for batch in full {
                batch.records().for_each(|(tid, record)| each(tid, record));
                send_spent.send(batch).ok();
            }
            parser.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })?;
        progress.reach(u64::MAX);
        let resume = || self.layout.folded.as_ref().map(|folded| folded.resume.clone());
        positions.get_or_insert_with(|| resume().unwrap_or_default()).extend(merge.positions());
        merge.faults.cut_short |= self.layout.cut_short && self.horizon.is_none();
        Ok(Damage { missing_tail: self.missing_tail(), ..merge.faults.into_damage(&self.file)? })
    }
}

fn layout_of(file: &LogFile, header: &Header) -> Result<Layout> {
    let same = index::build(file)?.into_iter().find(|index| index.header == *header);
    Layout::new(file, same.context("it was overwritten while it was being read")?)
}

fn write_line(out: &mut dyn Write, record: &impl Line) -> Result<()> {
    let mut line = Vec::new();
    record.write(&mut line);
    line.push(b'\n');
    Ok(out.write_all(&line)?)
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
