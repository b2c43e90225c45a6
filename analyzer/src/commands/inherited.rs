//! What this process was started with and Rust's runtime changed before `main`: it ignores
//! `SIGPIPE`, and opens `/dev/null` in place of a closed standard stream.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::OnceLock;

#[derive(Clone, Copy)]
struct Inherited {
    ignores_sigpipe: bool,
    /// By descriptor.
    is_closed: [bool; 3],
}

static INHERITED: OnceLock<Inherited> = OnceLock::new();

/// The loader calls what is in this section before it starts the runtime.
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = remember;

extern "C" fn remember() {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only reads the old.
    let ignores_sigpipe = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGPIPE, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    };
    // SAFETY: `F_GETFD` only reads a descriptor's flags.
    let is_closed = [0, 1, 2].map(|stream| unsafe { libc::fcntl(stream, libc::F_GETFD) } == -1);
    _ = INHERITED.set(Inherited { ignores_sigpipe, is_closed });
}

/// Has `command` start as it would have in this process's place.
pub(super) fn pass_on(command: &mut Command) -> &mut Command {
    let Some(&Inherited { ignores_sigpipe, is_closed }) = INHERITED.get() else { return command };
    let restore = move || {
        // `Command` has just reset it to the default.
        if ignores_sigpipe {
            // SAFETY: ignoring a signal installs no handler.
            unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
        }
        for (stream, _) in (0..).zip(is_closed).filter(|(_, is_closed)| *is_closed) {
            // SAFETY: the descriptor stays open until this program is replaced.
            unsafe { libc::fcntl(stream, libc::F_SETFD, libc::FD_CLOEXEC) };
        }
        Ok(())
    };
    // SAFETY: `restore` makes only calls that are safe between `fork` and `exec`.
    unsafe { command.pre_exec(restore) }
}
