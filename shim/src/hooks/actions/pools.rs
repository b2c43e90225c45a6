//! The driver's stream-ordered pools: how much each has reserved, and where its memory lies.

use std::sync::Mutex;

use memtrace_format::{DriverPool, Handle, HandleKind, Memory};
use rustc_hash::FxHashMap;

use crate::hooks::abi::*;
use crate::hooks::call::Call;
use crate::hooks::device::capture;
use crate::hooks::queries::{Api, get};
use crate::lane::{self, Lane};
use crate::sync::{PerProcess, lock};

/// The pools that have given device memory. Held while one is asked, so that it is not destroyed.
static WATCHED: PerProcess<Mutex<Vec<Watched>>> = PerProcess::new();
/// The rare pools of host or managed memory.
static KINDS: PerProcess<Mutex<FxHashMap<Handle, Memory>>> = PerProcess::new();

struct Watched {
    api: Api,
    dev: u32,
    pool: Handle,
    /// The reserved bytes and release threshold in its last record.
    logged: [Option<u64>; 2],
}

impl Watched {
    fn log_if_changed(&mut self, lane: &mut Lane) {
        let Self { api, dev, pool, .. } = *self;
        let ask = |which| get(|value| api.pool_attribute(pool, which, value));
        let state =
            [CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD].map(ask);
        if let [reserved @ Some(_), threshold] = state
            && std::mem::replace(&mut self.logged, state) != state
        {
            let (used, release_threshold) =
                (ask(CU_MEMPOOL_ATTR_USED_MEM_CURRENT), threshold.map(Handle));
            lane.write(&DriverPool {
                t: lane::now(),
                dev,
                pool,
                reserved,
                used,
                release_threshold,
            });
        }
    }
}

pub(super) fn kind(pool: Handle) -> Memory {
    KINDS.if_used().and_then(|kinds| lock(kinds).get(&pool).copied()).unwrap_or(Memory::Pooled)
}

impl Call {
    pub(in crate::hooks) fn create_pool(&mut self, pool: Out<Handle>, props: In<CUmemPoolProps>) {
        self.create(HandleKind::Pool, pool);
        let props = props.get().unwrap_or_default();
        self.locate_pool(pool, Some(props.location), props.allocType);
    }

    pub(in crate::hooks) fn locate_pool(
        &mut self,
        pool: Out<Handle>,
        location: Option<CUmemLocation>,
        allocation_type: u32,
    ) {
        let kind = match allocation_type {
            CU_MEM_ALLOCATION_TYPE_MANAGED => Memory::Managed,
            _ if location.is_some_and(CUmemLocation::is_host) => Memory::Pinned,
            _ => return,
        };
        lock(&KINDS).extend(pool.get().map(|pool| (pool, kind)));
    }

    pub(in crate::hooks) fn destroy_pool(&mut self, pool: Handle) {
        self.destroy(HandleKind::Pool, pool);
        KINDS.if_used().map(|kinds| lock(kinds).remove(&pool));
        let gone = lock(&WATCHED).extract_if(.., |watched| watched.pool == pool).next();
        if let Some(Watched { dev, .. }) = gone {
            let (t, reserved, used) = (lane::now(), Some(0), Some(0));
            let record = DriverPool { t, dev, pool, reserved, used, release_threshold: None };
            lane::with(|lane| lane.write(&record));
        }
    }

    /// After an allocation from `pool`, or else from the device's current one. It never waits: a
    /// change that is missed now is seen at the next allocation or wait.
    pub(super) fn review_pool(&mut self, pool: Option<Handle>, dev: Option<u32>) {
        let Some(_pass) = capture::pass() else { return };
        self.record(|call, lane, place| {
            let (api, dev) = (call.api, dev.unwrap_or(place.dev));
            let Some(pool) = pool.or_else(|| get(|pool| api.device_pool(pool, dev))) else {
                return;
            };
            let Ok(mut all) = WATCHED.try_lock() else { return };
            if call.succeeded() && !all.iter().any(|watched| watched.pool == pool) {
                all.push(Watched { api, dev, pool, logged: [None; 2] });
            }
            all.iter_mut().filter(|w| w.pool == pool).for_each(|w| w.log_if_changed(lane));
        });
    }

    /// After a trim, a new threshold, or a wait, which may shrink any pool to its threshold.
    pub(in crate::hooks) fn review_pools(&mut self) {
        if let Some(all) = WATCHED.if_used()
            && let Some(_pass) = capture::pass()
        {
            self.record(|call, lane, _| {
                let Ok(mut all) = all.try_lock() else { return };
                all.iter_mut().filter(|w| w.api == call.api).for_each(|w| w.log_if_changed(lane));
            });
        }
    }
}

/// For when a device's pools may have gone with its context. The next allocation finds them again.
pub(super) fn forget(api: Api, dev: u32) {
    if let Some(all) = WATCHED.if_used() {
        lock(all).retain(|watched| (watched.api, watched.dev) != (api, dev));
    }
}
