//! What was wrong with a log that could still be read.

use std::fs::File;
use std::io;

use memtrace_format::Malformed;

use super::window::Window;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Damage {
    pub skipped_lines: u64,
    /// The first skipped line's number, and the cause.
    pub first: Option<(u64, String)>,
    /// The file is shorter than its chunks say, or a chunk is missing.
    pub cut_short: bool,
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

    pub fn into_damage(self, file: &File) -> io::Result<Damage> {
        let first = match self.first {
            Some((offset, cause)) => Some((Window::line_number(file, offset)?, cause.to_string())),
            None => None,
        };
        Ok(Damage { skipped_lines: self.skipped_lines, first, cut_short: self.cut_short })
    }
}
