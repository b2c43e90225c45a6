//! One device's history as records.
//!
//! A history may start at any time, so the state at its start is worked out backwards from the
//! final segments. That state has time 0.

use std::collections::BTreeSet;

use anyhow::Result;
use memtrace_format::{Address, Alloc, Capture, Fact, Free, Map, Memory, Nanos, Record};
use memtrace_format::{StackId, Stream, Tensor, TensorFree, TensorOom, Unmap};
use rustc_hash::FxHashMap;

use super::Clock;
use super::contents::{Action, Block, Device, Entry, Segment, State};
use super::pickle::Pickle;
use crate::frameworks::pytorch::allocator::Settings;
use crate::input::foreign::{AT_OWN_LIMIT, DEVICE_FREE};

pub(super) struct History<'a> {
    pickle: &'a Pickle<'a>,
    settings: &'a Settings,
    dev: u32,
    /// Every edge of a mapped range. A range is cut at these, so that no piece is half unmapped.
    edges: BTreeSet<u64>,
    /// What the final state says of the block or segment that an entry made, by the entry's index.
    final_sizes: FxHashMap<usize, u64>,
    private_segments: BTreeSet<usize>,
    state: State,
    allocated: u64,
    reserved: u64,
    logged_reserved: u64,
    now: Nanos,
    records: Vec<(Nanos, Record)>,
}

impl<'a> History<'a> {
    pub fn new(pickle: &'a Pickle<'a>, settings: &'a Settings, dev: u32) -> Self {
        Self {
            pickle,
            settings,
            dev,
            edges: BTreeSet::new(),
            final_sizes: FxHashMap::default(),
            private_segments: BTreeSet::new(),
            state: State::default(),
            allocated: 0,
            reserved: 0,
            logged_reserved: 0,
            now: 0,
            records: Vec::new(),
        }
    }

    /// Also returns whether the history led to the snapshot's final totals.
    pub fn play(mut self, device: &Device, clock: Clock) -> Result<(Vec<(Nanos, Record)>, bool)> {
        let start = self.rewind(device)?;
        for (&address, &segment) in &start.segments {
            self.add_segment(address, segment);
        }
        self.state.blocks = start.blocks.clone();
        for (&address, &block) in start.blocks.iter().filter(|(_, block)| !block.awaiting) {
            self.add_block(address, block);
        }
        for (index, entry) in device.history.iter().enumerate() {
            self.now = self.now.max(clock.at(entry.time_us, index));
            self.apply(index, entry)?;
        }
        let State { segments, blocks } = &device.at_end;
        let reserved: u64 = segments.values().map(|segment| segment.size).sum();
        let allocated: u64 = blocks.values().filter(|b| !b.awaiting).filter_map(|b| b.size).sum();
        Ok((self.records, (allocated, reserved) == (self.allocated, self.reserved)))
    }

    fn rewind(&mut self, device: &Device) -> Result<State> {
        let is_mapping = |e: &&Entry| matches!(e.action, Action::SegmentMap | Action::SegmentUnmap);
        let mappings = device.history.iter().filter(is_mapping);
        self.edges =
            mappings.flat_map(|entry| [entry.address, entry.address + entry.size]).collect();

        let mut state = State { blocks: device.at_end.blocks.clone(), ..State::default() };
        for (&address, &segment) in &device.at_end.segments {
            state.segments.extend(self.pieces(address, segment)?);
        }
        for (index, entry) in device.history.iter().enumerate().rev() {
            let Entry { action, address, size, stream, .. } = *entry;
            match action {
                Action::Alloc => {
                    let size = state.blocks.remove(&address).and_then(|block| block.size);
                    self.final_sizes.extend(size.map(|size| (index, size)));
                }
                Action::FreeRequested | Action::FreeCompleted => {
                    let block = Block { requested: size, stream, ..Block::default() };
                    let block = state.blocks.entry(address).or_insert(block);
                    block.awaiting = action == Action::FreeCompleted;
                }
                Action::SegmentAlloc | Action::SegmentMap => {
                    for (address, _) in self.pieces(address, segment_of(entry))? {
                        if state.segments.remove(&address).is_some_and(|segment| segment.private) {
                            self.private_segments.insert(index);
                        }
                    }
                }
                Action::SegmentFree | Action::SegmentUnmap => {
                    let segment = Segment { stack: StackId::NONE, ..segment_of(entry) };
                    state.segments.extend(self.pieces(address, segment)?);
                }
                Action::OutOfMemory { .. } => {}
            }
        }
        Ok(state)
    }

    fn pieces(&self, start: u64, segment: Segment) -> Result<Vec<(u64, Segment)>> {
        let end = start + segment.size;
        let mut cuts = vec![start];
        if segment.expandable && segment.size > 0 {
            cuts.extend(self.edges.range(start + 1..end));
        }
        cuts.push(end);
        self.pickle.spend(cuts.len())?;
        let piece = |pair: &[u64]| (pair[0], Segment { size: pair[1] - pair[0], ..segment });
        Ok(cuts.windows(2).map(piece).collect())
    }

    fn apply(&mut self, index: usize, entry: &Entry) -> Result<()> {
        let Entry { action, address, size, stream, stack, .. } = *entry;
        match action {
            Action::Alloc => {
                self.free_block(address, StackId::NONE);
                let known = self.final_sizes.get(&index).copied();
                let block = Block { size: known, requested: size, stream, stack, awaiting: false };
                self.add_block(address, block);
            }
            Action::FreeRequested => self.free_block(address, stack),
            Action::FreeCompleted => {
                self.free_block(address, stack);
                self.state.blocks.remove(&address);
            }
            Action::SegmentAlloc | Action::SegmentMap => {
                let private = self.private_segments.contains(&index);
                for (at, piece) in self.pieces(address, Segment { private, ..segment_of(entry) })? {
                    self.add_segment(at, piece);
                }
            }
            Action::SegmentFree | Action::SegmentUnmap => {
                for (at, _) in self.pieces(address, segment_of(entry))? {
                    self.free_segment(at, stack);
                }
            }
            Action::OutOfMemory { device_free } => {
                if let Some(free) = device_free {
                    self.emit(Record::Fact(Fact {
                        key: DEVICE_FREE.into(),
                        value: free.to_string(),
                    }));
                    // Room for its segment, and for the driver's own rounding.
                    if free >= Settings::default().segment_for(size).saturating_add(20 << 20) {
                        self.emit(Fact { key: AT_OWN_LIMIT.into(), value: "1".into() }.into());
                    }
                }
                let Self { now: t, dev, allocated, reserved, .. } = *self;
                let failure = TensorOom {
                    t,
                    stack,
                    dev,
                    stream,
                    size,
                    allocated,
                    reserved,
                    ..Default::default()
                };
                self.emit(Record::TensorOom(failure));
            }
        }
        Ok(())
    }

    fn add_block(&mut self, address: u64, block: Block) {
        let segment = self.state.segments.range(..=address).next_back();
        let (end, segment) = segment.map(|(at, it)| (at + it.size, *it)).unwrap_or_default();
        let size = block.size.unwrap_or_else(|| {
            // A rest too small to split off goes with the block.
            let next = self.state.blocks.range(address + 1..).next();
            let room = next.map_or(end, |(&next, _)| next.min(end)).saturating_sub(address);
            let rounded = self.settings.round(block.requested);
            let is_exact = segment.expandable || self.settings.splits(room, rounded);
            if is_exact { rounded } else { room.max(rounded) }
        });
        self.state.blocks.insert(address, Block { size: Some(size), ..block });
        self.allocated = self.allocated.saturating_add(size);
        let reserved = (self.reserved != self.logged_reserved).then_some(self.reserved);
        self.logged_reserved = self.reserved;
        let Block { requested, stream, stack, .. } = block;
        let (t, dev, ptr) = (self.now, self.dev, Address(address));
        let tensor =
            Tensor { t, stack, dev, stream, ptr, size, requested, reserved, ..Default::default() };
        self.emit_in(segment.private.then_some(stream), Record::Tensor(tensor));
    }

    fn free_block(&mut self, address: u64, stack: StackId) {
        if let Some(block) = self.state.blocks.get_mut(&address).filter(|block| !block.awaiting) {
            block.awaiting = true;
            self.allocated = self.allocated.saturating_sub(block.size.unwrap_or(0));
            let (t, dev, ptr) = (self.now, self.dev, Address(address));
            self.emit(Record::TensorFree(TensorFree { t, stack, dev, ptr, gc: false }));
        }
    }

    fn add_segment(&mut self, address: u64, segment: Segment) {
        self.free_segment(address, StackId::NONE);
        self.state.segments.insert(address, segment);
        self.reserved = self.reserved.saturating_add(segment.size);
        let Segment { size, stack, stream, .. } = segment;
        let (t, dev, ptr, kind) = (self.now, self.dev, Address(address), kind_of(segment));
        let alloc = Alloc { t, stack, dev, kind, ptr, size, ..Alloc::default() };
        let capture = segment.private.then_some(stream);
        self.emit_in(capture, Record::Alloc(alloc));
        if segment.expandable {
            self.emit_in(capture, Record::Map(Map { t, dur: 0, ptr, size, handle: ptr }));
        }
    }

    fn free_segment(&mut self, address: u64, stack: StackId) {
        let Some(segment) = self.state.segments.remove(&address) else { return };
        self.reserved = self.reserved.saturating_sub(segment.size);
        let (t, dev, ptr, kind) = (self.now, self.dev, Address(address), kind_of(segment));
        if segment.expandable {
            self.emit(Record::Unmap(Unmap { t, dur: 0, ptr, size: segment.size }));
        }
        self.emit(Record::Free(Free { t, stack, dev, kind, ptr, ..Free::default() }));
    }

    /// A log shows a private pool by the capture in which its memory was taken.
    fn emit_in(&mut self, capture: Option<Stream>, record: Record) {
        let (t, dev) = (self.now, self.dev);
        let edge = |open| capture.map(|stream| Record::Capture(Capture { t, dev, stream, open }));
        let records = [edge(true), Some(record), edge(false)];
        self.records.extend(records.into_iter().flatten().map(|record| (t, record)));
    }

    fn emit(&mut self, record: Record) {
        self.emit_in(None, record);
    }
}

fn segment_of(entry: &Entry) -> Segment {
    let expandable = matches!(entry.action, Action::SegmentMap | Action::SegmentUnmap);
    Segment {
        size: entry.size,
        stream: entry.stream,
        stack: entry.stack,
        expandable,
        private: false,
    }
}

fn kind_of(segment: Segment) -> Memory {
    if segment.expandable { Memory::Physical } else { Memory::Device }
}
