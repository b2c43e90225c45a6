//! The process's own life: its start, `fork`, `exec` and exit.

pub(crate) mod environment;
mod interpose;
mod objects;
mod shell;

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr;

use memtrace_format::{Ending, run};

use crate::loader::{Memory, Object};
use crate::resolve::rebind;
use crate::{clock, host, lane, loader, log, origin, sync};

unsafe extern "C" {
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    fn __cxa_at_quick_exit(handler: extern "C" fn(), library: *mut c_void) -> c_int;
}

#[used]
#[unsafe(link_section = ".init_array")]
static START: unsafe extern "C" fn(c_int, *const *const c_char) = start;

/// Runs in every preloaded process, most of which never use a GPU, so it does little.
unsafe extern "C" fn start(count: c_int, arguments: *const *const c_char) {
    // SAFETY: glibc gives constructors the arguments of `main`.
    let argument = |index| unsafe { CStr::from_ptr(*arguments.add(index)) }.to_bytes();
    host::invisibly(|| {
        clock::start();
        pass_on_run(shell::is_interactive((0..count as usize).map(argument)));
        if !loader::is_understood() {
            log::missed_library(format_args!("the dynamic loader is not one that memtrace knows"));
        }
        hide_from_race_detector();
        rebind::at_start();
        // SAFETY: the handlers live as long as the process, since the shim is never unloaded.
        unsafe {
            libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child));
            // Registered this early and for no library, it runs after every library's destructors.
            on_exit(at_exit, ptr::null_mut());
            __cxa_at_quick_exit(at_quick_exit, ptr::null_mut());
        }
    });
    host::note_start();
}

fn hide_from_race_detector() {
    // SAFETY: the search of a process that has just begun meets only objects that stay.
    let scope = Object::program(unsafe { Memory::direct() }).map(|program| program.scope());
    let find = |name| scope.iter().flatten().find_map(|object| object.function(name));
    if let Some(begin) = find(c"__tsan_ignore_thread_begin")
        && let Some(end) = find(c"__tsan_ignore_thread_end")
    {
        // SAFETY: both take and return nothing.
        host::set_race_detector(
            [begin, end]
                .map(|address| unsafe { std::mem::transmute::<usize, extern "C" fn()>(address) }),
        );
    }
}

fn pass_on_run(is_interactive: bool) {
    let origin = origin::get();
    if is_interactive {
        environment::remove(run::ID_VARIABLE);
        environment::remove(run::FOLDER_VARIABLE);
    } else {
        environment::set(run::ID_VARIABLE, &origin.tree);
        environment::set(run::FOLDER_VARIABLE, &origin.folder);
    }
}

extern "C" fn at_exit(status: c_int, _: *mut c_void) {
    host::invisibly(|| log::end(Ending::Exit, status as u8));
}

/// It is not told the status.
extern "C" fn at_quick_exit() {
    host::invisibly(|| log::end(Ending::Exit, 0));
}

extern "C" fn before_fork() {
    host::keeping_errno(loader::before_fork);
}

extern "C" fn in_parent() {
    loader::after_fork_in_parent();
}

extern "C" fn in_child() {
    sync::note_fork();
    loader::after_fork_in_child();
    lane::forget_after_fork();
}
