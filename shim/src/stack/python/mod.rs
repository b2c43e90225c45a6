//! The calling thread's Python frames.

use memtrace_format::CodeId;

use crate::log::Writer;

pub(super) struct Frame {
    pub code: CodeId,
    pub line: u32,
    /// An address inside the native stack frame of the interpreter call that runs this frame.
    /// `None` where the interpreter makes one native call for each Python frame.
    pub stack_address: Option<usize>,
}

/// One lane's walker, with the `code` records that the lane has defined.
#[derive(Default)]
pub(super) struct Walker {}

impl Walker {
    /// Appends words that identify the innermost `depth` frames. Runs for every event.
    pub(super) fn key(&mut self, _depth: usize, _key: &mut Vec<u64>, _log: &mut Writer) {}

    /// The frames that `key` has just described, innermost first. Runs once for each new stack.
    pub(super) fn frames(&mut self, _depth: usize, _log: &mut Writer) -> Vec<Frame> {
        Vec::new()
    }

    /// Whether a return address is in the interpreter's evaluation function.
    pub(super) fn is_eval(&self, _return_address: usize) -> bool {
        false
    }
}
