//! The process's own life: its start, `fork`, `exec` and exit.

extern "C" fn start() {
    crate::clock::start();
    // SAFETY: the handler lives as long as the process, since the shim is never unloaded.
    unsafe { libc::pthread_atfork(None, None, Some(after_fork_in_child)) };
}

#[used]
#[unsafe(link_section = ".init_array")]
static START: extern "C" fn() = start;

extern "C" fn after_fork_in_child() {
    crate::sync::note_fork();
    crate::lane::forget_after_fork();
}
