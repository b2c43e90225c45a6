//! What an input set out to record. Whatever it leaves out cannot be judged from it.

use memtrace_format::{Header, Nanos};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Coverage {
    /// Calls to the driver's allocator. A snapshot has only a framework's history of its pool.
    pub driver_calls: bool,
    /// Launches, copies and waits.
    pub ops: bool,
    /// The making and the end of streams, events, graphs, modules and pools.
    pub handles: bool,
    /// The device's own time for each op.
    pub device_times: bool,
    pub stacks: bool,
    /// An old snapshot has only an order. Set by the replay.
    pub times: bool,
    /// Whether gradients were on for each tensor. Set by the replay.
    pub grad_mode: bool,
    /// Censuses of Python's references were asked for.
    pub holders: bool,
    /// Where every event is known from, in a log that outgrew its budget. Set by the replay.
    pub detail_from: Option<Nanos>,
}

impl Coverage {
    pub const SNAPSHOT: Self = Self {
        driver_calls: false,
        ops: false,
        handles: false,
        device_times: false,
        stacks: true,
        times: true,
        grad_mode: false,
        holders: false,
        detail_from: None,
    };

    pub fn of(header: &Header) -> Self {
        Self {
            driver_calls: true,
            ops: header.variable("MEMTRACE_EVENTS") != Some("memory"),
            handles: header.handles,
            device_times: header.variable("MEMTRACE_GPU_TIME") == Some("1"),
            stacks: header.variable("MEMTRACE_STACKS") != Some("none"),
            times: true,
            grad_mode: false,
            holders: header.variable("MEMTRACE_HOLDERS") == Some("1"),
            detail_from: None,
        }
    }

    pub fn is_snapshot(self) -> bool {
        !self.driver_calls
    }

    /// The user chose to record no ops.
    pub fn leaves_out_ops(self) -> bool {
        self.driver_calls && !self.ops
    }
}
