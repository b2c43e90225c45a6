//! The calls that begin and end a context.

use memtrace_format::{Context, Handle};

use super::{kernels, pools};
use crate::hooks::abi::Out;
use crate::hooks::call::Call;
use crate::hooks::device::contexts::{self, CONTEXTS};
use crate::hooks::device::{DeviceContext, capture, handles, timers};
use crate::hooks::queries::get;
use crate::lane;
use crate::log::ids;
use crate::sync::lock;

impl Call {
    pub(in crate::hooks) fn create_context(&mut self, context: Out<Handle>, dev: u32) {
        let place = DeviceContext { ctx: ids::context(), ..DeviceContext::primary(dev) };
        lock(&CONTEXTS).created.extend(context.get().map(|context| (context, (place, 1))));
        contexts::note_change();
        self.open_context(place);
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
        self.open_context(DeviceContext::primary(dev));
    }

    fn open_context(&mut self, place: DeviceContext) {
        lane::with(|lane| {
            crate::hooks::scopes::write_early(lane);
            place.open(self.api, lane, self.end());
        });
    }

    pub(in crate::hooks) fn attach_context(&mut self, context: Out<Handle>) {
        if let Some(context) = context.get()
            && let Some((_, references)) = lock(&CONTEXTS).created.get_mut(&context)
        {
            *references += 1;
        }
    }

    /// Keeps other threads' queries away from whatever may be about to go. One of the four actions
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
            (was_last || inactive).then_some(DeviceContext::primary(dev))
        });
    }

    /// Without `dev`, of the current device.
    pub(in crate::hooks) fn reset_primary(&mut self, dev: Option<u32>) {
        self.finish_context_end(|call| dev.map(DeviceContext::primary).or(call.place));
    }

    fn finish_context_end(&mut self, ended: impl FnOnce(&Self) -> Option<DeviceContext>) {
        if let Some(place) = self.succeeded().then(|| ended(self)).flatten() {
            let was_open = lock(&CONTEXTS).open.remove(&(self.api, place));
            contexts::note_change();
            kernels::forget_kernels();
            timers::forget(self.api, place);
            pools::forget(self.api, place.dev);
            capture::forget(self.api, place, self.start);
            let ended = handles::end_context(self.api, place, self.start);
            if was_open {
                lane::with(|lane| {
                    ended.iter().for_each(|record| lane.write(record));
                    let (t, stack) = (self.start, lane.stack());
                    lane.write(&Context { t, stack, dev: place.dev, ctx: place.ctx, open: false });
                });
            }
        }
        capture::reopen();
    }
}
