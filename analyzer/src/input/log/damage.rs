//! What was wrong with a log that could still be read.

use std::io;

use memtrace_format::Malformed;

use super::log_file::LogFile;
use super::window::Window;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Damage {
    pub skipped_lines: u64,
    /// The first skipped line's number, and the cause.
    pub first: Option<(u64, String)>,
    /// The file is shorter than its chunks say, or a chunk is missing.
    pub cut_short: bool,
    /// The name of the log's tail, if that was not found. Only a killed process still needs it.
    pub missing_tail: Option<String>,
}

/// Damage as the lanes meet it: out of the file's order, and by offset.
#[derive(Default)]
pub(super) struct Faults {
    skipped_lines: u64,
    first: Option<(u64, Malformed)>,
    pub cut_short: bool,
}

impl Faults {
    pub fn skip_line(&mut self, offset: u64, cause: Malformed) {
        self.skipped_lines += 1;
        if self.first.as_ref().is_none_or(|(first, _)| offset < *first) {
            self.first = Some((offset, cause));
        }
    }

    pub fn into_damage(self, file: &LogFile) -> io::Result<Damage> {
        let first = match self.first {
            Some((offset, cause)) => Some((Window::line_number(file, offset)?, cause.to_string())),
            None => None,
        };
        let Self { skipped_lines, cut_short, .. } = self;
        Ok(Damage { skipped_lines, first, cut_short, missing_tail: None })
    }
}
