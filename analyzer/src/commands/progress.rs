//! Keeps a long analysis company: a progress bar, and an end when nobody is left to read it.

use std::io::{self, IsTerminal};
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::replay::Study;

const TICK: Duration = Duration::from_millis(50);
/// A short analysis shows no bar.
const PATIENCE: Duration = Duration::from_millis(500);
/// What a shell reports for a program that SIGPIPE ended.
const BROKEN_PIPE: i32 = 128 + libc::SIGPIPE;

pub(super) fn watch<T>(study: &Study, work: impl FnOnce() -> T) -> T {
    let (working, finished) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let (started, mut bar) = (Instant::now(), None);
            while finished.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                if stdout_is_closed() {
                    bar.iter().for_each(ProgressBar::finish_and_clear);
                    std::process::exit(BROKEN_PIPE);
                }
                if started.elapsed() > PATIENCE && io::stderr().is_terminal() {
                    let bar = bar.get_or_insert_with(|| new_bar(study.bytes_to_read()));
                    let read = study.progress.load(Ordering::Relaxed);
                    bar.set_message(if read < study.bytes_to_read() {
                        "reading"
                    } else {
                        "analysing"
                    });
                    bar.set_position(read);
                    bar.tick();
                }
            }
            bar.iter().for_each(ProgressBar::finish_and_clear);
        });
        let _working = working;
        work()
    })
}

fn new_bar(bytes: u64) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{spinner} {msg:9} {bar:40} {percent:>3}% of {total_bytes}");
    ProgressBar::new(bytes).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}

fn stdout_is_closed() -> bool {
    let mut stdout = libc::pollfd { fd: libc::STDOUT_FILENO, events: 0, revents: 0 };
    // SAFETY: the pointer is to one valid `pollfd`, and a timeout of 0 never blocks.
    let ready = unsafe { libc::poll(&raw mut stdout, 1, 0) };
    ready == 1 && stdout.revents & libc::POLLERR != 0
}
