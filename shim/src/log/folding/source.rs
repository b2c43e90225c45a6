//! Reads the process's own chunks back, oldest record first.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use memtrace_format::{Nanos, Record};

use crate::log::failure::Failure;
use crate::log::file::LogFile;
use crate::log::space::Extent;

/// One lane's records that have not been folded.
#[derive(Default)]
struct Cursor {
    extents: VecDeque<Arc<Extent>>,
    /// How much of the first extent has been read.
    read: usize,
    bytes: Vec<u8>,
    parsed: usize,
    /// The next record, and the length of its line.
    next: Option<(Record, usize)>,
    /// The time of the last record, which a definition goes by.
    t: Nanos,
    tid: u32,
    /// The chunk's index, and how many of its records have been folded.
    position: (u32, u32),
}

/// Extents that have been read to their end.
#[derive(Default)]
pub(super) struct Spent {
    pub extents: Vec<Arc<Extent>>,
    pub bytes: u64,
}

impl Cursor {
    /// The time of the next record, if the file has one yet.
    fn peek(&mut self, file: &LogFile, spent: &mut Spent) -> Result<Option<Nanos>, Failure> {
        while self.next.is_none() {
            if self.parsed >= self.bytes.len() && !self.refill(file, spent)? {
                return Ok(None);
            }
            let rest = &self.bytes[self.parsed..];
            let start = usize::from(rest[0] == b'\n');
            let (record, length) = parse(&rest[start..]).ok_or(Failure::Overwritten)?;
            self.parsed += start + length;
            match record {
                Record::Chunk(chunk) => {
                    (self.t, self.tid, self.position) = (chunk.t, chunk.tid, (chunk.index, 0));
                }
                record => {
                    self.t = record.time().unwrap_or(self.t);
                    self.next = Some((record, length));
                }
            }
        }
        Ok(Some(self.t))
    }

    fn refill(&mut self, file: &LogFile, spent: &mut Spent) -> Result<bool, Failure> {
        while let Some(extent) = self.extents.front() {
            let closed = extent.closed.load(Ordering::Acquire);
            let written = extent.written();
            if written > self.read {
                self.bytes.resize(written - self.read, 0);
                file.read(extent.offset + self.read as u64, &mut self.bytes)?;
                (self.read, self.parsed) = (written, 0);
                return Ok(true);
            }
            if !closed {
                break;
            }
            spent.bytes += extent.length as u64;
            spent.extents.extend(self.extents.pop_front());
            self.read = 0;
        }
        Ok(false)
    }
}

/// The first line's record and length.
fn parse(bytes: &[u8]) -> Option<(Record, usize)> {
    Record::scan(bytes).or_else(|| {
        let line = bytes.split(|&byte| byte == b'\n').next()?;
        Some((Record::parse_json(line).ok()??, line.len()))
    })
}

#[derive(Default)]
pub(super) struct Source {
    lanes: BTreeMap<u32, Cursor>,
    pub spent: Spent,
}

impl Source {
    /// A lane's extents must come in their order.
    pub(super) fn add(&mut self, extent: Arc<Extent>) {
        self.lanes.entry(extent.lane).or_default().extents.push_back(extent);
    }

    /// Gives about `bytes` of records older than `horizon`, each with its thread and its length.
    /// Returns whether there are more.
    pub(super) fn read(
        &mut self,
        file: &LogFile,
        mut bytes: usize,
        horizon: Nanos,
        mut take: impl FnMut(u32, Record, usize) -> Result<(), Failure>,
    ) -> Result<bool, Failure> {
        let mut cursors: Vec<_> = self.lanes.values_mut().collect();
        let mut heap = BinaryHeap::new();
        for (index, cursor) in cursors.iter_mut().enumerate() {
            heap.extend(cursor.peek(file, &mut self.spent)?.map(|t| Reverse((t, index))));
        }
        while let Some(Reverse((_, index))) = heap.pop().filter(|Reverse((t, _))| *t < horizon) {
            let cursor = &mut *cursors[index];
            let until = heap.peek().map_or(horizon - 1, |Reverse((t, _))| (horizon - 1).min(*t));
            while let Some(t) = cursor.peek(file, &mut self.spent)? {
                if bytes == 0 {
                    return Ok(true);
                }
                let Some((record, length)) = cursor.next.take_if(|_| t <= until) else {
                    heap.push(Reverse((t, index)));
                    break;
                };
                cursor.position.1 += 1;
                bytes = bytes.saturating_sub(length);
                take(cursor.tid, record, length)?;
            }
        }
        Ok(false)
    }

    /// Where a reader takes up each lane.
    pub(super) fn positions(&self) -> Vec<(u32, (u32, u32))> {
        self.lanes.iter().map(|(lane, cursor)| (*lane, cursor.position)).collect()
    }
}
