//! A block of memory and the facts of its life.

use bytemuck::{Pod, Zeroable};
use memtrace_format::memory::{Account, Point};
use memtrace_format::{Address, Memory, PoolId, StackId, Stream};

use super::layers::LayerIndex;
use super::scopes::ScopeId;
use super::shapes::ShapeIndex;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flag {
    /// A block of a framework's pool.
    Tensor,
    /// Driver memory that a framework's pool is carved from.
    Segment,
    /// Its `ptr` is a handle: it is an array, or memory that has to be mapped.
    HasHandle,
    /// Freed by Python's cycle collector.
    Collected,
    /// Freed by the end of its context, not by a call of its own.
    Abandoned,
    /// Live to the end, and freed as the interpreter shut down.
    FreedInTeardown,
    /// From the folded part of a log, which does not show how it was used.
    BornInFold,
    /// Allocated during a stream capture.
    BornInCapture,
    /// Named by captured work or by a graph.
    InGraph,
    /// Its address was in a small copy to the device.
    InPointerTable,
    Exported,
    /// Live during a launch whose arguments could not be read.
    SawBlindLaunch,
    /// Live during a communication kernel that named no user block.
    SawCommunication,
    /// Another block was freed between its allocation and its first use.
    Early,
    /// Another block was allocated between its last use and its end.
    Late,
    /// Its first use is only inferred from a kernel's arguments.
    FirstUseInferred,
    LastUseInferred,
    /// Something other than a stale or doubtful kernel argument has named it.
    SurelyUsed,
    /// A tensor whose memory was unmapped under it, or a segment that was that memory.
    Slept,
    /// Not an allocation: a later stretch in which a tensor that slept has memory again.
    Woken,
    /// The log shows that gradients were off when it was made.
    NoGrad,
}

const KIND_SHIFT: u32 = 28;
const POOL_SHIFT: u32 = KIND_SHIFT - PoolId::BITS;

/// Plain data, so that it can be spilled to disk as it is.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
pub(crate) struct Block {
    pub size: u64,
    /// `size` where the request before rounding is not known.
    pub requested: u64,
    pub born: Point,
    /// `Point::NEVER` while it lives.
    pub died: Point,
    pub(super) first_use: Point,
    pub(super) last_use: Point,
    ptr: u64,
    /// With `HasHandle`, where it was first mapped, or 0. With `Tensor`, its layer and its shape.
    detail: u64,
    stream: u64,
    stack: u32,
    pub(super) free_stack: u32,
    pub(super) scope: u32,
    /// Its row in `Usages`.
    pub(super) usage: u32,
    pub dev: u32,
    /// From the top: the kind, the pool, and a bit for each `Flag`.
    flags: u32,
}

impl Block {
    pub(super) fn new(kind: Memory, dev: u32, ptr: Address, size: u64, born: Point) -> Self {
        let (died, first_use, last_use) = (Point::NEVER, Point::NEVER, Point::NEVER);
        let (ptr, flags, requested) = (ptr.0, (kind as u32) << KIND_SHIFT, size);
        Self { size, requested, born, died, first_use, last_use, ptr, dev, flags, ..Self::zeroed() }
    }

    pub(super) fn made_by(self, stack: StackId, stream: Stream, scope: ScopeId) -> Self {
        Self { stack: stack.0, stream: stream.0, scope: scope.0, ..self }
    }

    /// For an array or physical memory, its handle.
    pub fn ptr(&self) -> Address {
        Address(self.ptr)
    }

    /// For memory that has a handle, where it was first mapped.
    pub fn address(&self) -> Option<Address> {
        let address = if self.has(Flag::HasHandle) { self.detail } else { self.ptr };
        (address != 0).then_some(Address(address))
    }

    pub(super) fn map_at(&mut self, address: Address) {
        self.detail = self.address().unwrap_or(address).0;
    }

    #[inline]
    pub(super) fn set_shape_and_layer(&mut self, shape: ShapeIndex, layer: LayerIndex) {
        self.detail = u64::from(layer.0) << 32 | u64::from(shape.0);
    }

    #[inline]
    pub fn shape(&self) -> ShapeIndex {
        ShapeIndex(if self.has(Flag::Tensor) { self.detail as u32 } else { 0 })
    }

    /// The one whose `forward` made it.
    #[inline]
    pub fn layer(&self) -> LayerIndex {
        LayerIndex(if self.has(Flag::Tensor) { (self.detail >> 32) as u32 } else { 0 })
    }

    pub fn asked_for(&self) -> u64 {
        self.requested.min(self.size)
    }

    /// One past its last address.
    pub fn end(&self) -> Address {
        Address(self.ptr.saturating_add(self.size))
    }

    pub fn stream(&self) -> Stream {
        Stream(self.stream)
    }

    pub fn stack(&self) -> StackId {
        StackId(self.stack)
    }

    pub fn free_stack(&self) -> StackId {
        StackId(self.free_stack)
    }

    pub fn scope(&self) -> ScopeId {
        ScopeId(self.scope)
    }

    #[inline]
    pub fn kind(&self) -> Memory {
        // With the usual kind apart, a `match` on the result compiles to one test for it.
        match (self.flags >> KIND_SHIFT) as usize {
            kind if kind == Memory::Device as usize => Memory::Device,
            kind => Memory::ALL[kind],
        }
    }

    /// That of a tensor or a segment.
    #[inline]
    pub fn pool(&self) -> PoolId {
        PoolId::new(self.flags >> POOL_SHIFT & ((1 << PoolId::BITS) - 1)).unwrap_or_default()
    }

    /// Makes a new block a tensor or a segment.
    #[inline]
    pub(super) fn join(&mut self, pool: PoolId, role: Flag) {
        self.flags |= pool.number() << POOL_SHIFT;
        self.set(role, true);
    }

    pub fn has(&self, flag: Flag) -> bool {
        self.flags & 1 << flag as u32 != 0
    }

    pub(super) fn set(&mut self, flag: Flag, on: bool) {
        self.flags = self.flags & !(1 << flag as u32) | u32::from(on) << flag as u32;
    }

    /// A tensor that slept shows no uses, so `first_use` holds the moment of its first sleep.
    pub(super) fn set_first_sleep(&mut self, at: Point) {
        (self.first_use, self.last_use) = (at, Point::NEVER);
    }

    /// The block with its life cut at its first sleep. `None` if it was born asleep.
    pub(super) fn until_first_sleep(&self) -> Option<Self> {
        let (died, first_use, free_stack) = (self.first_use, Point::NEVER, StackId::NONE.0);
        (died != self.born).then_some(Self { died, first_use, free_stack, ..*self })
    }

    /// The block with its whole life, from its allocation to its free.
    pub(super) fn through_its_sleeps(&self) -> Self {
        Self { first_use: Point::NEVER, ..*self }
    }

    /// A stretch from `born` on in which `size` of its bytes have memory.
    pub(super) fn woken(&self, size: u64, born: Point) -> Self {
        let missing = self.size - size;
        let (requested, never) = (self.requested.saturating_sub(missing), Point::NEVER);
        let mut stretch =
            Self { size, requested, born, first_use: never, last_use: never, ..*self };
        stretch.set(Flag::Slept, false);
        stretch.set(Flag::Woken, true);
        stretch
    }

    #[inline]
    pub(super) fn is_tensor_that_slept(&self) -> bool {
        self.has(Flag::Slept) && self.has(Flag::Tensor)
    }

    /// The account whose memory it lies in. `None` for another owner's memory.
    #[inline]
    pub fn home(&self) -> Option<Account> {
        Account::of(self.kind(), self.dev)
    }

    /// Where it counts as memory that the user asked for. A segment or an import counts nowhere.
    #[inline]
    pub fn account(&self) -> Option<Account> {
        self.home().filter(|_| !self.has(Flag::Segment))
    }

    pub fn first_use(&self) -> Option<Point> {
        self.first_use.if_ever()
    }

    pub fn last_use(&self) -> Option<Point> {
        self.last_use.if_ever()
    }

    pub fn is_freed(&self) -> bool {
        self.died.if_ever().is_some()
    }

    /// Whether it is live once the record numbered `seq` has taken effect.
    pub fn is_live_at(&self, seq: u64) -> bool {
        (self.born.seq..self.died.seq).contains(&seq)
    }
}
