//! Parses one lane's chunks, in order.

use std::fmt;

use anyhow::{Result, ensure};
use memtrace_format::{Nanos, Record};

use super::damage::Faults;
use super::index::Extent;
use super::log_file::LogFile;
use super::window::{Window, is_blank, is_padding};

/// A place in a lane: a chunk's index, and how many of its records are behind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Position {
    pub chunk: u32,
    pub records: u32,
}

impl Position {
    /// The extents of a lane that may hold records after this place.
    pub fn onwards(self, extents: &[Extent]) -> &[Extent] {
        let begun = extents.partition_point(|extent| extent.chunk.index <= self.chunk);
        &extents[if self == Self::default() { 0 } else { begun.saturating_sub(1) }..]
    }
}

/// The error when a running process reuses a chunk that was being read.
#[derive(Debug)]
pub(super) struct Overtaken;

impl fmt::Display for Overtaken {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("the running job reused a part of it that was being read: try again")
    }
}

pub(super) struct Lane<'a> {
    file: &'a LogFile,
    window: Window<'a>,
    /// The extent that is being read, and those after it.
    extents: &'a [Extent],
    /// The writer may still be adding to the last extent, and may reuse any.
    live: bool,
    /// Records up to here are passed over.
    from: Position,
    /// The highest index that the next chunk can have if none is missing.
    next_chunk: u32,
    /// These three describe the latest record. A definition has the time of the record before it.
    pub position: Position,
    pub tid: u32,
    pub time: Nanos,
    pub chunks_read: u32,
}

impl<'a> Lane<'a> {
    /// With no `from`, the lane must start with its first chunk.
    pub fn new(
        file: &'a LogFile,
        extents: &'a [Extent],
        from: Option<Position>,
        live: bool,
        buffer_size: usize,
    ) -> Self {
        // The chunk to resume in may be gone, if none of its records was left to read.
        let next_chunk = from.map_or(0, |from| from.chunk.saturating_add(1));
        let from = from.unwrap_or_default();
        let extents = from.onwards(extents);
        let mut window = Window::new(file, buffer_size);
        window.seek(extents.first().map_or(0..0, |extent| extent.bytes.clone()));
        let (position, tid, time, chunks_read) = Default::default();
        Self { file, window, extents, live, from, next_chunk, position, tid, time, chunks_read }
    }

    /// The bytes that it has read since it was last asked.
    pub fn take_bytes_read(&mut self) -> u64 {
        std::mem::take(&mut self.window.bytes_read)
    }

    pub fn next(&mut self, faults: &mut Faults) -> Result<Option<Record>> {
        let mut record = None;
        self.next_into(&mut record, faults)?;
        Ok(record)
    }

    /// Builds the next record in an empty `place`, which stays empty at the lane's end.
    #[inline(always)]
    pub fn next_into(&mut self, place: &mut Option<Record>, faults: &mut Faults) -> Result<()> {
        loop {
            let bytes = self.window.bytes();
            match Record::scan_into(bytes, place) {
                Some(length) if bytes.get(length) == Some(&b'\n') => {
                    self.window.consume(length + 1)
                }
                // A chunk's last record, which its padding follows until the next is written.
                Some(length) if bytes[length..].starts_with(b"  ") => self.window.consume(length),
                _ => *place = self.next_by_line(faults)?,
            }
            let Some(record) = place else { return Ok(()) };
            match record {
                Record::Chunk(chunk) => {
                    faults.cut_short |= chunk.index > self.next_chunk;
                    self.next_chunk = self.next_chunk.max(chunk.index.saturating_add(1));
                    self.position = Position { chunk: chunk.index, records: 0 };
                    self.tid = chunk.tid;
                    self.chunks_read += 1;
                }
                Record::Header(_) => {}
                _ => {
                    self.position.records = self.position.records.saturating_add(1);
                    self.time = self.time.max(record.time().unwrap_or(0));
                    if self.position > self.from {
                        return Ok(());
                    }
                }
            }
            *place = None;
        }
    }

    /// Returns false after the last extent.
    fn next_extent(&mut self) -> Result<bool> {
        if let Some(extent) = self.extents.split_off_first() {
            let matters = self.live && self.position.chunk >= self.from.chunk;
            ensure!(!(matters && extent.is_overwritten(self.file)?), Overtaken);
        }
        self.window.seek(self.extents.first().map_or(0..0, |extent| extent.bytes.clone()));
        Ok(!self.extents.is_empty())
    }

    /// Handles all that the fast reader does not: a buffer's or chunk's end, other spellings,
    /// damage.
    #[inline(never)]
    fn next_by_line(&mut self, faults: &mut Faults) -> Result<Option<Record>> {
        loop {
            // Bytes past the writer's place may be written between two reads, so stop there.
            let at_writer = self.live && self.extents.len() == 1;
            let is_skipped = |byte| is_blank(byte) && !(at_writer && is_padding(byte));
            if self.window.skip_while(is_skipped)? && !is_blank(self.window.bytes()[0]) {
                let (offset, length) = (self.window.offset(), self.window.load_line()?);
                let (line, ending) = self.window.bytes().split_at(length);
                let parsed = Record::parse(line);
                // The writer stores a line's opening brace last.
                let is_torn = line[0] == b'"' || line[0] == b'{' && ending.starts_with(&[0]);
                let mended = (line[0] == b'"').then(|| Record::parse(&[b"{", line].concat()));
                let text = line.trim_ascii_end().len().max(1);
                // Taking the line break too lets the fast reader go on from here.
                let has_break = self.window.bytes().get(text) == Some(&b'\n');
                self.window.consume(text + usize::from(has_break));
                match parsed {
                    Ok(Some(record)) => return Ok(Some(record)),
                    Ok(None) => continue,
                    Err(_) if self.position < self.from => continue,
                    Err(_) if at_writer => {}
                    // The call had not returned when its thread was stopped, so no event is lost.
                    Err(_) if is_torn && !self.window.skip_while(is_blank)? => {}
                    Err(cause) => {
                        // A kill came before the brace of several lines that were written together.
                        if let Some(Ok(Some(record))) = mended {
                            return Ok(Some(record));
                        }
                        faults.skip_line(offset, cause);
                        continue;
                    }
                }
            }
            if !self.next_extent()? {
                return Ok(None);
            }
        }
    }
}
