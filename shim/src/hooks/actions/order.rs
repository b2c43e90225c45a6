//! Streams, events and waits: what orders one piece of work after another.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use memtrace_format::{Handle, HandleKind, Order, Ordering, Stream};

use crate::hooks::abi::*;
use crate::hooks::call::{Call, logs_work};
use crate::hooks::device::{DeviceContext, timers};
use crate::hooks::queries::get;
use crate::sync::PerProcess;

pub(in crate::hooks) const NO_EVENT: Handle = Handle(0);

impl Call {
    /// Inside a capture, records and waits only shape the graph, and are not logged.
    pub(in crate::hooks) fn order(&mut self, op: Ordering, on: Option<RawStream>, event: Handle) {
        let stream = on.map(|stream| self.normalise(stream));
        if !logs_work() {
            if op == Ordering::EventRecord {
                self.count_op(stream.unwrap_or_default());
            }
        } else if event != NO_EVENT && !stream.is_some_and(|stream| self.captures(stream)) {
            self.log_order(op, stream.unwrap_or_default(), event);
        }
    }

    pub(in crate::hooks) fn wait(&mut self, op: Ordering, on: Option<RawStream>, event: Handle) {
        self.log_order(op, on.map(|stream| self.normalise(stream)).unwrap_or_default(), event);
        self.review_pools();
        self.record(|call, lane, place| {
            timers::collect_after_wait(call.api, place, lane);
            call.read_memory_if_due(place, lane);
        });
    }

    pub(in crate::hooks) fn wait_for_context(&mut self, context: Handle) {
        let current = get(|current| self.api.current_context(current));
        if context.0 == 0 || current == Some(context) {
            return self.wait(Ordering::DeviceSync, None, NO_EVENT);
        }
        let dev = get(|dev| self.api.context_device(dev, context));
        self.place = DeviceContext::created(context).or(dev.map(DeviceContext::primary));
        self.wait(Ordering::DeviceSync, None, NO_EVENT);
    }

    pub(in crate::hooks) fn create_stream(&mut self, stream: Out<RawStream>, flags: u32) {
        let op = match flags & CU_STREAM_NON_BLOCKING {
            0 => Ordering::StreamCreate,
            _ => Ordering::NonBlockingStreamCreate,
        };
        self.log_order(op, self.normalise(stream.get().unwrap_or_default()), NO_EVENT);
        self.log_creation(HandleKind::Stream, stream.get().map(RawStream::handle), || None);
    }

    pub(in crate::hooks) fn destroy_stream(&mut self, stream: RawStream) {
        self.close_capture(self.normalise(stream));
        self.log_order(Ordering::StreamDestroy, self.normalise(stream), NO_EVENT);
    }

    pub(in crate::hooks) fn create_event(&mut self, event: Out<Handle>, flags: u32) {
        self.create(HandleKind::Event, event);
        if flags & CU_EVENT_INTERPROCESS != 0 {
            self.unfollowed();
        }
    }

    /// Once is enough to say that the log does not hold all of the program's ordering.
    pub(in crate::hooks) fn unfollowed(&mut self) {
        static SAID: PerProcess<AtomicBool> = PerProcess::new();
        if !SAID.swap(true, Relaxed) {
            self.log_order(Ordering::Unfollowed, Stream::LEGACY, NO_EVENT);
        }
    }

    fn log_order(&mut self, op: Ordering, stream: Stream, event: Handle) {
        use Ordering::*;
        if !logs_work() {
            return;
        }
        // A new stream may have the handle of one that another thread has just destroyed.
        let t = match op {
            StreamSync | EventSync | DeviceSync | StreamCreate | NonBlockingStreamCreate => {
                self.end()
            }
            _ => self.start,
        };
        self.record(|call, lane, DeviceContext { dev, .. }| {
            lane.write(&Order { t, dur: call.dur, dev, op, stream, event });
        });
    }
}
