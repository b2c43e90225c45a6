//! Parses one lane's chunks, in order.

use std::fs::File;

use anyhow::Result;
use memtrace_format::{Nanos, Record};

use super::damage::Faults;
use super::index::Extent;
use super::window::{Window, is_blank, is_padding};

/// How far a lane has been read.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Position {
    /// Which of the lane's extents.
    pub extent: usize,
    /// The end of the last record that was read from it.
    pub offset: u64,
    pub tid: u32,
    /// The latest time so far.
    pub time: Nanos,
    /// The `index` that the next chunk should have.
    pub next_chunk: u32,
}

pub(super) struct Lane<'a> {
    window: Window<'a>,
    extents: &'a [Extent],
    /// The writer may still be adding to the last extent.
    live: bool,
    pub position: Position,
}

impl<'a> Lane<'a> {
    pub fn new(
        file: &'a File,
        extents: &'a [Extent],
        position: Position,
        live: bool,
        buffer_size: usize,
    ) -> Self {
        let mut window = Window::new(file, buffer_size);
        if let Some(Extent { bytes, .. }) = extents.get(position.extent) {
            window.seek(bytes.start.max(position.offset)..bytes.end);
        }
        Self { window, extents, live, position }
    }

    /// The bytes that it has read since it was last asked.
    pub fn take_bytes_read(&mut self) -> u64 {
        std::mem::take(&mut self.window.bytes_read)
    }

    /// The next record. Afterwards `position.time` is its place in the merge.
    #[inline(always)]
    pub fn next(&mut self, faults: &mut Faults) -> Result<Option<Record>> {
        loop {
            let bytes = self.window.bytes();
            let record = match Record::scan(bytes) {
                Some((record, length)) if bytes.get(length) == Some(&b'\n') => {
                    self.window.consume(length + 1);
                    record
                }
                // A chunk's last record, which its padding follows until the next is written.
                Some((record, length)) if bytes[length..].starts_with(b"  ") => {
                    self.window.consume(length);
                    record
                }
                _ => match self.next_by_line(faults)? {
                    Some(record) => record,
                    None => return Ok(None),
                },
            };
            self.position.offset = self.window.offset();
            match &record {
                Record::Chunk(chunk) => {
                    faults.cut_short |= chunk.index > self.position.next_chunk;
                    self.position.next_chunk = chunk.index.saturating_add(1);
                    self.position.tid = chunk.tid;
                }
                Record::Header(_) => {}
                _ => {
                    self.position.time = self.position.time.max(record.time().unwrap_or(0));
                    return Ok(Some(record));
                }
            }
        }
    }

    /// Handles all that the fast reader does not: a buffer's or chunk's end, other spellings, damage.
    #[inline(never)]
    fn next_by_line(&mut self, faults: &mut Faults) -> Result<Option<Record>> {
        loop {
            let is_last = self.position.extent + 1 >= self.extents.len();
            // Bytes past the writer's place may be written between two reads, so stop there.
            let at_writer = self.live && is_last;
            if !self.window.skip_while(|byte| is_blank(byte) && !(at_writer && is_padding(byte)))? {
                if is_last {
                    return Ok(None);
                }
                self.position.extent += 1;
                self.position.offset = 0;
                self.window.seek(self.extents[self.position.extent].bytes.clone());
                continue;
            }
            if at_writer && is_padding(self.window.bytes()[0]) {
                return Ok(None);
            }
            let (offset, length) = (self.window.offset(), self.window.load_line()?);
            let (line, ending) = self.window.bytes().split_at(length);
            let (parsed, ending) = (Record::parse(line), ending.first().copied());
            // The writer stores a line's opening brace last.
            let is_torn = line[0] == b'"' || line[0] == b'{' && ending == Some(0);
            let text = line.trim_ascii_end().len().max(1);
            self.window.consume(text + usize::from(text == length && ending == Some(b'\n')));
            match parsed {
                Ok(Some(record)) => return Ok(Some(record)),
                Ok(None) => {}
                Err(_) if at_writer => return Ok(None),
                // The call had not returned when its thread was stopped, so no event is lost.
                Err(_) if is_torn && !self.window.skip_while(is_blank)? => {}
                Err(cause) => faults.skip_line(offset, cause),
            }
        }
    }
}
