//! What a log must hold before the absence of a kind of finding means anything.

use serde::{Deserialize, Serialize};

use crate::replay::Trace;

/// Why a kind of finding could not be looked for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Unmeasured {
    pub why: String,
    /// An option asked for this kind, as `--between` does, so that every gate needs it.
    pub requested: bool,
}

impl Unmeasured {
    pub(crate) fn because(why: impl Into<String>) -> Self {
        Self { why: why.into(), requested: false }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Need {
    /// Calls to the driver's allocator.
    DriverCalls,
    /// Launches, copies and waits, if the program made any.
    Ops,
    /// The making and the end of streams, events, graphs, modules and pools.
    Handles,
    /// At least one launch.
    Launches,
    /// Launches that show which blocks they use.
    Uses,
    /// The blocks inside the pools that hold most of the peak.
    PoolContents,
    /// The size of each device.
    Capacity,
    /// The process's own exit.
    Exit,
}

impl Need {
    /// Why the trace does not meet it.
    pub(super) fn lack(self, trace: &Trace) -> Option<&'static str> {
        let (totals, is_snapshot) = (&trace.totals, trace.coverage.is_snapshot());
        let mut devices = trace.accounts.devices();
        match self {
            Self::DriverCalls | Self::Handles | Self::Ops | Self::Launches | Self::Uses
                if is_snapshot =>
            {
                Some("a snapshot holds only its framework's pool")
            }
            Self::Ops | Self::Launches | Self::Uses if !trace.coverage.ops => {
                Some("MEMTRACE_EVENTS=memory leaves out launches and copies")
            }
            Self::Handles if !trace.coverage.handles => {
                Some("the shim that wrote this log did not record handles")
            }
            Self::Launches | Self::Uses if totals.launches == 0 => {
                Some("there are no kernel launches")
            }
            Self::Uses if totals.blind_launches >= totals.launches => {
                Some("no launch's arguments could be read")
            }
            Self::PoolContents if trace.is_mostly_opaque() => {
                Some("most of the peak is in a pool whose blocks cannot be seen")
            }
            Self::Capacity if devices.any(|dev| totals.capacity(dev).is_none()) => {
                Some("the size of the device is not known")
            }
            Self::Exit if trace.is_cut => Some("--until ends the stretch before the exit"),
            Self::Exit if trace.health.ending.is_none() => Some("the log has no exit"),
            _ => None,
        }
    }
}
