//! The models of `show` and `what-if`.

pub(crate) mod device;
pub(crate) mod memory;
pub(crate) mod pools;

use memtrace_format::Nanos;
use serde::Serialize;

use crate::base::ProcessId;
use crate::replay::Trace;

/// The process that a row is about, and the stretch that the row covers.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Covered {
    #[serde(flatten)]
    pub id: ProcessId,
    /// Set when the log outgrew its budget, and has full detail only from this time on.
    pub detail_from_ns: Option<Nanos>,
}

impl Covered {
    fn of(trace: &Trace) -> Self {
        Self { id: trace.process.clone(), detail_from_ns: trace.coverage.detail_from }
    }
}
