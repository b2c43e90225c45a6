//! Whether the process that wrote a log is still running.

use std::fs;

use memtrace_format::Header;

/// False for a process on another machine, which cannot be asked.
pub(super) fn is_running(header: &Header) -> bool {
    !header.boot_id.is_empty()
        && boot_id() == header.boot_id
        && start_ticks(header.pid) == Some(header.start_ticks)
}

pub(super) fn boot_id() -> String {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().to_owned()
}

/// When the process with this id began, unless it has ended.
pub(super) fn start_ticks(pid: u32) -> Option<u64> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    // From the third field of proc_pid_stat(5) on. The second is the name, which may hold anything.
    let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().collect();
    let (state, threads, start) = (*fields.first()?, *fields.get(17)?, fields.get(19)?);
    // A process whose main thread called `pthread_exit` is a zombie while the others work on.
    let has_ended = matches!(state, "Z" | "X") && matches!(threads, "0" | "1");
    start.parse().ok().filter(|_| !has_ended)
}
