//! Says in the log that some calls are missing from it, while recording goes on.
//!
//! The cause may come before the log is open, and in a signal handler. So nothing here allocates.

use std::fmt::{self, Write};
use std::sync::Mutex;

use crate::signals::without_signals;
use crate::sync::{forks, lock_soon};

const LONGEST_REASON: usize = 200;
/// One is enough to make a report incomplete.
const MOST_REASONS: usize = 4;

/// Text that needs no escapes in JSON.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Reason {
    bytes: [u8; LONGEST_REASON],
    length: usize,
}

impl Reason {
    pub(super) fn new(why: fmt::Arguments) -> Self {
        let mut reason = Self { bytes: [0; LONGEST_REASON], length: 0 };
        // A longer text is cut.
        let _ = reason.write_fmt(why);
        reason
    }

    pub(super) fn as_str(&self) -> &str {
        str::from_utf8(&self.bytes[..self.length]).unwrap_or_default()
    }
}

impl Write for Reason {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let is_plain = |byte: &u8| (b' '..=b'~').contains(byte) && !b"\"\\".contains(byte);
        for byte in text.bytes().filter(is_plain) {
            *self.bytes.get_mut(self.length).ok_or(fmt::Error)? = byte;
            self.length += 1;
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
struct Entry {
    reason: Reason,
    /// The one process, by its count of forks, that it holds for. Otherwise children inherit it.
    only_in: Option<u32>,
    written_in: Option<u32>,
}

static ENTRIES: Mutex<[Option<Entry>; MOST_REASONS]> = Mutex::new([None; MOST_REASONS]);

/// For a call of this process that could not be recorded.
#[cold]
pub(crate) fn missed_call(why: fmt::Arguments) {
    update(Some(Entry { reason: Reason::new(why), only_in: Some(forks()), written_in: None }));
}

/// For loaded code whose calls cannot be seen, here or in a forked child.
#[cold]
pub(crate) fn missed_library(why: fmt::Arguments) {
    update(Some(Entry { reason: Reason::new(why), only_in: None, written_in: None }));
}

/// The same for the library at `path`. `why` follows its name.
#[cold]
pub(crate) fn missed_file(path: &[u8], why: &str) {
    let name = path.rsplit(|&byte| byte == b'/').next().unwrap_or_default().escape_ascii();
    missed_library(format_args!("{name} {why}, so its GPU calls are not seen"));
}

/// For when the log has been opened.
pub(super) fn write_earlier() {
    update(None);
}

fn update(new: Option<Entry>) {
    without_signals(|| {
        let Some(mut entries) = lock_soon(&ENTRIES) else { return };
        let here = Some(forks());
        for entry in entries.iter_mut() {
            entry.take_if(|entry| entry.only_in.is_some() && entry.only_in != here);
        }
        if let Some(new) = new
            && entries.iter().flatten().all(|old| old.reason != new.reason)
            && let Some(free) = entries.iter_mut().find(|entry| entry.is_none())
        {
            *free = Some(new);
        }
        let Some(log) = super::current() else { return };
        for entry in entries.iter_mut().flatten() {
            if std::mem::replace(&mut entry.written_in, here) != here {
                log.write_missed(&entry.reason);
            }
        }
    });
}
