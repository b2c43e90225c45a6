//! The calls that begin and end a stream capture.

use memtrace_format::{Capture, Handle, INVALID_VALUE, OUT_OF_MEMORY, Stream};

use crate::hooks::abi::*;
use crate::hooks::call::Call;
use crate::hooks::device::{DeviceContext, capture};
use crate::hooks::queries::get;

impl Call {
    pub(in crate::hooks) fn prepare_capture(&mut self) {
        capture::shut();
    }

    pub(in crate::hooks) fn begin_capture(&mut self, stream: RawStream) {
        if !self.succeeded() {
            return capture::reopen();
        }
        let stream = self.normalise(stream);
        self.close_capture(stream);
        self.record(|call, lane, DeviceContext { dev, .. }| {
            lane.write(&Capture { t: call.start, dev, stream, open: true });
        });
        capture::opened(self.api, self.place, stream);
    }

    pub(in crate::hooks) fn end_capture(&mut self, stream: RawStream) {
        match self.status {
            // The wrong stream or thread. Any other failure still ends the capture.
            Some(
                INVALID_VALUE
                | CUDA_ERROR_STREAM_CAPTURE_UNMATCHED
                | CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD,
            ) => return,
            Some(OUT_OF_MEMORY) => self.out_of_memory(),
            _ => {}
        }
        self.close_capture(self.normalise(stream));
    }

    pub(super) fn close_capture(&mut self, stream: Stream) {
        capture::ended(self.api, stream, self.start);
    }

    /// Whether work on this stream goes into a graph. Any stream may have joined a capture, so the
    /// driver is asked, but only while one is open.
    #[inline]
    pub(super) fn captures(&self, stream: Stream) -> bool {
        stream != Stream::LEGACY
            && capture::is_shut()
            && get(|status| self.api.is_capturing(stream, status)).is_some_and(|status| status != 0)
    }

    pub(super) fn captured_graph(&self, stream: Stream) -> Handle {
        let last = &mut Nodes::default();
        get(|graph| self.api.capture_info(stream, &mut 0, &mut 0, graph, last, &mut 0))
            .unwrap_or_default()
    }
}
