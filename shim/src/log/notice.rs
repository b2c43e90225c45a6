//! A chunk of a record or two, built without the heap: `_exit` may be called from a signal handler.

use memtrace_format::{Chunk, Field, Line, Sink};

use super::appender::EXTENT_END;
use super::missed::Reason;

pub(super) struct Notice<const LENGTH: usize> {
    bytes: [u8; LENGTH],
    used: usize,
}

impl<const LENGTH: usize> Sink for Notice<LENGTH> {
    fn put(&mut self, bytes: &[u8]) {
        let room = &mut self.bytes[self.used..LENGTH - EXTENT_END.len()];
        let count = bytes.len().min(room.len());
        room[..count].copy_from_slice(&bytes[..count]);
        self.used += count;
    }
}

impl<const LENGTH: usize> Notice<LENGTH> {
    /// A lane's only chunk, empty so far.
    pub(super) fn new(chunk: Chunk) -> Self {
        let mut notice = Self { bytes: [b' '; LENGTH], used: 0 };
        notice.bytes[LENGTH - 1] = b'\n';
        Chunk { length: LENGTH as u64, ..chunk }.write(&mut notice);
        notice
    }

    pub(super) fn with(mut self, record: &impl Line) -> Self {
        self.put(b"\n");
        record.write(&mut self);
        self
    }

    /// A `fact`, unless the status is 0. The record's own type would need the heap.
    pub(super) fn with_exit_status(mut self, status: u8) -> Self {
        if status != 0 {
            self.put(b"\n{\"e\":\"fact\",\"key\":\"exit_status\",\"value\":\"");
            u32::from(status).write(&mut self);
            self.put(b"\"}");
        }
        self
    }

    /// A `missed` record, whose own type would need the heap too.
    pub(super) fn with_missed(mut self, reason: &Reason) -> Self {
        self.put(b"\n{\"e\":\"missed\",\"why\":\"");
        self.put(reason.as_str().as_bytes());
        self.put(b"\"}");
        self
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}
