//! Which device and context a call is made in, and when a context begins and ends.

use std::cell::Cell;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use memtrace_format::{Context, ContextId, Handle, Nanos};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{capture, devices, kernels, pools, timers};
use crate::hooks::abi::Out;
use crate::hooks::call::Call;
use crate::hooks::queries::{Api, get};
use crate::lane::{self, Lane};
use crate::log::ids;
use crate::sync::{self, PerProcess, lock};

/// A device and one of its contexts.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::hooks) struct Site {
    pub dev: u32,
    pub ctx: ContextId,
    /// False when the thread has none, and `dev` is only a default.
    pub has_context: bool,
}

const NOWHERE: Site = Site { dev: 0, ctx: ContextId::NONE, has_context: false };

#[derive(Default)]
struct Contexts {
    /// Those that the program made, with their references. Any other is taken as a primary one.
    created: FxHashMap<Handle, (Site, u32)>,
    open: FxHashSet<(Api, Site)>,
    primaries: FxHashMap<u32, Primary>,
}

#[derive(Default)]
struct Primary {
    retains: u32,
    /// Only the driver's word tells its last release. The count misses the references that the
    /// driver takes for itself, so it serves only where the driver has never called it inactive.
    ask_only: bool,
}

static CONTEXTS: PerProcess<Mutex<Contexts>> = PerProcess::new();
/// Changes when a context is made or ends, since its handle may be reused.
static CHANGES: AtomicU64 = AtomicU64::new(0);

/// A thread's last few contexts, so that one that drives several devices takes no lock either.
struct Recent {
    changes: Cell<(u64, u32)>,
    sites: [Cell<(u64, Site)>; 8],
    next: Cell<usize>,
    last: Cell<Site>,
}

thread_local! {
    static RECENT: Recent = const {
        Recent {
            changes: Cell::new((0, 0)),
            sites: [const { Cell::new((0, NOWHERE)) }; 8],
            next: Cell::new(0),
            last: Cell::new(NOWHERE),
        }
    };
}

impl Site {
    pub(super) fn primary(dev: u32) -> Self {
        Self { dev, ctx: ContextId::NONE, has_context: true }
    }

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
                recent.sites.iter().for_each(|entry| entry.set((0, NOWHERE)));
            }
            let known = recent.sites.iter().map(Cell::get).find(|entry| entry.0 == key);
            let site = known.map(|entry| entry.1).unwrap_or_else(|| {
                let site = Self::find(api, Handle(key), lane, t);
                if site.has_context {
                    let index = recent.next.replace((recent.next.get() + 1) % recent.sites.len());
                    recent.sites[index].set((key, site));
                }
                site
            });
            recent.last.set(site);
            site
        })
    }

    #[cold]
    fn find(api: Api, context: Handle, lane: &mut Lane, t: Nanos) -> Self {
        let Some(dev) = get(|dev| api.current_device(dev)) else { return NOWHERE };
        let mut contexts = lock(&CONTEXTS);
        let site = contexts.created.get(&context).map(|&(site, _)| site).unwrap_or_else(|| {
            let primary = contexts.primaries.entry(dev).or_default();
            primary.ask_only |= primary.retains == 0;
            Self::primary(dev)
        });
        drop(contexts);
        site.open(api, lane, t);
        site
    }

    fn open(self, api: Api, lane: &mut Lane, t: Nanos) {
        devices::describe(api, self.dev, lane);
        if lock(&CONTEXTS).open.insert((api, self)) {
            let stack = lane.stack();
            lane.write(&Context { t, stack, dev: self.dev, ctx: self.ctx, open: true });
        }
    }

    /// The site of a context that the program made.
    pub(super) fn created(context: Handle) -> Option<Self> {
        lock(&CONTEXTS).created.get(&context).map(|&(site, _)| site)
    }
}

impl Call {
    pub(in crate::hooks) fn create_context(&mut self, context: Out<Handle>, dev: u32) {
        let site = Site { ctx: ids::context(), ..Site::primary(dev) };
        lock(&CONTEXTS).created.extend(context.get().map(|context| (context, (site, 1))));
        CHANGES.fetch_add(1, Ordering::Release);
        self.open_context(site);
    }

    pub(in crate::hooks) fn prepare_retain(&mut self, dev: u32) {
        if self.is_inactive(dev) {
            lock(&CONTEXTS).primaries.entry(dev).or_default().ask_only = true;
        }
    }

    fn is_inactive(&self, dev: u32) -> bool {
        get(|active| self.api.primary_state(dev, &mut 0, active)) == Some(0)
    }

    pub(in crate::hooks) fn retain_primary(&mut self, dev: u32) {
        lock(&CONTEXTS).primaries.entry(dev).or_default().retains += 1;
        self.open_context(Site::primary(dev));
    }

    fn open_context(&mut self, site: Site) {
        lane::with(|lane| {
            crate::hooks::scopes::write_early(lane);
            site.open(self.api, lane, self.end());
        });
    }

    pub(in crate::hooks) fn attach_context(&mut self, context: Out<Handle>) {
        if let Some(context) = context.get()
            && let Some((_, references)) = lock(&CONTEXTS).created.get_mut(&context)
        {
            *references += 1;
        }
    }

    /// Keeps other threads' queries away from whatever may be about to go. One of the four steps
    /// below must follow.
    pub(in crate::hooks) fn prepare_context_end(&mut self) {
        timers::collect_all();
        capture::shut();
    }

    pub(in crate::hooks) fn destroy_context(&mut self, context: Handle) {
        self.finish_context_end(|_| Some(lock(&CONTEXTS).created.remove(&context)?.0));
    }

    pub(in crate::hooks) fn detach_context(&mut self, context: Handle) {
        self.finish_context_end(|_| {
            let created = &mut lock(&CONTEXTS).created;
            let (_, references) = created.get_mut(&context)?;
            *references -= 1;
            (*references == 0).then(|| Some(created.remove(&context)?.0))?
        });
    }

    pub(in crate::hooks) fn release_primary(&mut self, dev: u32) {
        self.finish_context_end(|call| {
            let inactive = call.is_inactive(dev);
            let mut contexts = lock(&CONTEXTS);
            let primary = contexts.primaries.entry(dev).or_default();
            let was_last = primary.retains == 1 && !primary.ask_only;
            primary.retains = primary.retains.saturating_sub(1);
            (was_last || inactive).then_some(Site::primary(dev))
        });
    }

    /// Without `dev`, of the current device.
    pub(in crate::hooks) fn reset_primary(&mut self, dev: Option<u32>) {
        self.finish_context_end(|call| dev.map(Site::primary).or(call.site));
    }

    fn finish_context_end(&mut self, ended: impl FnOnce(&Self) -> Option<Site>) {
        if let Some(site) = self.succeeded().then(|| ended(self)).flatten() {
            let was_open = lock(&CONTEXTS).open.remove(&(self.api, site));
            CHANGES.fetch_add(1, Ordering::Release);
            kernels::forget_kernels();
            timers::forget(self.api, site);
            pools::forget(self.api, site.dev);
            capture::forget(self.api, site, self.start);
            if was_open {
                lane::with(|lane| {
                    let (t, stack) = (self.start, lane.stack());
                    lane.write(&Context { t, stack, dev: site.dev, ctx: site.ctx, open: false });
                });
            }
        }
        capture::reopen();
    }
}
