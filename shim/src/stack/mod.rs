//! Turns the calling thread's stack into an id.

pub(crate) mod python;

use std::sync::atomic::{AtomicU64, Ordering};

use memtrace_format::{CodeId, Place, Stack, StackId};

use crate::log::{Writer, ids};

static UNLOADS: AtomicU64 = AtomicU64::new(0);

/// Changes whenever a library may have been unloaded, so that cached code addresses are stale.
#[inline]
pub(crate) fn unloads() -> u64 {
    UNLOADS.load(Ordering::Acquire)
}

#[derive(Default)]
pub(crate) struct Stacks {
    python: python::Walker,
}

impl Stacks {
    pub(crate) fn current(&mut self, log: &mut Writer) -> StackId {
        self.python.key(128, &mut Vec::new(), log);
        let python = self.python.frames(128, log);
        let mut frames: Vec<_> = python.iter().map(|f| (f.code, Place(f.line.into()))).collect();
        backtrace::trace(|frame| {
            frames.push((CodeId::NONE, Place(frame.ip() as u64)));
            true
        });
        let id = ids::stack();
        log.write(&Stack { id, frames });
        id
    }
}
