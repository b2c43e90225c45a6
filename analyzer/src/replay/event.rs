//! What the replay tells its observers.

use std::sync::Arc;

use memtrace_format::collections::Slot;
use memtrace_format::{Address, Nanos, Record, StackId, Stream};

use super::changes::{Change, Changes};
use super::kernels::KernelIndex;
use super::scopes::{ScopeCall, ScopeId};
use super::{Block, Replay, Trace};

/// Watches a process in two passes. `observe` sees the log as it is read, when sites and steps are
/// not yet known. `on_alloc` and `on_free` then see every block again in order, with its whole
/// life.
///
/// An observer keeps totals, never the events.
pub(crate) trait Observer {
    /// Asked before each pass. Only these topics are delivered.
    fn topics(&self) -> Topics;

    fn observe(&mut self, _event: &Event, _replay: &Replay) {}

    /// Called between the passes.
    fn prepare(&mut self, _trace: &Trace) {}

    /// Blocks that were already live at `trace.start` come first.
    fn on_alloc(&mut self, _block: &Block, _trace: &Trace) {}

    fn on_free(&mut self, _block: &Block, _trace: &Trace) {}

    /// Calls `on_alloc` and `on_free`. Each observer has its own copy of this, with those two
    /// inlined.
    fn follow(&mut self, changes: &Changes, trace: &Trace) {
        for &change in &changes.order {
            match change {
                Change::Allocated(slot) => self.on_alloc(&changes.blocks[slot], trace),
                Change::Freed(slot) => self.on_free(&changes.blocks[slot], trace),
            }
        }
    }
}

impl Observer for () {
    fn topics(&self) -> Topics {
        Topics::empty()
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct Topics: u16 {
        /// `Allocated` and `Freed`, for memory from the driver.
        const DRIVER_BLOCKS = 1;
        /// `Allocated` and `Freed`, for tensors.
        const TENSORS = 1 << 1;
        const BLOCKS = Self::DRIVER_BLOCKS.bits() | Self::TENSORS.bits();
        /// `Op`, where `Op::is_plain_launch`.
        const PLAIN_LAUNCHES = 1 << 2;
        /// `Op`, for a copy, a memset, a graph or a marked kernel.
        const OTHER_OPS = 1 << 3;
        const OPS = Self::PLAIN_LAUNCHES.bits() | Self::OTHER_OPS.bits();
        const TIMES = 1 << 4;
        const SCOPES = 1 << 5;
        const RECORDS = 1 << 6;
        /// `Observer::on_alloc`.
        const ALLOCS = 1 << 7;
        /// `Observer::on_alloc` and `Observer::on_free`.
        const LIFETIMES = Self::ALLOCS.bits() | 1 << 8;
        /// With either of those: blocks as `Trace::each_allocation` gives them.
        const WHOLE_LIVES = 1 << 9;
    }
}

/// The replay's totals already include the event. Before the stretch that was asked for, only
/// blocks and records are delivered, so that state can be built: see `Replay::in_stretch`.
#[derive(Debug)]
pub(crate) enum Event<'a> {
    Allocated {
        block: &'a Block,
        record: &'a Record,
    },
    /// `record` is what ended it: a free, an unmap or a context's end.
    Freed {
        block: &'a Block,
        record: &'a Record,
    },
    /// The blocks that it touches still show their previous use.
    Op(&'a Op<'a>),
    /// The device's time for an earlier op.
    Timed {
        work: &'a Work,
        start: Option<Nanos>,
        dur: Nanos,
    },
    ScopeClosed(&'a ScopeCall),
    /// Any record that is no successful allocation or free, op, device time or stack. It comes
    /// before the blocks that it frees.
    Record(&'a Record),
}

#[derive(Debug)]
pub(crate) struct Op<'a> {
    pub work: Work,
    pub record: &'a Record,
    pub accesses: &'a [Access],
    /// The name from a `sanitizer-op:` mark.
    pub label: Option<&'a str>,
}

impl Op<'_> {
    /// A kernel whose accesses are all inferred. Most ops are these.
    #[inline]
    pub fn is_plain_launch(&self) -> bool {
        matches!(self.work.kind, WorkKind::Launch { .. }) && self.label.is_none()
    }
}

/// What is remembered of an op until its device time arrives.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Work {
    pub kind: WorkKind,
    pub stack: StackId,
    pub scope: ScopeId,
    pub dev: u32,
    pub stream: Stream,
    /// When the call began, and the time in it.
    pub t: Nanos,
    pub dur: Nanos,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WorkKind {
    Launch {
        kernel: KernelIndex,
        grid: [u32; 3],
        block: [u32; 3],
        shared: u32,
    },
    Copy {
        from: Side,
        to: Side,
        bytes: u64,
    },
    Set {
        bytes: u64,
    },
    Graph,
    /// A `sanitizer-op:` mark that names its own stream.
    Mark,
}

/// One end of a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Side {
    Device(u32),
    Managed,
    Pinned,
    Pageable,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Access {
    pub ptr: Address,
    /// The bytes touched; 0 when inferred.
    pub size: u64,
    pub mode: Mode,
    /// Set when the bytes are not one run.
    pub pitch: Option<Pitch>,
    /// The live user block or import that `ptr` lies in: see `Replay::block`.
    pub block: Option<Slot>,
    /// The name that a `sanitizer-op:` mark gave it.
    pub alias: Option<Arc<str>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Read,
    Write,
    /// A kernel argument points there. It may be stale, and says nothing of the extent.
    Inferred,
    /// Likewise, and there is reason to think it stale. That alone does not make a block used.
    Doubtful,
}

impl Mode {
    pub fn is_inferred(self) -> bool {
        matches!(self, Self::Inferred | Self::Doubtful)
    }
}

/// Layers of `rows` runs of `width` bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Pitch {
    pub width: u64,
    pub rows: u64,
    pub row_pitch: u64,
    pub layer_pitch: u64,
}

impl Access {
    pub fn new(ptr: Address, size: u64, mode: Mode) -> Self {
        Self { ptr, size, mode, pitch: None, block: None, alias: None }
    }
}

/// The observers of one pass, sorted by topic so that an event costs nothing to the others.
pub(crate) struct Observers<'a, 'o> {
    observers: &'a mut [&'o mut dyn Observer],
    by_topic: [Vec<usize>; 7],
}

impl<'a, 'o> Observers<'a, 'o> {
    pub fn new(observers: &'a mut [&'o mut dyn Observer]) -> Self {
        let by_topic = std::array::from_fn(|bit| {
            let wants = |&index: &usize| {
                observers[index].topics().contains(Topics::from_bits_retain(1 << bit))
            };
            (0..observers.len()).filter(wants).collect()
        });
        Self { observers, by_topic }
    }

    #[inline]
    pub(super) fn notify(&mut self, topic: Topics, event: &Event, replay: &Replay) {
        for &index in &self.by_topic[topic.bits().trailing_zeros() as usize] {
            self.observers[index].observe(event, replay);
        }
    }
}
