//! Finds the processes and chunks of a file.
//!
//! In a file as the shim wrote it, each chunk's `length` leads to the next. A tool such as `jq`
//! moves them all, so a jump counts only if it leaves padding and lands on a chunk. Otherwise the
//! lines are searched.

use std::ops::Range;

use anyhow::Result;
use memtrace_format::{Chunk, Header, Record};

use super::first_line;
use super::log_file::LogFile;
use super::window::{Window, is_blank, is_padding};

/// A stretch of the file that starts with this `chunk` line. More may follow inside it.
#[derive(Clone, Debug)]
pub(super) struct Extent {
    pub chunk: Chunk,
    pub bytes: Range<u64>,
}

/// One process's part of a file. A file has one, unless logs were joined with `cat`.
pub(super) struct Index {
    pub header: Header,
    /// What comes before any `chunk` line.
    pub loose: Range<u64>,
    pub extents: Vec<Extent>,
    /// The file ends inside a chunk.
    pub cut_short: bool,
}

impl Extent {
    /// Whether the writer has reused it, as it does when the log is over its budget.
    pub fn is_overwritten(&self, file: &LogFile) -> Result<bool> {
        if self.chunk.length == 0 {
            return Ok(false);
        }
        let mut window = Window::new(file, 0);
        window.peek_at(self.bytes.clone());
        window.fill()?;
        let line = window.bytes().split_inclusive(|&byte| byte == b'}').next().unwrap_or_default();
        Ok(!matches!(Record::parse(line), Ok(Some(Record::Chunk(chunk))) if chunk == self.chunk))
    }
}

/// A line that starts something.
enum Boundary {
    Process(Box<Header>),
    Chunk(Chunk),
}

struct Search<'a> {
    window: Window<'a>,
    size: u64,
}

pub(super) fn build(file: &LogFile) -> Result<Vec<Index>> {
    let mut search = Search { window: Window::new(file, 1 << 18), size: file.size()? };
    search.window.peek_at(0..search.size);
    let mut processes: Vec<Index> = Vec::new();
    let mut lengths_hold = false;
    let mut next = search.next_boundary()?;
    while let Some((start, boundary)) = next {
        let after_line = search.window.offset();
        match boundary {
            Boundary::Process(header) => {
                next = search.next_boundary()?;
                let end = next.as_ref().map_or(search.size, |(start, _)| *start);
                let (header, loose) = (*header, after_line..end);
                processes.push(Index { header, loose, extents: Vec::new(), cut_short: false });
            }
            Boundary::Chunk(chunk) => {
                let claimed_end = start.saturating_add(chunk.length);
                let landed = claimed_end > after_line && search.jump(claimed_end)?;
                if !landed {
                    search.window.seek(after_line..search.size);
                }
                next = search.next_boundary()?;
                let next_start = next.as_ref().map_or(search.size, |(start, _)| *start);
                let end = if landed { claimed_end } else { next_start };
                lengths_hold |= landed;
                let Some(process) = processes.last_mut() else { continue };
                // A tool that only drops the last line break has cut nothing.
                process.cut_short = lengths_hold && claimed_end > search.size + 1;
                process.extents.push(Extent { chunk, bytes: start..end });
            }
        }
    }
    Ok(processes)
}

impl Search<'_> {
    /// Moves to `end`, and says whether a chunk does end there.
    fn jump(&mut self, end: u64) -> Result<bool> {
        if end > self.size {
            return Ok(false);
        }
        self.window.peek_at(end - 2..self.size);
        self.window.fill()?;
        let Some(&[before_last, last]) = self.window.bytes().first_chunk() else {
            return Ok(false);
        };
        if !(is_padding(last) || is_padding(before_last) && last == b'\n') {
            return Ok(false);
        }
        // Blank space here is a chunk that was reserved and never written.
        if !self.window.skip_while(is_blank)? {
            return Ok(true);
        }
        let length = self.window.load_line()?;
        Ok(boundary(&self.window.bytes()[..length])?.is_some())
    }

    /// Consumes lines up to and including the next boundary, and returns it with its offset.
    fn next_boundary(&mut self) -> Result<Option<(u64, Boundary)>> {
        while self.window.skip_while(is_blank)? {
            let (start, length) = (self.window.offset(), self.window.load_line()?);
            let found = boundary(&self.window.bytes()[..length])?;
            self.window.consume(length);
            if let Some(found) = found {
                return Ok(Some((start, found)));
            }
        }
        Ok(None)
    }
}

fn boundary(line: &[u8]) -> Result<Option<Boundary>> {
    let line = &line[first_line::mark_length(line)..];
    let is_worth_parsing = match line.strip_prefix(b"{\"e\":\"") {
        Some(tag) => tag.starts_with(b"chunk") || tag.starts_with(b"header"),
        None => memchr::memchr_iter(b'h', line)
            .any(|at| line[at..].starts_with(b"hunk\"") || line[at..].starts_with(b"header\"")),
    };
    if !is_worth_parsing {
        return Ok(None);
    }
    Ok(match Record::parse(line) {
        Ok(Some(Record::Chunk(chunk))) => Some(Boundary::Chunk(chunk)),
        Ok(Some(Record::Header(_))) => Some(Boundary::Process(first_line::header(line)?.into())),
        _ => None,
    })
}
