//! The process's log: one file, which its lanes fill a chunk at a time.
//!
//! There is no writer thread and no signal handler. A thread of ours would be lost in a `fork`, cut
//! off by `_exit`, and visible to `unshare`, `sigwait` and `pthread_exit`.

mod appender;
mod buffer;
mod failure;
mod file;
mod folding;
mod header;
pub(crate) mod ids;
mod mapping;
mod missed;
mod notice;
mod shared;
mod space;
mod tail;
mod writer;

use std::sync::OnceLock;

use memtrace_format::{Ending, Nanos, naming, run};

use self::failure::Failure;
pub(crate) use self::missed::{missed_call, missed_file, missed_library};
use self::shared::Log;
pub(crate) use self::shared::Stamp;
pub(crate) use self::writer::Writer;
use crate::sync::PerProcess;
use crate::{config, host, origin};

/// `None` inside if the file could not be created.
static LOG: PerProcess<OnceLock<Option<Log>>> = PerProcess::new();

#[inline]
fn current() -> Option<&'static Log> {
    LOG.if_used()?.get()?.as_ref()
}

/// Whether this process has used a GPU, and is still recording.
#[inline]
pub(crate) fn is_open() -> bool {
    current().is_some_and(|log| !log.is_stopped())
}

/// Creates the file on the first call. Returns `is_open()`.
pub(crate) fn open() -> bool {
    let was_tried = LOG.get().is_some();
    LOG.get_or_init(|| host::uncancelled(create));
    if !was_tried {
        missed::write_earlier();
    }
    is_open()
}

fn create() -> Option<Log> {
    let config = config::get();
    for warning in config.take_warnings() {
        origin::say(format_args!("warning: {warning}"));
    }
    let me = header::describe();
    let output = origin::get().folder.join(run::expand(&config.output, me.pid, me.rank, &me.host));
    let refuse = |error: &_| {
        let path = output.display();
        origin::say(format_args!("warning: cannot write {path}: {error}. Nothing is recorded"));
    };
    Log::create(&output, &me, config).inspect_err(refuse).ok()
}

/// A new lane, whose records will be no older than `since`.
pub(crate) fn new_writer(since: Nanos) -> Option<Writer> {
    current().map(|log| Writer::new(log, since))
}

/// Safe in a signal handler and after `vfork`.
pub(crate) fn end(how: Ending, status: u8) {
    if let Some(log) = current() {
        // A panic could only keep the `end` record out of the log.
        let _ = std::panic::catch_unwind(|| log.end(how, status));
    }
}

/// After a panic the tables may be wrong, and no log is better than a false one.
pub(crate) fn stop_for_bug(message: String) {
    if let Some(log) = current() {
        log.stop(Failure::Bug(message));
    }
}
