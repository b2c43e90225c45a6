//! What happens around every hooked GPU call.

use std::cell::Cell;

use memtrace_format::{CallOom, Nanos, OUT_OF_MEMORY, Stream};

use super::abi::RawStream;
use super::device::timers::Timer;
use super::device::{DeviceContext, devices};
use super::nesting::Current;
use super::queries::Api;
use super::{hip_library, pools, scopes};
use crate::config::{self, Events};
use crate::host::guarded;
use crate::lane::{self, Lane};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Layer {
    Driver,
    /// Calls the driver, whose hooks know more. It records only what they did not see.
    Runtime,
    Hip,
}

/// When an action runs. Lowercase, since the tables use them as keywords.
#[allow(non_camel_case_types)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum When {
    before,
    /// After the call, if it succeeded.
    after,
    /// After the call, whatever its status.
    always,
}

/// What is known of a function from its row.
#[derive(Clone, Copy)]
pub(super) struct Row {
    pub name: &'static str,
    /// The address of the real one.
    pub function: usize,
    pub layer: Layer,
    /// It has an action for `When::always`.
    pub sees_failure: bool,
}

/// One call of the program's.
pub(super) struct Call {
    row: Row,
    pub api: Api,
    pub start: Nanos,
    pub dur: Nanos,
    /// `None` until the call has returned.
    pub status: Option<u32>,
    /// Where its work goes, once an action has said.
    pub stream: Stream,
    pub blocking: bool,
    pub timer: Option<Timer>,
    pub place: Option<DeviceContext>,
}

struct Thread {
    current: Current,
    /// A driver hook has taken the event of the runtime call in progress.
    claimed: Cell<bool>,
}

/// Ends a call even if an exception does, or the thread would never be traced again.
struct Leaving<'a>(&'a Thread);

impl Drop for Leaving<'_> {
    fn drop(&mut self) {
        self.0.current.leave();
        lane::done();
    }
}

thread_local! {
    static THREAD: Thread =
        const { Thread { current: Current::new(), claimed: Cell::new(false) } };
}

/// Makes the real call, with `actions` before and after it.
#[inline(never)]
pub(super) fn intercept(row: Row, real: &dyn Fn() -> u32, actions: &dyn Fn(&mut Call)) -> u32 {
    THREAD.with(|thread| {
        let mut call = Call::new(row);
        let frame = (&raw const call).addr();
        if !thread.current.admits(frame, row.name) {
            return real();
        }
        thread.current.enter(frame, row.name);
        let _leaving = Leaving(thread);
        if row.layer == Layer::Hip {
            hip_library::note_call(row.function);
        }
        guarded(|| {
            // HIP may not be asked anything after a failure.
            if row.layer == Layer::Hip && row.sees_failure {
                call.start = lane::now();
                call.record(|_, _, _| ());
            }
            actions(&mut call);
        });
        if row.layer == Layer::Runtime {
            thread.current.leave();
            thread.claimed.set(false);
        }
        call.start = lane::now();
        thread.current.is_in_library.set(true);
        let status = real();
        thread.current.enter(frame, row.name);
        call.dur = lane::now() - call.start;
        call.status = Some(status);
        match status {
            _ if row.layer == Layer::Runtime && thread.claimed.get() => {}
            0 => guarded(|| actions(&mut call)),
            _ => call.api.keeping_error(|| guarded(|| call.fail(actions))),
        }
        status
    })
}

/// Whether launches, copies and synchronisation are wanted.
#[inline]
pub(super) fn logs_work() -> bool {
    config::get().events == Events::All
}

impl Call {
    fn new(row: Row) -> Self {
        Self {
            row,
            api: if row.layer == Layer::Hip { Api::Hip } else { Api::Cuda },
            start: 0,
            dur: 0,
            status: None,
            stream: Stream::LEGACY,
            blocking: false,
            timer: None,
            place: None,
        }
    }

    #[inline(always)]
    pub(super) fn is(&self, when: When) -> bool {
        match when {
            When::before => self.status.is_none(),
            When::after => self.status == Some(0),
            When::always => self.status.is_some(),
        }
    }

    pub(super) fn succeeded(&self) -> bool {
        self.is(When::after)
    }

    pub(super) fn end(&self) -> Nanos {
        self.start + self.dur
    }

    pub(super) fn is_runtime(&self) -> bool {
        self.row.layer == Layer::Runtime
    }

    pub(super) fn normalise(&self, stream: RawStream) -> Stream {
        let is_twin = ["_ptsz", "_ptds", "_spt"].iter().any(|end| self.row.name.ends_with(end));
        stream.normalised(is_twin)
    }

    /// Says that this call is the event, so that a runtime call around it is none.
    pub(super) fn claim(&self) {
        THREAD.with(|thread| thread.claimed.set(true));
        if self.is_runtime() && self.succeeded() {
            let why = "the CUDA runtime reached the driver in a way that could not be followed, so \
                       only cudaMalloc, cudaFree, cudaMemcpy and cudaLaunchKernel were seen";
            lane::with(|lane| lane.note("driver calls", why));
        }
    }

    /// Runs `write` with the thread's lane, and the device and context that the call was made in.
    #[inline]
    pub(super) fn record(&mut self, write: impl FnOnce(&mut Self, &mut Lane, DeviceContext)) {
        lane::with(|lane| {
            let place = self.place.unwrap_or_else(|| self.locate(lane));
            write(self, lane, place);
        });
    }

    #[inline(never)]
    fn locate(&mut self, lane: &mut Lane) -> DeviceContext {
        scopes::write_early(lane);
        pools::write_news(lane);
        *self.place.insert(DeviceContext::current(self.api, lane, self.start))
    }

    #[inline]
    pub(super) fn read_memory_if_due(&self, place: DeviceContext, lane: &mut Lane) {
        if self.succeeded() {
            devices::read_memory_if_due(self.api, place, self.end(), lane);
        }
    }

    fn fail(&mut self, actions: &dyn Fn(&mut Self)) {
        actions(self);
        self.timer.take().into_iter().for_each(Timer::discard);
        if self.status == Some(OUT_OF_MEMORY) && !self.row.sees_failure {
            self.out_of_memory();
        }
    }

    /// For a call that has no request of its own to log.
    pub(super) fn out_of_memory(&mut self) {
        // The driver call inside has already said so.
        if self.is_runtime() {
            return;
        }
        self.record(|call, lane, DeviceContext { dev, .. }| {
            let stack = lane.stack();
            lane.write(&CallOom { t: call.end(), stack, dev, call: call.row.name.into() });
            lane.flush();
        });
    }
}
