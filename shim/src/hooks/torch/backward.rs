//! The autograd engine's entry. Its own threads do the work, and have no frames of the caller's.

use std::ffi::c_void;

use memtrace_format::{Scope, ScopeOp, ScopeSource};

use super::interpose::interpose;
use crate::lane;

/// A `const std::vector&`, or the engine itself.
type Reference = *const c_void;

/// A `std::vector`, which is returned through memory and does not point into itself.
#[repr(C)]
struct Vector([usize; 3]);

interpose! {
    EXECUTE = [
        "_ZN5torch8autograd6Engine7executeERKSt6vectorINS0_4EdgeESaIS3_EERKS2_IN2at6TensorESaIS9_EEbbbS7_",
    ];
    fn real(
        engine: Reference, roots: Reference, inputs: Reference,
        keep: bool, create: bool, accumulate: bool, outputs: Reference,
    ) -> Vector {
        let _pass = Pass::begin();
        real()
    }

    EXECUTE_WITH_FLAG = [
        "_ZN5torch8autograd6Engine7executeERKSt6vectorINS0_4EdgeESaIS3_EERKS2_IN2at6TensorESaIS9_EEbbbS7_b",
    ];
    fn real(
        engine: Reference, roots: Reference, inputs: Reference,
        keep: bool, create: bool, accumulate: bool, outputs: Reference, flag: bool,
    ) -> Vector {
        let _pass = Pass::begin();
        real()
    }
}

/// A backward pass, which ends when this is dropped: by a return, or by an exception.
struct Pass;

impl Pass {
    fn begin() -> Option<Self> {
        let t = lane::now();
        lane::with_if_open(|lane| {
            let stack = lane.stack();
            lane.write(&Scope { t, stack, name: "backward".into(), ..scope(ScopeOp::Push) });
            Self
        })
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        let t = lane::now();
        lane::with_if_open(|lane| lane.write(&Scope { t, ..scope(ScopeOp::Pop) }));
    }
}

fn scope(op: ScopeOp) -> Scope {
    Scope { op, source: ScopeSource::Backward, ..Scope::default() }
}
