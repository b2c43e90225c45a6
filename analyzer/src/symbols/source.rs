//! The text of a frame's line.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use memtrace_format::Header;

use super::Frame;

const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_LETTERS: usize = 200;
/// File servers' clocks differ a little from their clients'.
const CLOCK_SLACK: Duration = Duration::from_secs(2);

/// `None` if the file is gone, or was changed after the process started: its lines may have moved.
fn lines(frame: &Frame, process: &Header) -> Option<impl Iterator<Item = Vec<u8>> + use<>> {
    let path = Path::new(&process.cwd).join(&**frame.file.as_ref()?);
    let metadata = path.metadata().ok().filter(|metadata| metadata.is_file())?;
    let started = UNIX_EPOCH + Duration::from_micros(process.start_us);
    if metadata.modified().ok()? > started + CLOCK_SLACK {
        return None;
    }
    let file = BufReader::new(File::open(path).ok()?.take(MAX_FILE_BYTES));
    Some(file.split(b'\n').map_while(Result::ok))
}

pub(crate) fn source_line(frame: &Frame, process: &Header) -> Option<String> {
    let line = lines(frame, process)?.nth(frame.line?.checked_sub(1)? as usize)?;
    let text: String = String::from_utf8_lossy(&line).trim().chars().take(MAX_LETTERS).collect();
    (!text.is_empty()).then_some(text)
}

/// A frame's line, and the few after it.
pub(crate) fn source_from(frame: &Frame, process: &Header) -> Vec<String> {
    let before = frame.line.map_or(usize::MAX, |line| line.saturating_sub(1) as usize);
    let lines = lines(frame, process).into_iter().flatten().skip(before).take(4);
    lines.map(|line| String::from_utf8_lossy(&line).into_owned()).collect()
}

/// Whether any line of a frame's file has one of these signs.
pub(crate) fn source_mentions(frame: &Frame, process: &Header, signs: &[&str]) -> bool {
    let mut lines = lines(frame, process).into_iter().flatten();
    lines.any(|line| signs.iter().any(|sign| String::from_utf8_lossy(&line).contains(sign)))
}
