//! A buffered view of a stretch of a file, read line by line.
//!
//! It uses `pread`, so that lanes share one descriptor. A mapping would count the whole log as
//! resident, and turn a truncated file into `SIGBUS`.

use std::io;
use std::ops::Range;

use anyhow::{Result, bail};

use super::log_file::LogFile;

/// The longest line that is read. The longest that the shim writes is a large graph's, near 1 MiB.
pub(super) const MAX_LINE: usize = 16 << 20;

const FIRST_READ: usize = 1 << 10;

pub(super) fn is_padding(byte: u8) -> bool {
    byte == b' ' || byte == 0
}

pub(super) fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n' | 0)
}

/// Where the line at the start of `bytes` ends. NULs are what a write that never finished leaves.
pub(super) fn line_end(bytes: &[u8]) -> Option<usize> {
    memchr::memchr3(b'\n', b'\r', 0, bytes)
}

pub(super) fn line_too_long<T>() -> Result<T> {
    bail!("a line is longer than the limit of {} MiB", MAX_LINE >> 20)
}

pub(super) struct Window<'a> {
    file: &'a LogFile,
    buffer: Vec<u8>,
    /// The part of `buffer` that is read and not yet consumed.
    held: Range<usize>,
    /// The part of the file that is not yet in `buffer`.
    unread: Range<u64>,
    /// Reads start small, since many are for one line, and double up to `largest_read`.
    next_read: usize,
    largest_read: usize,
    pub bytes_read: u64,
}

impl<'a> Window<'a> {
    pub fn new(file: &'a LogFile, largest_read: usize) -> Self {
        let (buffer, next_read) = (Vec::new(), FIRST_READ);
        Self { file, buffer, held: 0..0, unread: 0..0, next_read, largest_read, bytes_read: 0 }
    }

    /// Moves to another stretch of the file.
    pub fn seek(&mut self, range: Range<u64>) {
        (self.held, self.unread) = (0..0, range);
    }

    /// Like `seek`, where the caller is likely to want only a line.
    pub fn peek_at(&mut self, range: Range<u64>) {
        self.seek(range);
        self.next_read = FIRST_READ;
    }

    #[inline(always)]
    pub fn offset(&self) -> u64 {
        self.unread.start - (self.held.end - self.held.start) as u64
    }

    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        &self.buffer[self.held.start..self.held.end]
    }

    #[inline(always)]
    pub fn consume(&mut self, count: usize) {
        self.held.start += count;
    }

    /// Reads more. Returns false at the end of the stretch.
    pub fn fill(&mut self) -> io::Result<bool> {
        let kept = self.held.len();
        let left = self.unread.end.saturating_sub(self.unread.start);
        let wanted = left.min(self.next_read.max(kept) as u64) as usize;
        if wanted == 0 {
            return Ok(false);
        }
        self.buffer.copy_within(self.held.clone(), 0);
        if self.buffer.len() < kept + wanted {
            self.buffer.resize(kept + wanted, 0);
        }
        let count = self.file.read_at(&mut self.buffer[kept..kept + wanted], self.unread.start)?;
        self.held = 0..kept + count;
        self.unread.start += count as u64;
        self.bytes_read += count as u64;
        self.next_read = (self.next_read * 2).min(self.largest_read).max(FIRST_READ);
        Ok(count > 0)
    }

    /// Consumes the bytes that `skip` accepts. Returns false if nothing else is left.
    pub fn skip_while(&mut self, skip: impl Fn(u8) -> bool) -> io::Result<bool> {
        loop {
            let kept = self.bytes().iter().position(|&byte| !skip(byte));
            self.consume(kept.unwrap_or(self.held.len()));
            if kept.is_some() || !self.fill()? {
                return Ok(kept.is_some());
            }
        }
    }

    /// Brings the whole of the next line into `bytes`, and returns its length without its ending.
    pub fn load_line(&mut self) -> Result<usize> {
        loop {
            let end = line_end(self.bytes());
            let length = end.unwrap_or(self.held.len());
            if length > MAX_LINE {
                return line_too_long();
            }
            if end.is_some() || !self.fill()? {
                return Ok(length);
            }
        }
    }

    /// The number that an editor shows for the line at `offset`.
    pub fn line_number(file: &LogFile, offset: u64) -> io::Result<u64> {
        let mut window = Window::new(file, 1 << 20);
        window.seek(0..offset);
        let mut number = 1;
        while window.fill()? {
            number += memchr::memchr_iter(b'\n', window.bytes()).count() as u64;
            window.consume(window.held.len());
        }
        Ok(number)
    }
}
