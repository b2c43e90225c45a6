//! Where a call's work goes, and its time on the device.

use crate::hooks::abi::RawStream;
use crate::hooks::call::{Call, logs_work};
use crate::hooks::device::timers::Timer;
use crate::{config, lane};

impl Call {
    /// Says where the call's work goes, and starts its timer.
    #[inline(never)]
    pub(in crate::hooks) fn submit(&mut self, stream: RawStream) {
        self.stream = self.normalise(stream);
        if config::get().gpu_time && logs_work() && !self.is_runtime() {
            self.start = lane::now();
            self.record(|call, lane, place| {
                let is_captured = || call.captures(call.stream);
                call.timer = Timer::start(call.api, place, call.stream, is_captured, lane);
            });
        }
    }

    pub(in crate::hooks) fn submit_blocking(&mut self, stream: RawStream) {
        self.blocking = true;
        self.submit(stream);
    }

    /// The number of the `gpu_time` record that will follow, or 0. It comes first after the call,
    /// since on an idle device any delay would count as the work's own time.
    #[inline]
    pub(super) fn stop_timer(&mut self) -> u32 {
        self.timer.take().map_or(0, |timer| timer.stop(self.stream))
    }
}
