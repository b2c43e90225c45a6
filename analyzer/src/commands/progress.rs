//! Keeps a long analysis others: a progress bar, and an end when nobody is left to read it.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::replay::Session;

const TICK: Duration = Duration::from_millis(50);
/// A short analysis shows no bar.
const PATIENCE: Duration = Duration::from_millis(500);
/// What a shell reports for a program that SIGPIPE ended.
const BROKEN_PIPE: i32 = 128 + libc::SIGPIPE;

#[derive(Clone, Copy)]
pub(super) struct Progress {
    /// A result that goes to a file is wanted whatever becomes of stdout.
    prints: bool,
}

impl Progress {
    /// For a command whose result goes to `output`, where `-` is stdout.
    pub fn towards(output: &Path) -> Self {
        Self { prints: output == Path::new("-") }
    }

    /// Opening unpacks a compressed log, and searches one that a tool has rewritten.
    pub fn watch_opening<T>(self, paths: &[PathBuf], work: impl FnOnce() -> T) -> T {
        // What feeds a pipe, such as `ssh`, may be asking for a password on the same terminal.
        let is_stored = |path: &PathBuf| path.is_file() || path.is_dir();
        let template = paths.iter().all(is_stored).then_some("{spinner} opening");
        self.accompany(template, |_| {}, work)
    }

    pub fn watch<T>(self, session: &Session, work: impl FnOnce() -> T) -> T {
        let total = session.bytes_to_read();
        let update = |bar: &ProgressBar| {
            let read = session.progress.load(Ordering::Relaxed);
            bar.update(|state| {
                state.set_len(total);
                state.set_pos(read);
            });
            bar.set_message(if read < total { "reading" } else { "analysing" });
        };
        self.accompany(
            Some("{spinner} {msg:9} {bar:40} {percent:>3}% of {total_bytes}"),
            update,
            work,
        )
    }

    fn accompany<T>(
        self,
        template: Option<&str>,
        update: impl Fn(&ProgressBar) + Send,
        work: impl FnOnce() -> T,
    ) -> T {
        let style = template.and_then(|template| ProgressStyle::with_template(template).ok());
        let mut style = style.filter(|_| io::stderr().is_terminal());
        let (working, finished) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                let (started, mut bar) = (Instant::now(), None);
                while finished.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                    if self.prints && stdout_is_closed() {
                        bar.iter().for_each(ProgressBar::finish_and_clear);
                        std::process::exit(BROKEN_PIPE);
                    }
                    if let Some(style) = style.take_if(|_| started.elapsed() > PATIENCE) {
                        bar = Some(ProgressBar::no_length().with_style(style));
                    }
                    if let Some(bar) = &bar {
                        update(bar);
                        bar.tick();
                    }
                }
                bar.iter().for_each(ProgressBar::finish_and_clear);
            });
            let _working = working;
            work()
        })
    }
}

fn stdout_is_closed() -> bool {
    let mut stdout = libc::pollfd { fd: libc::STDOUT_FILENO, events: 0, revents: 0 };
    // SAFETY: the pointer is to one valid `pollfd`, and a timeout of 0 never blocks.
    let ready = unsafe { libc::poll(&raw mut stdout, 1, 0) };
    ready == 1 && stdout.revents & libc::POLLERR != 0
}
