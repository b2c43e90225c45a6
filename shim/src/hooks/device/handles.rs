//! Who made each live stream, event, graph, module and pool.
//!
//! A `destroy` record repeats that, so that a folded log need not list the live handles.

use std::hash::BuildHasher;
use std::sync::Mutex;

use memtrace_format::{Destroy, Handle, HandleKind, Nanos, StackId};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::DeviceContext;
use crate::hooks::queries::Api;
use crate::sync::{Locked, PerProcess, lock};

/// So that threads seldom meet, and no table is large enough to stall a call as it grows.
const SHARDS: usize = 32;

type Shard = FxHashMap<(HandleKind, Handle), Maker>;

static LIVE: PerProcess<[Mutex<Shard>; SHARDS]> = PerProcess::new();

#[derive(Clone, Copy)]
pub(in crate::hooks) struct Maker {
    pub stack: StackId,
    pub api: Api,
    pub place: DeviceContext,
}

impl Maker {
    pub(in crate::hooks) fn destroy(self, t: Nanos, kind: HandleKind, handle: Handle) -> Destroy {
        Destroy { t, made_by: self.stack, dev: self.place.dev, kind, handle, count: 1 }
    }
}

fn shard(all: &[Mutex<Shard>; SHARDS], handle: Handle) -> Locked<'_, Shard> {
    // The table itself goes by the hash's lowest and highest bits.
    lock(&all[(FxBuildHasher.hash_one(handle) >> 32) as usize % SHARDS])
}

/// Returns the maker of an earlier one with this handle, which must then have ended unseen.
pub(in crate::hooks) fn insert(kind: HandleKind, handle: Handle, maker: Maker) -> Option<Maker> {
    shard(&LIVE, handle).insert((kind, handle), maker)
}

pub(in crate::hooks) fn remove(kind: HandleKind, handle: Handle) -> Option<Maker> {
    shard(LIVE.if_used()?, handle).remove(&(kind, handle))
}

/// Removes those that end with their context, and gives a record for each stack that had any.
pub(in crate::hooks) fn end_context(api: Api, place: DeviceContext, t: Nanos) -> Vec<Destroy> {
    let is_bound = |kind| match kind {
        HandleKind::Stream | HandleKind::Event => true,
        HandleKind::Module => api == Api::Cuda,
        _ => false,
    };
    let mut ended = FxHashMap::<_, Destroy>::default();
    for shard in LIVE.if_used().into_iter().flatten() {
        let ends = |&(kind, _): &_, maker: &mut Maker| {
            is_bound(kind) && (maker.api, maker.place) == (api, place)
        };
        for ((kind, _), maker) in lock(shard).extract_if(ends) {
            let first = maker.destroy(t, kind, Handle(0));
            ended.entry((kind, maker.stack)).and_modify(|all| all.count += 1).or_insert(first);
        }
    }
    ended.into_values().collect()
}
