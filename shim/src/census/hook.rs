//! The two moments of a census: a framework's taking the GIL back, and the interpreter's exit.

use std::mem::transmute;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use memtrace_format::Occasion;
use once_cell::race::OnceBool;

use super::api::{self, Python};
use super::roots::Roots;
use super::schedule::SCHEDULE;
use super::tensors;
use crate::host::guarded;
use crate::loader::{Memory, Object, Reference};
use crate::stack::python::interpreter;
use crate::{lane, log};

const RESTORE_THREAD: &std::ffi::CStr = c"PyEval_RestoreThread";

static REAL: AtomicUsize = AtomicUsize::new(0);
static AWAITS_EXIT: AtomicBool = AtomicBool::new(false);

/// Returns whether there can be censuses. If not, the log says why.
#[inline]
pub(super) fn install(version: fn() -> Option<String>) -> bool {
    static INSTALLED: OnceBool = OnceBool::new();
    INSTALLED.get_or_init(|| is_done(redirect(version())))
}

/// The same for a framework that calls `take_any_due` itself.
#[inline]
pub(super) fn is_possible() -> bool {
    static IS_POSSIBLE: OnceBool = OnceBool::new();
    IS_POSSIBLE.get_or_init(|| is_done(check_python()))
}

fn is_done(result: Result<(), String>) -> bool {
    result.inspect_err(|why| _ = lane::with(|lane| lane.note("holders", why))).is_ok()
}

fn lacks() -> String {
    "this build of Python or PyTorch lacks what a census needs".into()
}

fn check_python() -> Result<(), String> {
    let interpreter = interpreter::get().ok_or("the program does not run Python")?;
    interpreter.internals.as_ref().map_err(Clone::clone)?;
    // It clears a frame's locals before it unlinks the frame, and PyTorch lets go of the GIL there.
    if interpreter.version.starts_with("3.11.0") {
        return Err("a census is not safe on Python 3.11.0: use a later 3.11".into());
    }
    api::find().map(drop).ok_or_else(lacks)
}

/// An export would not do: the program's own executable may define the function.
#[cold]
fn redirect(version: Option<String>) -> Result<(), String> {
    check_python()?;
    tensors::check_version(version.as_deref())?;
    REAL.store(interpreter::symbol(RESTORE_THREAD).ok_or_else(lacks)?, Ordering::Release);

    let library = Object::with_file_name(Memory::checked(), "libtorch_python.so").pop();
    let (library, symbols) = library.and_then(|it| Some((it, it.symbols()?))).ok_or_else(lacks)?;
    let wanted = symbols.import(RESTORE_THREAD).ok_or_else(lacks)?;
    let references = symbols.calls().chain(symbols.data_references());
    let ours = restore_thread as extern "C-unwind" fn(usize) as usize;
    // SAFETY: Python never unloads an extension, the loader is long done with this one, and `ours`
    // does all that the real function does.
    let store = |it: Reference| unsafe { library.store(it.place, ours) };
    let stored = references.filter(|it| it.symbol == wanted).filter_map(store).count();
    (stored > 0).then_some(()).ok_or_else(lacks)
}

/// Python may end the thread inside the real call, by unwinding, so nothing here has a destructor.
extern "C-unwind" fn restore_thread(state: usize) {
    // SAFETY: `redirect` stored that function's address before it installed this one.
    unsafe { transmute::<usize, extern "C-unwind" fn(usize)>(REAL.load(Ordering::Acquire))(state) };
    // SAFETY: the real function has taken the GIL.
    unsafe { take_any_due() };
}

/// # Safety
/// The caller holds the GIL, and no lock that Python code could want.
#[inline]
pub(super) unsafe fn take_any_due() {
    if !AWAITS_EXIT.load(Ordering::Relaxed) || SCHEDULE.if_used().is_some_and(|it| it.is_due()) {
        with_python(|python| {
            if !AWAITS_EXIT.swap(true, Ordering::Relaxed) {
                python.call_at_exit(at_exit);
                Roots::find(python).remember_scripts();
            }
            SCHEDULE.take_due().into_iter().for_each(|occasion| super::take(python, occasion));
        });
    }
}

extern "C" fn at_exit(_: usize, _: usize) -> usize {
    if SCHEDULE.live_bytes() > 0 {
        with_python(|python| super::take(python, Occasion::Exit));
    }
    // SAFETY: Python calls this with the GIL.
    unsafe { api::none() }
}

#[cold]
fn with_python(work: impl FnOnce(Python)) {
    if log::is_open() {
        // SAFETY: both callers have the GIL.
        guarded(|| unsafe { Python::with(work) });
    }
}
