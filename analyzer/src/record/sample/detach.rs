//! Starts a process that the command cannot notice.
//!
//! `record` becomes the command by `exec`, so signals, the terminal and the exit status need no
//! forwarding. A parent that forwarded would deliver twice whatever is sent to a process group.

use std::fs::{self, File};
use std::io::{self, PipeWriter, Read};
use std::os::fd::{AsRawFd, RawFd};
use std::time::Duration;

/// Runs `work` in a process that is not our child, in a session of its own, with none of our files.
/// Gives what it wrote to the pipe before closing it, or `None` if that takes over `patience`.
///
/// The caller must have no other thread.
pub(super) fn detach(
    patience: Duration,
    work: impl FnOnce(PipeWriter),
) -> io::Result<Option<String>> {
    let (mut reader, writer) = io::pipe()?;
    let had_sigchld = take_sigchld();
    let child = fork()?;
    if child == 0 {
        // SAFETY: `setsid` takes no argument.
        unsafe { libc::setsid() };
        if matches!(fork(), Ok(0)) {
            isolate(writer.as_raw_fd());
            // Unwinding out of here would start the command a second time.
            let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| work(writer)));
        }
        // SAFETY: ends this copy of the process without running the original's destructors.
        unsafe { libc::_exit(0) };
    }
    drop(writer);
    let mut ready = libc::pollfd { fd: reader.as_raw_fd(), events: 0, revents: 0 };
    // SAFETY: `waitpid` may be given no place for the status, and `ready` is one valid entry.
    let closed = unsafe {
        libc::waitpid(child, std::ptr::null_mut(), 0);
        libc::poll(&mut ready, 1, patience.as_millis() as i32) == 1
    };
    // Where the signal is blocked, the one for our child would be left waiting for the command.
    take_sigchld();
    if had_sigchld {
        // SAFETY: the signal is blocked, so it only waits again.
        unsafe { libc::kill(libc::getpid(), libc::SIGCHLD) };
    }
    let mut said = String::new();
    closed.then(|| reader.read_to_string(&mut said).map(|_| said)).transpose()
}

/// Removes a `SIGCHLD` that is blocked and waiting, and says whether there was one.
fn take_sigchld() -> bool {
    let at_once = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: zeros are an empty set, and `sigtimedwait` may be given no place for the details.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigaddset(&mut set, libc::SIGCHLD);
        libc::sigtimedwait(&set, std::ptr::null_mut(), &at_once) == libc::SIGCHLD
    }
}

fn fork() -> io::Result<libc::pid_t> {
    // SAFETY: the process has one thread, so no lock is held in the copy.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        pid => Ok(pid),
    }
}

/// A pipe held here would keep its reader waiting after the command closed it.
fn isolate(keep: RawFd) {
    let listing = fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let open: Vec<RawFd> =
        listing.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|descriptor| *descriptor != keep) {
        // SAFETY: whatever owns these is never used or dropped again in this process.
        unsafe { libc::close(descriptor) };
    }
    // A library that prints must not write into a file that took a standard stream's number.
    for _ in 0..3 {
        std::mem::forget(File::options().read(true).write(true).open("/dev/null"));
    }
    // A scheduler sends these to every process of a job, to ask for a checkpoint.
    for signal in [libc::SIGHUP, libc::SIGUSR1, libc::SIGUSR2] {
        // SAFETY: ignoring a signal installs no handler.
        unsafe { libc::signal(signal, libc::SIG_IGN) };
    }
}
