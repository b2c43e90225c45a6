//! Whether the process that wrote a log is still running.

use std::time::{Duration, SystemTime};

use memtrace_format::{Header, Nanos};
use procfs::process::Process;

/// A job on another machine counts as running until its log has been silent for this long.
const SILENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Liveness {
    Running,
    Ended,
    /// It wrote to a shared file system from another machine, so only its log can tell.
    Elsewhere,
}

impl Liveness {
    pub fn of(header: &Header) -> Self {
        let is_here = !header.boot_id.is_empty() && boot_id() == header.boot_id;
        match is_here {
            true if start_ticks(header.pid) == Some(header.start_ticks) => Self::Running,
            false if header.buffered || header.sampler => Self::Elsewhere,
            _ => Self::Ended,
        }
    }
}

pub(crate) fn has_ended(header: &Header) -> bool {
    Liveness::of(header) == Liveness::Ended
}

/// Whether a record with this time was written just now.
pub(super) fn is_recent(header: &Header, time: Nanos) -> bool {
    let written = Duration::from_micros(header.start_us) + Duration::from_nanos(time);
    SystemTime::UNIX_EPOCH.elapsed().is_ok_and(|now| now.abs_diff(written) < SILENCE)
}

pub(super) fn boot_id() -> String {
    procfs::sys::kernel::random::boot_id().unwrap_or_default().trim().to_owned()
}

/// When the process with this id began, unless it has ended. That tells it from a later one.
pub(crate) fn start_ticks(pid: u32) -> Option<u64> {
    let stat = Process::new(pid.try_into().ok()?).ok()?.stat().ok()?;
    // A process whose main thread called `pthread_exit` is a zombie while the others work on.
    let has_ended = matches!(stat.state, 'Z' | 'X') && stat.num_threads <= 1;
    (!has_ended).then_some(stat.starttime)
}
