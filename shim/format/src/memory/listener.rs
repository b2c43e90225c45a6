//! What the rules tell the owner of a `State`.

use super::accounts::Account;
use super::state::{Block, State};
use crate::collections::Slot;
use crate::{Address, Nanos, PoolId, StackId, Stream};

/// For a new block the order is `data`, `started`, `entered_use`, `allocated`. For its end it is
/// `left_use`, `ended`.
pub trait Listener {
    /// What the listener keeps with each live block.
    type Data;

    fn state(&mut self) -> &mut State<Self::Data>;

    /// The block may yet turn out to be one more reference to another, and is then dropped.
    fn data(&mut self, block: &Block, request: &Request) -> Self::Data;

    /// Its life begins. No peak includes it yet.
    fn started(&mut self, slot: Slot, request: &Request);

    /// All totals include it.
    fn allocated(&mut self, slot: Slot);

    /// Its `backed` bytes were added to what its account has in use.
    fn entered_use(&mut self, slot: Slot, account: Account);

    /// Its bytes were taken out of use. Unless `is_fall`, the level did not really fall: they
    /// should never have counted, or more bytes replace them at once.
    fn left_use(&mut self, slot: Slot, account: Account, is_fall: bool);

    fn changed(&mut self, slot: Slot, change: Change);

    /// No total includes it. It stays readable until the next block begins.
    fn ended(&mut self, slot: Slot, end: End);

    /// What is live now makes a new peak.
    #[inline]
    fn peaked(&mut self, _peak: Peak) {}
}

/// What a record says of a new block, besides what the rules need.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub stack: StackId,
    pub stream: Stream,
    /// The size before rounding.
    pub requested: u64,
    /// Time in the driver's call.
    pub dur: Nanos,
}

/// What happened to a block that lives on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    /// It is a pool's segment, and so never was in use. It counted in this account until now.
    BecameSegment(Option<Account>),
    Referenced,
    /// A reference was given up, and another or a mapping keeps it.
    Released,
    /// With `joined_pool`, the mapping is what made it a segment.
    Mapped {
        ptr: Address,
        size: u64,
        joined_pool: bool,
    },
    Unmapped {
        ptr: Address,
        size: u64,
    },
    /// A segment was unmapped under live tensors.
    Slept,
    /// A tensor's `backed` bytes were these. They are out of use, and the new ones not yet in.
    Backing {
        before: u64,
    },
    /// Its address may now be used unseen.
    Exported,
}

/// How a block ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum End {
    Freed {
        stack: StackId,
        dur: Nanos,
    },
    /// This was its last mapping, and it had no handle left.
    Unmapped {
        ptr: Address,
        size: u64,
    },
    /// Its context ended, at this stack.
    WithContext(StackId),
    /// Its address was handed out again, so the log lacks its free.
    Displaced,
}

impl End {
    #[inline]
    pub fn stack(self) -> StackId {
        match self {
            Self::Freed { stack, .. } | Self::WithContext(stack) => stack,
            Self::Unmapped { .. } | Self::Displaced => StackId::NONE,
        }
    }

    /// Time in the driver's call.
    #[inline]
    pub fn dur(self) -> Nanos {
        if let Self::Freed { dur, .. } = self { dur } else { 0 }
    }

    #[inline]
    pub(super) fn counts_as_free(self) -> bool {
        matches!(self, Self::Freed { .. } | Self::Unmapped { .. })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Peak {
    Driver(Account),
    InUse(Account),
    /// Of a pool on a device.
    Tensors(u32, PoolId),
    Reserved(u32, PoolId),
}
