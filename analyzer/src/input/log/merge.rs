//! Interleaves a process's lanes by time, after what is left of its folded records.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use anyhow::Result;
use memtrace_format::fold::Repeats;
use memtrace_format::{Nanos, Record};

use super::batch::Batch;
use super::damage::Faults;
use super::lane::{Lane, Position};
use super::layout::{Folded, Layout, Positions};
use super::log_file::LogFile;

/// Bytes of buffer for all of a process's lanes together, and for one.
const BUFFERS: usize = 8 << 20;
const BUFFER: usize = 128 << 10;

struct Source<'a> {
    name: Option<u32>,
    lane: Lane<'a>,
    /// The record that was read ahead, and the lane's position before it.
    ahead: Option<Record>,
    consumed: Option<Position>,
}

/// The kept definitions and then the state, which come before every lane.
struct Prelude<'a> {
    /// The next is last.
    kept: Vec<Lane<'a>>,
    state: Lane<'a>,
    state_chunks: u32,
    repeats: Repeats,
}

pub(super) struct Merge<'a> {
    prelude: Option<Prelude<'a>>,
    sources: Vec<Source<'a>>,
    /// The time of each source's record ahead, and its number.
    queue: BinaryHeap<Reverse<(Nanos, usize)>>,
    horizon: Nanos,
    pub faults: Faults,
    pub bytes_read: u64,
}

impl<'a> Merge<'a> {
    /// Goes on `from` an earlier merge's positions, or else gives everything. A running process has
    /// a `horizon`, past which its records are left for later.
    pub fn new(
        file: &'a LogFile,
        layout: &'a Layout,
        from: Option<&Positions>,
        horizon: Option<Nanos>,
    ) -> Result<Self> {
        let live = horizon.is_some();
        let folded = layout.folded.as_ref().filter(|_| from.is_none());
        let from = from.or(folded.map(|folded| &folded.resume));
        let mut merge = Self {
            prelude: folded.map(|folded| Prelude::new(file, folded, live)),
            sources: Vec::new(),
            queue: BinaryHeap::new(),
            horizon: horizon.unwrap_or(Nanos::MAX),
            faults: Faults::default(),
            bytes_read: 0,
        };
        let buffer_size = BUFFER.min(BUFFERS / layout.events.len().max(1));
        for (&name, extents) in &layout.events {
            let consumed = from.and_then(|from| from.get(&name)).copied();
            let mut lane = Lane::new(file, extents, consumed, live, buffer_size);
            let ahead = lane.next(&mut merge.faults)?;
            if ahead.is_some() {
                merge.queue.push(Reverse((lane.time, merge.sources.len())));
            }
            merge.sources.push(Source { name, lane, ahead, consumed });
        }
        Ok(merge)
    }

    /// Fills an empty batch with the next records. It stays empty at the end.
    pub fn fill(&mut self, batch: &mut Batch) -> Result<()> {
        if let Some(prelude) = &mut self.prelude {
            let has_more = prelude.fill(batch, &mut self.faults)?;
            self.bytes_read += prelude.state.take_bytes_read();
            self.prelude.take_if(|_| !has_more);
        }
        let last = (self.horizon, usize::MAX);
        while !batch.is_full()
            && let Some(&Reverse(key @ (_, number))) = self.queue.peek()
            && key <= last
        {
            self.queue.pop();
            // One lane mostly has a long run of records, which need not go through the queue.
            let until = self.queue.peek().map_or(last, |next| next.0.min(last));
            let Source { lane, ahead, consumed, .. } = &mut self.sources[number];
            *batch.next_place() = ahead.take();
            let key = loop {
                batch.keep(lane.tid);
                let (is_full, place) = (batch.is_full(), batch.next_place());
                lane.next_into(place, &mut self.faults)?;
                let key = (lane.time, number);
                if place.is_none() || key > until || is_full {
                    *ahead = place.take();
                    break key;
                }
            };
            let Position { chunk, records } = lane.position;
            *consumed = Some(Position { chunk, records: records - u32::from(ahead.is_some()) });
            self.queue.extend(ahead.is_some().then_some(Reverse(key)));
            self.bytes_read += lane.take_bytes_read();
        }
        Ok(())
    }

    pub fn positions(&self) -> impl Iterator<Item = (Option<u32>, Position)> {
        self.sources.iter().filter_map(|source| Some((source.name, source.consumed?)))
    }
}

impl<'a> Prelude<'a> {
    fn new(file: &'a LogFile, folded: &'a Folded, live: bool) -> Self {
        let kept = folded.kept.values().map(|extents| Lane::new(file, extents, None, live, BUFFER));
        let first =
            folded.state.first().map(|first| Position { chunk: first.chunk.index, records: 0 });
        Self {
            kept: kept.rev().collect(),
            state: Lane::new(file, &folded.state, first, live, BUFFER),
            state_chunks: folded.state_chunks,
            repeats: Repeats::default(),
        }
    }

    /// Returns false once it has given all.
    fn fill(&mut self, batch: &mut Batch, faults: &mut Faults) -> Result<bool> {
        while !batch.is_full() {
            if let Some(lane) = self.kept.last_mut() {
                match lane.next(faults)? {
                    Some(record) => batch.push(0, record),
                    None => drop(self.kept.pop()),
                }
            } else if let Some(record) = self.state.next(faults)? {
                self.repeats.expand(record, &mut |record| batch.push(self.state.tid, record));
            } else {
                faults.cut_short |= self.state.chunks_read < self.state_chunks;
                return Ok(false);
            }
        }
        Ok(true)
    }
}
