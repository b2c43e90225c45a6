//! Which device and context a call is made in.

use std::cell::Cell;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use memtrace_format::{Context, ContextId, Handle, Nanos};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{DeviceContext, devices};
use crate::hooks::queries::{Api, get};
use crate::lane::Lane;
use crate::sync::{self, PerProcess, lock};

const NOWHERE: DeviceContext = DeviceContext { dev: 0, ctx: ContextId::NONE, has_context: false };

#[derive(Default)]
pub(in crate::hooks) struct Contexts {
    /// Those that the program made, with their references. Any other is taken as a primary one.
    pub created: FxHashMap<Handle, (DeviceContext, u32)>,
    pub open: FxHashSet<(Api, DeviceContext)>,
    pub primaries: FxHashMap<u32, Primary>,
}

#[derive(Default)]
pub(in crate::hooks) struct Primary {
    pub retains: u32,
    /// Only the driver's word tells its last release. The count misses the references that the
    /// driver takes for itself, so it serves only where the driver has never called it inactive.
    pub ask_only: bool,
}

pub(in crate::hooks) static CONTEXTS: PerProcess<Mutex<Contexts>> = PerProcess::new();
/// Changes when a context is made or ends, since its handle may be reused.
static CHANGES: AtomicU64 = AtomicU64::new(0);

/// A thread's last few contexts, so that one that drives several devices takes no lock either.
struct Recent {
    changes: Cell<(u64, u32)>,
    places: [Cell<(u64, DeviceContext)>; 8],
    next: Cell<usize>,
    last: Cell<DeviceContext>,
}

thread_local! {
    static RECENT: Recent = const {
        Recent {
            changes: Cell::new((0, 0)),
            places: [const { Cell::new((0, NOWHERE)) }; 8],
            next: Cell::new(0),
            last: Cell::new(NOWHERE),
        }
    };
}

impl DeviceContext {
    /// The calling thread's. The first use of a context or a device logs it.
    #[inline]
    pub(in crate::hooks) fn current(api: Api, lane: &mut Lane, t: Nanos) -> Self {
        // HIP has one context for each device, and no handle is so small a number.
        let key = match api {
            Api::Cuda => get(|context| api.current_context(context)).map(|context| context.0),
            Api::Hip => get(|dev| api.current_device(dev)).map(|dev| u64::from(dev) + 1),
        };
        RECENT.with(|recent| {
            let key = match key {
                None if !api.may_ask() => return recent.last.get(),
                None | Some(0) => return NOWHERE,
                Some(key) => key,
            };
            let changes = (CHANGES.load(Ordering::Acquire), sync::forks());
            if recent.changes.replace(changes) != changes {
                recent.places.iter().for_each(|entry| entry.set((0, NOWHERE)));
            }
            let known = recent.places.iter().map(Cell::get).find(|entry| entry.0 == key);
            let place = known.map(|entry| entry.1).unwrap_or_else(|| {
                let place = Self::find(api, Handle(key), lane, t);
                if place.has_context {
                    let index = recent.next.replace((recent.next.get() + 1) % recent.places.len());
                    recent.places[index].set((key, place));
                }
                place
            });
            recent.last.set(place);
            place
        })
    }

    #[cold]
    fn find(api: Api, context: Handle, lane: &mut Lane, t: Nanos) -> Self {
        let Some(dev) = get(|dev| api.current_device(dev)) else { return NOWHERE };
        let mut contexts = lock(&CONTEXTS);
        let place = contexts.created.get(&context).map(|&(place, _)| place).unwrap_or_else(|| {
            let primary = contexts.primaries.entry(dev).or_default();
            primary.ask_only |= primary.retains == 0;
            Self::primary(dev)
        });
        drop(contexts);
        place.open(api, lane, t);
        place
    }

    pub(in crate::hooks) fn open(self, api: Api, lane: &mut Lane, t: Nanos) {
        devices::describe(api, self.dev, lane);
        if lock(&CONTEXTS).open.insert((api, self)) {
            let stack = lane.stack();
            lane.write(&Context { t, stack, dev: self.dev, ctx: self.ctx, open: true });
        }
    }

    /// For a context that the program made.
    pub(in crate::hooks) fn created(context: Handle) -> Option<Self> {
        lock(&CONTEXTS).created.get(&context).map(|&(place, _)| place)
    }
}

/// For when a context is made or ends.
pub(in crate::hooks) fn note_change() {
    CHANGES.fetch_add(1, Ordering::Release);
}
