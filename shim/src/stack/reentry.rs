//! How a hook came to be entered on a thread that was last seen inside another.
//!
//! This may run in a signal handler, with the thread's lane in any state. So it uses libgcc's
//! unwinder, which needs no memory.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;

use crate::loader;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reentry {
    /// The first call has made this one, as a library calls its own exports.
    Nested,
    /// A signal handler has interrupted the first call.
    Handler,
    /// The thread has jumped out of the first call, as by `siglongjmp`.
    Abandoned,
}

/// No library's call takes more stack than this, so frames further apart are on different stacks.
const DEEPEST_CALL: usize = 8 << 20;

/// `outer` and `own` are the addresses of the same local variable, in the two calls of one function.
pub(crate) fn reentry(outer: usize, own: usize) -> Reentry {
    if is_on_signal_stack(own) && !is_on_signal_stack(outer) {
        return Reentry::Handler;
    }
    if outer <= own || outer - own > DEEPEST_CALL {
        return Reentry::Abandoned;
    }
    let mut walk = Walk { outer, own, ..Walk::default() };
    // SAFETY: `step` takes the walk, which outlives the call.
    loader::in_system_unwinder(|| unsafe { _Unwind_Backtrace(step, (&raw mut walk).cast()) });
    // Code with no unwind tables, such as another tool's trampoline, ends a walk early.
    walk.verdict.unwrap_or(if walk.has_signal { Reentry::Handler } else { Reentry::Nested })
}

fn is_on_signal_stack(address: usize) -> bool {
    let mut stack = MaybeUninit::<libc::stack_t>::zeroed();
    // SAFETY: the call only fills in `stack`, of which all zeros is a valid value.
    let stack = unsafe {
        libc::sigaltstack(std::ptr::null(), stack.as_mut_ptr());
        stack.assume_init()
    };
    address.wrapping_sub(stack.ss_sp.addr()) < stack.ss_size
}

unsafe extern "C" {
    fn _Unwind_Backtrace(
        step: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int,
        data: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetCFA(context: *mut c_void) -> usize;
    fn _Unwind_GetRegionStart(context: *mut c_void) -> usize;
    fn _Unwind_GetIPInfo(context: *mut c_void, is_interrupted: &mut c_int) -> usize;
}

#[derive(Default)]
struct Walk {
    outer: usize,
    own: usize,
    /// The function of the last frame, and of the frame that holds `own`.
    last_function: usize,
    own_function: Option<usize>,
    has_signal: bool,
    verdict: Option<Reentry>,
}

/// Takes a frame by its lowest address, which says whether the last one held either variable.
unsafe extern "C" fn step(context: *mut c_void, walk: *mut c_void) -> c_int {
    const GO_ON: c_int = 0;
    const STOP: c_int = 4;
    let mut is_interrupted = 0;
    // SAFETY: the context is libgcc's, and `walk` is as `reentry` gave it.
    let (walk, lowest, function) = unsafe {
        _Unwind_GetIPInfo(context, &mut is_interrupted);
        (&mut *walk.cast::<Walk>(), _Unwind_GetCFA(context), _Unwind_GetRegionStart(context))
    };
    if lowest > walk.outer {
        walk.verdict = Some(match walk.own_function == Some(walk.last_function) {
            true if walk.has_signal => Reentry::Handler,
            true => Reentry::Nested,
            false => Reentry::Abandoned,
        });
        return STOP;
    }
    if lowest > walk.own {
        walk.own_function.get_or_insert(walk.last_function);
    }
    walk.has_signal |= is_interrupted != 0;
    walk.last_function = function;
    GO_ON
}
