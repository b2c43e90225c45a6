//! The distinct types that records are made of.

use serde_json::Value;
use smallvec::SmallVec;

use super::cursor::Cursor;
use super::digits::hexadecimal_digits;
use super::field::{Field, Sink};

/// Nanoseconds on the monotonic clock since the header's `start_us`.
pub type Nanos = u64;

/// Addresses found among a kernel's arguments or in a small copy.
pub type Pointers = SmallVec<[Address; 6]>;
pub type FewPointers = SmallVec<[Address; 2]>;

/// A 64-bit value, written as a hexadecimal string because JSON tools round large numbers.
macro_rules! word {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(transparent)]
        pub struct $name(pub u64);

        impl Field for $name {
            #[inline(always)]
            fn write(&self, out: &mut impl Sink) {
                write_word(self.0, out);
            }

            #[inline(always)]
            fn scan(cursor: &mut Cursor) -> Option<Self> {
                cursor.hexadecimal().map(Self)
            }

            fn from_json(value: &Value) -> Option<Self> {
                u64::from_str_radix(value.as_str()?.strip_prefix("0x")?, 16).ok().map(Self)
            }
        }
    )*};
}

#[inline(never)]
fn write_word(word: u64, out: &mut impl Sink) {
    let count = (word | 1).ilog2() as usize / 4 + 1;
    let leading = word << (64 - 4 * count);
    let [high, low] = [leading >> 32, leading].map(|half| hexadecimal_digits(half as u32));
    out.put(b"\"0x");
    out.put_prefix(&(u128::from(high) | u128::from(low) << 64).to_le_bytes(), count);
    out.put(b"\"");
}

word! {
    /// A device or host address. For an array or physical memory, its handle.
    Address;
    /// An opaque handle of the GPU's API: an event, a pool, an executable graph.
    Handle;
    /// A stream's handle, the same whichever API, or per-thread variant of a call, named it.
    Stream;
    /// An offset into a module, a Python line, or the address of code that is in no module.
    Place;
}

impl Stream {
    /// The legacy default stream, which orders itself with every blocking stream.
    pub const LEGACY: Self = Self(0);
    /// The default stream of the thread that wrote the record.
    pub const PER_THREAD: Self = Self(2);
}

/// The number that a definition gives to a thing, unique in its process. Zero means "none".
macro_rules! id {
    ($($(#[$doc:meta])* $name:ident $({ $($more:item)* })?;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $name {
            pub const NONE: Self = Self(0);
        }

        impl Field for $name {
            #[inline(always)]
            fn write(&self, out: &mut impl Sink) {
                self.0.write(out);
            }

            #[inline(always)]
            fn scan(cursor: &mut Cursor) -> Option<Self> {
                u32::scan(cursor).map(Self)
            }

            fn from_json(value: &Value) -> Option<Self> {
                u32::from_json(value).map(Self)
            }

            $($($more)*)?
        }
    )*};
}

id! {
    StackId {
        fn each_stack(&self, visit: &mut impl FnMut(u32)) {
            visit(self.0);
        }
    };
    KernelId;
    /// A `module` or a `code` record: the two share one series of numbers.
    CodeId;
    /// A context other than the device's primary one.
    ContextId;
    ShapeId;
    LayerId;
}

/// One of a process's framework pools.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PoolId(u8);

impl PoolId {
    /// PyTorch's caching allocator, which a record means where it names no pool.
    pub const DEFAULT: Self = Self(0);
    /// An id fits in this many bits, so that a block has room for it.
    pub const BITS: u32 = 4;

    pub const fn new(number: u32) -> Option<Self> {
        if number >> Self::BITS == 0 { Some(Self(number as u8)) } else { None }
    }

    pub fn number(self) -> u32 {
        self.0.into()
    }
}

impl Field for PoolId {
    fn write(&self, out: &mut impl Sink) {
        self.number().write(out);
    }

    fn scan(cursor: &mut Cursor) -> Option<Self> {
        Self::new(u32::scan(cursor)?)
    }

    fn from_json(value: &Value) -> Option<Self> {
        Self::new(u32::from_json(value)?)
    }
}

/// A closed set of words. The first is the default.
macro_rules! choice {
    ($($(#[$doc:meta])* $name:ident {
        $(#[$first_doc:meta])* $first:ident = $first_word:literal,
        $($(#[$variant_doc:meta])* $variant:ident = $word:literal,)*
    })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name {
            $(#[$first_doc])* #[default] $first,
            $($(#[$variant_doc])* $variant,)*
        }

        impl $name {
            pub const ALL: &[Self] = &[Self::$first, $(Self::$variant),*];

            pub fn word(self) -> &'static str {
                match self {
                    Self::$first => $first_word,
                    $(Self::$variant => $word,)*
                }
            }

            fn from_word(word: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|choice| choice.word() == word)
            }
        }

        impl Field for $name {
            #[inline]
            fn write(&self, out: &mut impl Sink) {
                out.put(b"\"");
                out.put(self.word().as_bytes());
                out.put(b"\"");
            }

            #[inline]
            fn scan(cursor: &mut Cursor) -> Option<Self> {
                Self::from_word(cursor.plain_string()?)
            }

            fn from_json(value: &Value) -> Option<Self> {
                Self::from_word(value.as_str()?)
            }
        }
    )*};
}

choice! {
    /// What sort of memory a call gives or takes.
    Memory {
        /// Plain or pitched device memory.
        Device = "device",
        Managed = "managed",
        /// Page-locked host memory that the driver allocated.
        Pinned = "pinned",
        /// The program's own host memory, page-locked.
        Registered = "registered",
        /// From one of the driver's stream-ordered pools.
        Pooled = "pooled",
        /// Taken by a graph's allocation node, at a launch.
        Graph = "graph",
        /// An array. It has a handle and no address.
        Array = "array",
        /// Physical memory of the virtual-memory API. It has a handle, and `map` gives addresses.
        Physical = "physical",
        /// Another owner's memory, opened here.
        Imported = "imported",
    }

    Direction {
        /// The call does not say: the addresses do.
        ByAddress = "by_address",
        ToDevice = "to_device",
        ToHost = "to_host",
        OnDevice = "on_device",
        OnHost = "on_host",
    }

    /// A call that orders work, or makes or ends what does. Only successful calls are logged.
    Ordering {
        /// The host waited for `stream`, or a query found it done.
        StreamSync = "stream_sync",
        /// The host waited for `event`, or a query found it done.
        EventSync = "event_sync",
        DeviceSync = "device_sync",
        EventRecord = "event_record",
        /// `stream` waits for `event`.
        StreamWait = "stream_wait",
        StreamCreate = "stream_create",
        /// A stream that is not ordered with the legacy stream.
        NonBlockingStreamCreate = "non_blocking_stream_create",
        StreamDestroy = "stream_destroy",
        EventDestroy = "event_destroy",
        /// Ordering that the log cannot describe: stream memory operations, IPC events, semaphores.
        Unfollowed = "unfollowed",
    }

    ScopeOp {
        /// Opens a scope that nests on its thread.
        Push = "push",
        Pop = "pop",
        /// Opens a range that any thread may end, by `id`.
        Start = "start",
        End = "end",
        Mark = "mark",
    }

    /// Who made a scope. Each source nests on its own.
    ScopeSource {
        /// NVTX or ROCTX.
        Annotation = "annotation",
        /// PyTorch's `record_function`, which includes `Optimizer.step#...`.
        Torch = "torch",
        /// A backward pass. Its stack is the caller's.
        Backward = "backward",
        /// `memtrace.scope()`, or as a mark `memtrace.step()`.
        User = "user",
        /// A framework runs a compiled function or an operator. Its stack is the caller's.
        Execution = "execution",
    }

    /// What a chunk holds. A log that never outgrew its budget has only the first.
    Role {
        Events = "events",
        /// Definitions from chunks that were folded.
        Kept = "kept",
        /// The thinned stretch.
        State = "state",
        /// One `fold` record.
        Commit = "commit",
    }

    /// Why a census was taken.
    Occasion {
        Growth = "growth",
        Failure = "failure",
        Exit = "exit",
    }

    /// What lies on the way from a name to a tensor, where that decides the fix.
    Via {
        /// Only attributes and containers.
        Plain = "plain",
        Closure = "closure",
        Hook = "hook",
        Cache = "cache",
        /// The state of a metric of torchmetrics.
        Metric = "metric",
        Traceback = "traceback",
        /// A cycle that no name reaches.
        Garbage = "garbage",
        /// Native code, or an expression that is being worked out. There is no path.
        Unnamed = "unnamed",
    }

    Ending {
        Exit = "exit",
        /// The process is about to become another program. Later records mean that this failed.
        Exec = "exec",
    }

    /// A free that the driver refused, or an access to a freed block.
    Fault {
        DoubleFree = "double_free",
        FreeAfterContext = "after_context",
        InteriorFree = "interior_pointer",
        WrongFunction = "wrong_function",
        NeverAllocated = "unknown_pointer",
        ReadAfterFree = "read",
        WriteAfterFree = "write",
    }

    /// An object of the GPU's API that takes memory which no allocation shows.
    HandleKind {
        Stream = "stream",
        Pool = "pool",
        GraphExec = "graph_exec",
        Graph = "graph",
        Module = "module",
        /// A module that belongs to no context.
        Library = "library",
        Event = "event",
    }
}

impl ScopeSource {
    /// The caller waits while the framework's own threads do its work.
    #[inline]
    pub fn has_workers(self) -> bool {
        matches!(self, Self::Backward | Self::Execution)
    }
}
