//! The log's clock.

use std::sync::atomic::{AtomicU64, Ordering};

use memtrace_format::Nanos;

/// The monotonic clock when the shim was loaded. A forked child keeps its parent's.
static START: AtomicU64 = AtomicU64::new(0);

#[inline]
fn read(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for writing.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Another library's constructor may call a hook before ours has run, so the first caller decides.
#[inline]
pub(crate) fn start() -> u64 {
    match START.load(Ordering::Relaxed) {
        0 => {
            let now = read(libc::CLOCK_MONOTONIC);
            START
                .compare_exchange(0, now, Ordering::Relaxed, Ordering::Relaxed)
                .err()
                .unwrap_or(now)
        }
        start => start,
    }
}

#[inline]
pub(crate) fn elapsed() -> Nanos {
    let start = start();
    read(libc::CLOCK_MONOTONIC).saturating_sub(start)
}

/// When the log's clock read zero, in microseconds since the Unix epoch.
pub(crate) fn start_us() -> u64 {
    read(libc::CLOCK_REALTIME).saturating_sub(elapsed()) / 1000
}
