//! The process's log.

pub(crate) mod ids;

use std::fs::File;
use std::io::Write;
use std::sync::{Mutex, OnceLock};

use memtrace_format::{Chunk, FORMAT, Fact, Header, Line, Note, VERSION};
use rustc_hash::FxHashSet;

use crate::sync::{PerProcess, lock};
use crate::{clock, config};

static FILE: PerProcess<OnceLock<Option<File>>> = PerProcess::new();
static SAID: PerProcess<Mutex<FxHashSet<String>>> = PerProcess::new();

/// Whether this process has used a GPU, and so has a log.
pub(crate) fn is_open() -> bool {
    FILE.if_used().and_then(OnceLock::get).is_some_and(Option::is_some)
}

fn open() -> Option<File> {
    let mut file = File::create(&config::get().output).ok()?;
    let (format, pid, start_us) = (FORMAT.into(), std::process::id(), clock::start_us());
    let mut line = Vec::new();
    Header { format, version: VERSION, pid, start_us, ..Default::default() }.write(&mut line);
    line.push(b'\n');
    Chunk::default().write(&mut line);
    line.push(b'\n');
    file.write_all(&line).ok()?;
    Some(file)
}

/// One lane's end of the log.
pub(crate) struct Writer(&'static File);

impl Writer {
    pub(crate) fn new() -> Option<Self> {
        FILE.get_or_init(open).as_ref().map(Self)
    }

    pub(crate) fn write(&mut self, record: &impl Line) {
        let mut line = Vec::new();
        record.write(&mut line);
        line.push(b'\n');
        let _ = self.0.write_all(&line);
    }

    /// Says that something was not measured, once in the process for each `what`.
    pub(crate) fn note(&mut self, what: &str, why: &str) {
        if lock(&SAID).insert(what.into()) {
            self.write(&Note { what: what.into(), why: why.into() });
        }
    }

    /// Records something learnt about the process, once for each `key`.
    pub(crate) fn fact(&mut self, key: &str, value: &str) {
        if lock(&SAID).insert(key.into()) {
            self.write(&Fact { key: key.into(), value: value.into() });
        }
    }

    pub(crate) fn flush(&mut self) {}
}
