//! The situations whose fix depends on the framework, and the fix where it has none of its own.

use memtrace_format::HandleKind;

use crate::base::units::Bytes;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Situation<'a> {
    PageableCopies {
        to_host: bool,
    },
    TinyCopies {
        to_host: bool,
    },
    /// The process holds a context or memory on one device, but works on device `home`.
    StrayContext {
        home: u32,
    },
    /// Nothing orders an access on the `later` stream after one on the `earlier`.
    Race {
        earlier: &'a str,
        later: &'a str,
    },
    /// The pool handed a block out again while another stream still used it.
    RaceOnReuse,
    /// A request failed during a capture, while the pool's cache held enough.
    CacheInCapture,
    /// Another library's request failed, while the pool's cache held this much.
    IdleCache(Bytes),
    /// A request failed while graphs' private pools held enough.
    GraphPools,
    /// The pool stopped at this limit of its own.
    PoolLimit(Bytes),
    /// The program empties the pool's cache again and again.
    NeedlessFlush,
    /// A line empties it at every step.
    FlushEachStep,
    /// The framework's objects that each own such a handle pile up.
    KeptHandles {
        kind: HandleKind,
        /// Its compiler makes them, and not the program.
        is_compiled: bool,
    },
}

impl Situation<'_> {
    pub fn general_fix(self) -> String {
        match self {
            Self::PageableCopies { .. } => "If the host buffer is reused, pin it (`cudaMallocHost`, `hipHostMalloc`): the copy is then direct, and can overlap kernels.".into(),
            Self::TinyCopies { .. } => "Each copy has a fixed cost of microseconds. Gather the pieces in one buffer and copy it once.".into(),
            Self::StrayContext { home } => format!("Make device {home} current before this call, in every thread: a new thread starts on device 0."),
            Self::Race { earlier, later } => format!("Record an event on {earlier} after the earlier access, and make {later} wait for it. Or put both on one stream."),
            Self::RaceOnReuse => "Before the block is freed, make its own stream wait for each other stream that used it.".into(),
            Self::CacheInCapture => "The pool cannot release its cache during a graph capture. Have it do so just before the capture.".into(),
            Self::IdleCache(bytes) => format!("The pool releases its cache only for its own requests. Have it do so before this line, or make this call earlier: {bytes} lay idle."),
            Self::GraphPools => "Let graphs that never run at once share a pool, capture the largest first, or delete those that are no longer replayed.".into(),
            Self::PoolLimit(bytes) => format!("The driver was never asked: the pool stopped at {bytes} reserved. Raise or remove its limit."),
            Self::NeedlessFlush => "Remove that call: it gives no memory to the pool's own requests.".into(),
            Self::KeptHandles { .. } => "Something keeps the object that owns each one. Drop it once its work is done, or make one before the loop and reuse it.".into(),
            Self::FlushEachStep => "The pool's cache is emptied here and refilled in the next step. Remove that call: it gives no memory to the pool's own requests.".into(),
        }
    }
}

/// What the library frames inside the site say that a block is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Maker {
    /// A module that has hooks, or one of the hooks.
    HookedModule,
    Module,
    Concatenation,
    /// A clone, or a deep copy.
    Copy,
    /// A file was loaded straight onto the device.
    Loader,
    /// An operator that works on other tensors, outside any module.
    Computation,
    PinnedTensor,
    Unknown,
}

/// A cause whose fix is in the terms of the libraries that the program uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Topic {
    // What piles up from turn to turn.
    KeptGraphs,
    /// The same, though backward has run through them.
    RetainedGraphs,
    KeptKvCaches,
    KeptModels,
    KeptWeightCopies,
    KeptGradients,
    KeptPinned,
    KeptByHook,
    /// A metric made them, or is only updated nearby.
    MadeByMetric,
    KeptByMetric,
    KeptByView,
    KeptResults,
    /// They are dropped when their loop ends.
    GatheredResults,
    // The same, where a census shows the way to them.
    HeldPlainly,
    HeldAsViews,
    HeldByHook,
    HeldByCache,
    HeldByMetric,
    HeldByTraceback,
    HeldByGarbage,
    HeldByQueue,
    // One buffer that gets larger.
    Concatenated,
    LongKvCache,
    // What is held after its work has ended.
    LoadedCheckpoint,
    Traceback,
    RetiredModel,
    // The levers for plain demand.
    NeedlessGraph,
    TrainingBatch,
    Checkpointing,
    InferenceBatch,
    OptimizerState,
    OptimizerTemporaries,
    WideParameters,
    // The same, where nothing tells what the memory is for.
    /// The request is as large as a live block, which its result may be about to replace.
    ResultBesideInput,
    Demand,
    // A pool that reserves far more than is in use.
    StreamForEachCall,
    DeferredFrees,
}
