//! Opens a file or a pipe, plain or compressed, as something that can be read at any offset.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, IsTerminal, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, bail};
use memtrace_format::Header;

use super::first_line;
use super::window::{MAX_LINE, line_too_long};
use crate::input::foreign::Format;

/// Enough for any header, and little enough to read from every file beside a log.
const START: u64 = 64 << 10;

const MAX_SNAPSHOT: u64 = 2 << 30;

pub(super) struct Input {
    /// The first bytes, decompressed.
    start: Vec<u8>,
    rest: Box<dyn Read>,
    /// The file itself, where it can be read in place.
    plain: Option<File>,
    /// Why `start` ends early.
    failure: Option<io::Error>,
}

/// A log that can be read at any offset.
pub(super) struct Seekable {
    pub file: File,
    /// Its compressed stream broke off.
    pub cut_short: bool,
}

impl Input {
    pub fn open(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            if io::stdin().is_terminal() {
                bail!("standard input is a terminal: pipe a log into it, or name a file");
            }
            return Self::decode(Box::new(io::stdin()), None);
        }
        let file = File::open(path)?;
        let plain = if file.metadata()?.is_file() { Some(file.try_clone()?) } else { None };
        Self::decode(Box::new(file), plain)
    }

    fn decode(mut raw: Box<dyn Read>, plain: Option<File>) -> Result<Self> {
        let mut magic = Vec::new();
        raw.by_ref().take(4).read_to_end(&mut magic)?;
        let whole = Cursor::new(magic.clone()).chain(raw);
        let (mut rest, plain): (Box<dyn Read>, _) = match magic[..] {
            [0x1f, 0x8b, ..] => (Box::new(flate2::read::MultiGzDecoder::new(whole)), None),
            // `pzstd` starts with a skippable frame.
            [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
                (Box::new(zstd::Decoder::new(whole)?), None)
            }
            _ => (Box::new(whole), plain),
        };
        let mut start = Vec::new();
        let failure = rest.by_ref().take(START).read_to_end(&mut start).err();
        match failure {
            Some(error) if start.is_empty() => Err(error).context("it cannot be decompressed"),
            _ => Ok(Self { start, rest, plain, failure }),
        }
    }

    pub fn is_plain(&self) -> bool {
        self.plain.is_some()
    }

    pub fn header(&self) -> Result<Header> {
        first_line::header(&self.start)
    }

    pub fn format_among<'a>(&self, formats: &'a [Format]) -> Option<&'a Format> {
        formats.iter().find(|format| (format.recognises)(&self.start))
    }

    /// All of a snapshot, which is parsed in memory.
    pub fn into_bytes(self) -> Result<Vec<u8>> {
        let mut bytes = self.start;
        match self.failure {
            Some(error) => return Err(error).context("it cannot be decompressed"),
            None => self.rest.take(MAX_SNAPSHOT).read_to_end(&mut bytes)?,
        };
        if bytes.len() as u64 > MAX_SNAPSHOT {
            bail!("it is larger than the limit of {} GiB for a snapshot", MAX_SNAPSHOT >> 30);
        }
        Ok(bytes)
    }

    /// Copies a pipe or a compressed file to a temporary file.
    pub fn into_seekable(self) -> Result<Seekable> {
        if let Some(file) = self.plain {
            return Ok(Seekable { file, cut_short: false });
        }
        let mut file = spool_file()?;
        let rest = if self.failure.is_some() { Box::new(io::empty()) } else { self.rest };
        let mut stream = BufReader::with_capacity(1 << 18, Cursor::new(self.start).chain(rest));
        let mut open_line = 0;
        let failure = loop {
            let bytes = match stream.fill_buf() {
                Ok([]) => break self.failure,
                Ok(bytes) => bytes,
                Err(error) => break Some(error),
            };
            let count = bytes.len();
            let last_break = memchr::memrchr2(b'\n', b'\r', bytes);
            open_line = last_break.map_or(open_line + count, |at| count - at - 1);
            if open_line > MAX_LINE {
                return line_too_long();
            }
            file.write_all(bytes).with_context(cannot_spool)?;
            stream.consume(count);
        };
        match failure {
            // What came before a break is sound. Before a bad checksum it may not be.
            Some(error) if error.kind() != io::ErrorKind::UnexpectedEof => {
                Err(error).context("it cannot be decompressed")
            }
            failure => Ok(Seekable { file, cut_short: failure.is_some() }),
        }
    }
}

/// A temporary file, which has no name to leave behind.
pub(super) fn spool_file() -> Result<File> {
    tempfile::tempfile().with_context(cannot_spool)
}

pub(super) fn cannot_spool() -> String {
    let folder = std::env::temp_dir();
    format!("cannot copy it to {} (TMPDIR names another folder)", folder.display())
}
