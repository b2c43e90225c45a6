//! Fills one lane's extents with lines.
//!
//! An extent starts as a `chunk` line, spaces, and a line break. Each further line is stored with a
//! line break *before* it, so the padding always trails a record and every line is one JSON object.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use memtrace_format::{Chunk, Line, Nanos, Role};

use super::buffer::{Buffer, Filler};
use super::failure::Failure;
use super::file::LogFile;
use super::mapping::Mapping;
use super::space::Extent;
use crate::signals::without_signals;

/// More than any `chunk` line takes.
pub(super) const CHUNK_LINE: usize = 160;

/// Every extent ends so. A reader takes the spaces as a sign that no tool has rewritten the file.
pub(super) const EXTENT_END: &[u8] = b"  \n";

/// What an extent needs beyond its one record.
pub(super) const OVERHEAD: usize = CHUNK_LINE + 1 + EXTENT_END.len();

static BLANK: [u8; 1 << 16] = [b' '; 1 << 16];

pub(super) struct Appender {
    /// The next `chunk` line, but for its time and length.
    pub chunk: Chunk,
    extent: Option<Arc<Extent>>,
    used: usize,
    /// Where the extent's last line may end.
    limit: usize,
    filler: Filler,
}

/// A `chunk` line with spaces up to `CHUNK_LINE`.
fn padded(line: &[u8]) -> [u8; CHUNK_LINE] {
    std::array::from_fn(|index| line.get(index).copied().unwrap_or(b' '))
}

impl Appender {
    /// `slot` holds its buffer, where a kill must not lose that.
    pub(super) fn new(chunk: Chunk, slot: Option<Mapping>) -> Self {
        Self { chunk, extent: None, used: 0, limit: 0, filler: Filler::new(slot) }
    }

    pub(super) fn buffer(&self) -> &Arc<Buffer> {
        self.filler.buffer()
    }

    #[inline]
    pub(super) fn fits(&self, length: usize) -> bool {
        self.used + length < self.limit
    }

    /// The line must fit.
    #[inline]
    pub(super) fn append(&mut self, line: &[u8], file: &LogFile) -> Result<(), Failure> {
        self.used += 1 + line.len();
        if self.filler.try_push(line) { Ok(()) } else { self.overflow(line, file) }
    }

    #[cold]
    fn overflow(&mut self, line: &[u8], file: &LogFile) -> Result<(), Failure> {
        without_signals(|| self.filler.drain(line, file))
    }

    fn next_chunk_line(&mut self, t: Nanos, length: usize) -> Vec<u8> {
        let mut line = Vec::with_capacity(CHUNK_LINE);
        Chunk { t, length: length as u64, ..self.chunk.clone() }.write(&mut line);
        self.chunk.index += 1;
        line
    }

    /// Starts a chunk in the rest of the extent, where `CHUNK_LINE` bytes must fit.
    pub(super) fn restart(&mut self, t: Nanos, file: &LogFile) -> Result<(), Failure> {
        let line = self.next_chunk_line(t, self.limit + EXTENT_END.len() - (self.used + 1));
        self.append(&line, file)
    }

    pub(super) fn flush(&self, file: &LogFile) -> Result<(), Failure> {
        self.buffer().flush(file)
    }

    pub(super) fn close(&mut self, file: &LogFile) -> Result<(), Failure> {
        self.limit = 0;
        // Not only flushed: the tail must not keep lines for an extent that may be reused.
        self.filler.drain(&[], file)?;
        if let Some(extent) = self.extent.take() {
            extent.closed.store(true, Ordering::Release);
        }
        Ok(())
    }

    /// Starts a chunk in a new extent. The last one must have been closed.
    pub(super) fn start(
        &mut self,
        extent: Arc<Extent>,
        t: Nanos,
        file: &LogFile,
    ) -> Result<(), Failure> {
        let line = self.next_chunk_line(t, extent.length);
        let (start, last) = (extent.offset, extent.offset + extent.length as u64 - 1);
        // Until the old records are gone, they must be in a chunk that no reader takes up.
        let void = Chunk { role: Role::State, length: extent.length as u64, ..Default::default() };
        let mut void_line = Vec::new();
        void.write(&mut void_line);
        let (mut void, head) = (padded(&void_line), padded(&line));
        void[CHUNK_LINE - 1] = b'\n';
        let void = extent.recycled.then_some((start, &void[..]));
        // Writing every byte now is what takes the room on the disk.
        let spaces = (start + if void.is_some() { CHUNK_LINE as u64 } else { 0 }..last)
            .step_by(BLANK.len())
            .map(|at| (at, &BLANK[..BLANK.len().min((last - at) as usize)]));
        file.write(void.into_iter().chain(spaces).chain([(last, &b"\n"[..]), (start, &head)]))?;
        extent.written.store(line.len(), Ordering::Release);
        (self.used, self.limit) = (line.len(), extent.length - EXTENT_END.len());
        self.extent = Some(extent.clone());
        self.filler.aim_at(extent, file)
    }
}
