//! A lane that the folding writes.

use std::sync::Arc;

use memtrace_format::{Chunk, Line, Nanos, Role};

use crate::log::appender::{Appender, CHUNK_LINE, OVERHEAD};
use crate::log::failure::Failure;
use crate::log::shared::Log;
use crate::log::space::{Extent, Request};

pub(super) struct Output {
    out: Appender,
    line: Vec<u8>,
    t: Nanos,
    /// Each extent is a lane of its own, so that any of them can be taken away.
    is_loose: bool,
    pub extents: Vec<Arc<Extent>>,
    pub bytes: usize,
}

impl Output {
    pub(super) fn new(log: &Log, role: Role, fold: u32) -> Self {
        let out =
            Appender::new(Chunk { lane: log.new_lane(), role, fold, ..Default::default() }, None);
        Self { out, line: Vec::new(), t: 0, is_loose: false, extents: Vec::new(), bytes: 0 }
    }

    pub(super) fn loose(log: &Log) -> Self {
        Self { is_loose: true, ..Self::new(log, Role::Kept, 0) }
    }

    pub(super) fn chunks(&self) -> u32 {
        self.out.chunk.index
    }

    pub(super) fn write(&mut self, log: &Log, tid: u32, record: &impl Line) -> Result<(), Failure> {
        self.line.clear();
        match record.time() {
            Some(t) if t < self.t => record.write_at(self.t, &mut self.line),
            _ => record.write(&mut self.line),
        }
        self.t = self.t.max(record.time().unwrap_or(0));
        let thread_changed = std::mem::replace(&mut self.out.chunk.tid, tid) != tid;
        if !self.out.fits(self.line.len() + if thread_changed { CHUNK_LINE } else { 0 }) {
            self.out.close(&log.file)?;
            if self.is_loose {
                (self.out.chunk.lane, self.out.chunk.index) = (log.new_lane(), 0);
            }
            let (lane, least) = (self.out.chunk.lane, self.line.len() + OVERHEAD);
            let request = Request { lane, least, taken: self.bytes, leave: 0 };
            let extent = log.space.take(&request).ok_or(Failure::OverBudget)?;
            self.bytes += extent.length;
            self.extents.push(extent.clone());
            self.out.start(extent, self.t, &log.file)?;
        } else if thread_changed {
            self.out.restart(self.t, &log.file)?;
        }
        self.out.append(&self.line, &log.file)
    }

    pub(super) fn flush(&mut self, log: &Log) -> Result<(), Failure> {
        self.out.flush(&log.file)
    }
}
