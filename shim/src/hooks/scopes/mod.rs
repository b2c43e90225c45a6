//! Ranges and marks: NVTX's, ROCTX's, and those of the Python package.

mod nvtx;
mod roctx;

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use memtrace_format::{Handle, Scope, ScopeOp, ScopeSource, StackId};

pub(super) use self::nvtx::note_another_tool;
use super::abi::Text;
use crate::host::guarded;
use crate::lane::{self, Lane};
use crate::log;

const MOST_EARLY: usize = 64;

thread_local! {
    /// A scope does not prove that the process uses a GPU, so it cannot open the log. Those that
    /// are still open, and the last marks, wait here for the thread's first GPU call.
    static EARLY: ManuallyDrop<RefCell<Vec<Scope>>> =
        const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

#[inline]
pub(super) fn write_early(lane: &mut Lane) {
    let is_waiting =
        |early: &RefCell<Vec<_>>| early.try_borrow().is_ok_and(|early| !early.is_empty());
    if let Some(early) = EARLY.with(|early| is_waiting(early).then(|| early.take())) {
        early.iter().for_each(|scope| lane.write(scope));
    }
}

fn record(source: ScopeSource, op: ScopeOp, id: Handle, name: impl FnOnce() -> String) {
    guarded(|| {
        let mut scope =
            Scope { t: lane::now(), stack: StackId::NONE, op, source, id, name: name() };
        if !log::is_open() {
            return EARLY.with(|early| keep(&mut early.borrow_mut(), scope));
        }
        lane::with_if_open(|lane| {
            write_early(lane);
            if !matches!(op, ScopeOp::Pop | ScopeOp::End) {
                scope.stack = lane.stack();
            }
            lane.write(&scope);
        });
    });
}

fn keep(early: &mut Vec<Scope>, scope: Scope) {
    let opener = match scope.op {
        ScopeOp::Pop => ScopeOp::Push,
        ScopeOp::End => ScopeOp::Start,
        _ => {
            if early.len() == MOST_EARLY {
                early.remove(early.iter().position(|old| old.op != ScopeOp::Push).unwrap_or(0));
            }
            return early.push(scope);
        }
    };
    let opens = |old: &Scope| (old.op, old.source, old.id) == (opener, scope.source, scope.id);
    if let Some(index) = early.iter().rposition(opens) {
        early.remove(index);
        // The list has no destructor, so that it works during a thread's exit.
        early.shrink_to_fit();
    }
}

fn annotate(op: ScopeOp, id: Handle, name: impl FnOnce() -> String) {
    record(ScopeSource::Annotation, op, id, name);
}

/// Opens a scope on this thread, or with null closes the innermost.
#[unsafe(no_mangle)]
extern "C" fn memtrace_scope(name: Text) {
    let op = if name.get().is_some() { ScopeOp::Push } else { ScopeOp::Pop };
    record(ScopeSource::User, op, Handle(0), || name.to_string_lossy());
}

/// Marks the end of one turn of the program's main loop.
#[unsafe(no_mangle)]
extern "C" fn memtrace_step() {
    record(ScopeSource::User, ScopeOp::Mark, Handle(0), || "step".into());
}
