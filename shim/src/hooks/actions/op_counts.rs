//! Counts the work that `MEMTRACE_EVENTS=memory` leaves out. With no count, a set of handles that
//! is made and then used would look like one that grows to the end.

use std::cell::Cell;

use memtrace_format::{Nanos, Ops, Stream};

use crate::hooks::call::Call;
use crate::lane::{self, Lane};

/// A thread writes its count once that has grown by one part in this many, so ever more rarely.
const PRECISION: u64 = 64;

thread_local! {
    /// The ops that this thread has written, and those that it has not.
    static COUNTS: Cell<(u64, u64)> = const { Cell::new((0, 0)) };
}

impl Call {
    #[inline]
    pub(super) fn count_op(&self, stream: Stream) {
        if self.captures(stream) {
            return;
        }
        let (written, pending) = COUNTS.get();
        COUNTS.set((written, pending + 1));
        if pending >= written / PRECISION {
            lane::with_if_open(|lane| write_pending(lane, self.start));
        }
    }
}

pub(super) fn write_pending(lane: &mut Lane, t: Nanos) {
    if let (written, count @ 1..) = COUNTS.get() {
        COUNTS.set((written + count, 0));
        lane.write(&Ops { t, count });
    }
}
