//! Interleaves a process's lanes by time.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::fs::File;

use anyhow::Result;
use memtrace_format::{Nanos, Record};

use super::damage::Faults;
use super::index::Index;
use super::lane::{Lane, Position};

/// Bytes of buffer for all of a process's lanes together.
const BUFFERS: usize = 8 << 20;

/// How far each lane has been read.
pub(super) type Positions = BTreeMap<Option<u32>, Position>;

/// A record, with the id of the thread that wrote it.
pub(super) type Entry = (u32, Record);

struct Source<'a> {
    name: Option<u32>,
    lane: Lane<'a>,
    /// The record that was read ahead, and the lane's position before it.
    ahead: Option<Record>,
    consumed: Position,
}

pub(super) struct Merge<'a> {
    sources: Vec<Source<'a>>,
    /// The time of each source's record ahead, and its number.
    queue: BinaryHeap<Reverse<(Nanos, usize)>>,
    horizon: Nanos,
    pub faults: Faults,
    pub bytes_read: u64,
}

impl<'a> Merge<'a> {
    /// A running process has a `horizon`, past which its records are left for later.
    pub fn new(
        file: &'a File,
        index: &'a Index,
        from: &Positions,
        horizon: Option<Nanos>,
    ) -> Result<Self> {
        let buffer_size = (BUFFERS / index.lanes.len().max(1)).clamp(1 << 10, 128 << 10);
        let (mut sources, mut queue) = (Vec::new(), BinaryHeap::new());
        let mut faults = Faults::default();
        for (&name, extents) in &index.lanes {
            let consumed = from.get(&name).copied().unwrap_or_default();
            let mut lane = Lane::new(file, extents, consumed, horizon.is_some(), buffer_size);
            let ahead = lane.next(&mut faults)?;
            if ahead.is_some() {
                queue.push(Reverse((lane.position.time, sources.len())));
            }
            sources.push(Source { name, lane, ahead, consumed });
        }
        Ok(Self { sources, queue, horizon: horizon.unwrap_or(Nanos::MAX), faults, bytes_read: 0 })
    }

    /// Appends the next records, up to the batch's capacity. It stays empty at the end.
    pub fn fill(&mut self, batch: &mut Vec<Entry>) -> Result<()> {
        let last = (self.horizon, usize::MAX);
        while batch.len() < batch.capacity()
            && let Some(&Reverse(key @ (_, number))) = self.queue.peek()
            && key <= last
        {
            self.queue.pop();
            // One lane mostly has a long run of records, which need not go through the queue.
            let until = self.queue.peek().map_or(last, |next| next.0.min(last));
            let Source { lane, ahead, consumed, .. } = &mut self.sources[number];
            let mut next = ahead.take();
            while let Some(record) = next {
                let key = (lane.position.time, number);
                if key > until || batch.len() == batch.capacity() {
                    *ahead = Some(record);
                    self.queue.push(Reverse(key));
                    break;
                }
                batch.push((lane.position.tid, record));
                *consumed = lane.position;
                next = lane.next(&mut self.faults)?;
            }
            self.bytes_read += lane.take_bytes_read();
        }
        Ok(())
    }

    pub fn positions(&self) -> Positions {
        self.sources.iter().map(|source| (source.name, source.consumed)).collect()
    }
}

/// What the lanes' last chunks say.
#[derive(Default)]
pub(super) struct Tail {
    /// The time of the latest record.
    pub time: Nanos,
    pub has_ended: bool,
}

impl Tail {
    pub fn of(file: &File, index: &Index) -> Result<Self> {
        let mut tail = Self::default();
        for extents in index.lanes.values() {
            // The last chunk may have nothing in it yet.
            for extent in (0..extents.len()).rev() {
                let position = Position { extent, ..Position::default() };
                let mut lane = Lane::new(file, &extents[..=extent], position, true, 128 << 10);
                while let Some(record) = lane.next(&mut Faults::default())? {
                    tail.has_ended |= matches!(record, Record::End(_));
                }
                tail.time = tail.time.max(lane.position.time);
                if lane.position.time > 0 {
                    break;
                }
            }
        }
        Ok(tail)
    }
}
