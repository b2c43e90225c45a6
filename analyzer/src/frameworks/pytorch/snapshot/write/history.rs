//! One device's entries in `device_traces`.

use std::collections::VecDeque;

use anyhow::Result;
use memtrace_format::{Memory, OUT_OF_MEMORY, Record, StackId};

use super::{Pickler, address, frames, has_pool};
use crate::replay::{Account, Block, Event, Flag, Observer, Point, Replay, Topics, Trace};

/// A program that probes for free memory in a loop must not exhaust the analyzer's memory.
const MAX_REFUSALS: usize = 1 << 16;

struct Refusal {
    at: Point,
    dev: u32,
    by_pool: bool,
    size: u64,
    stream: u64,
    stack: StackId,
    device_free: u64,
}

/// The latest requests that failed for want of memory.
#[derive(Default)]
pub(super) struct Refusals(VecDeque<Refusal>);

impl Refusals {
    pub fn devices(&self) -> impl Iterator<Item = u32> {
        self.0.iter().map(|refusal| refusal.dev)
    }
}

impl Observer for Refusals {
    fn topics(&self) -> Topics {
        Topics::RECORDS
    }

    fn observe(&mut self, event: &Event, replay: &Replay) {
        let (dev, by_pool, size, stream, stack) = match event {
            _ if !replay.in_stretch() => return,
            Event::Record(Record::TensorOom(oom)) => {
                (oom.dev, true, oom.size, oom.stream.0, oom.stack)
            }
            Event::Record(Record::Alloc(alloc))
                if alloc.status == OUT_OF_MEMORY
                    && Account::of(alloc.kind, alloc.dev) == Some(Account::Device(alloc.dev)) =>
            {
                (alloc.dev, false, alloc.size, alloc.stream.unwrap_or_default().0, alloc.stack)
            }
            Event::Record(Record::Reading(reading)) => {
                // The shim asks the driver just after a refusal.
                let just_refused = |last: &&mut Refusal| {
                    last.dev == reading.dev && last.at.seq + 1 == replay.now().seq
                };
                if let Some(last) = self.0.back_mut().filter(just_refused) {
                    last.device_free = reading.free;
                }
                return;
            }
            _ => return,
        };
        let taken = replay.accounts().device(dev).map_or(0, |totals| totals.driver.live);
        let unclaimed = replay.totals.capacity(dev).unwrap_or(0).saturating_sub(taken);
        let by_driver = self.0.back().filter(|last| by_pool && !last.by_pool && last.dev == dev);
        let device_free = by_driver.map_or(unclaimed, |last| last.device_free);
        if self.0.len() == MAX_REFUSALS {
            self.0.pop_front();
        }
        self.0.push_back(Refusal {
            at: replay.now(),
            dev,
            by_pool,
            size,
            stream,
            stack,
            device_free,
        });
    }
}

pub(super) struct History<'a> {
    out: &'a mut Pickler,
    dev: u32,
    has_pool: bool,
    /// Those still to be written.
    refusals: VecDeque<&'a Refusal>,
}

impl<'a> History<'a> {
    pub fn write(out: &'a mut Pickler, trace: &Trace, dev: u32, all: &'a Refusals) -> Result<()> {
        let has_pool = has_pool(trace, dev);
        // A pool retries what the driver refuses.
        let is_final = |it: &&Refusal| it.dev == dev && (it.by_pool || !has_pool);
        let refusals = all.0.iter().filter(is_final).collect();
        let mut history = Self { out, dev, has_pool, refusals };
        trace.visit_lifetimes(&mut [&mut history])?;
        history.refusals_before(Point::NEVER, trace);
        Ok(())
    }

    fn refusals_before(&mut self, at: Point, trace: &Trace) {
        while let Some(refusal) = self.refusals.front().copied().filter(|next| next.at < at) {
            self.refusals.pop_front();
            self.out.dict(|out| {
                out.word("action").word("oom");
                out.word("device_free").int(refusal.device_free);
                common(out, trace, refusal.size, refusal.stream, refusal.at, refusal.stack);
            });
        }
    }

    /// Whether the block appears as a segment, and whether as an allocation.
    fn roles(&self, block: &Block) -> (bool, bool) {
        match block.home() == Some(Account::Device(self.dev)) {
            true if self.has_pool => {
                (block.has(Flag::Segment) && block.address().is_some(), block.has(Flag::Tensor))
            }
            is_here => (is_here, is_here),
        }
    }

    fn entry(&mut self, action: &'static str, block: &Block, at: Point, trace: &Trace) {
        self.refusals_before(at, trace);
        let is_free = at == block.died && block.free_stack() != StackId::NONE;
        let stack = if is_free { block.free_stack() } else { block.stack() };
        self.out.dict(|out| {
            out.word("action").word(action);
            out.word("addr").int(address(block));
            common(out, trace, block.requested, block.stream().0, at, stack);
        });
    }

    fn is_page(&self, block: &Block) -> bool {
        self.has_pool && block.kind() == Memory::Physical
    }
}

fn common(out: &mut Pickler, trace: &Trace, size: u64, stream: u64, at: Point, stack: StackId) {
    out.word("size").int(size);
    out.word("stream").int(stream);
    out.word("time_us").int(trace.header.start_us.saturating_add(at.t / 1000));
    frames(out, trace, stack);
}

impl Observer for History<'_> {
    fn topics(&self) -> Topics {
        Topics::LIFETIMES
    }

    fn on_alloc(&mut self, block: &Block, trace: &Trace) {
        // The viewer works back from the end to what was live before the first entry.
        if block.born.seq <= trace.start.seq {
            return;
        }
        let (is_segment, is_allocation) = self.roles(block);
        if is_segment {
            let action = if self.is_page(block) { "segment_map" } else { "segment_alloc" };
            self.entry(action, block, block.born, trace);
        }
        if is_allocation {
            self.entry("alloc", block, block.born, trace);
        }
    }

    fn on_free(&mut self, block: &Block, trace: &Trace) {
        let (is_segment, is_allocation) = self.roles(block);
        if is_allocation {
            self.entry("free_requested", block, block.died, trace);
            self.entry("free_completed", block, block.died, trace);
        }
        if is_segment {
            let action = if self.is_page(block) { "segment_unmap" } else { "segment_free" };
            self.entry(action, block, block.died, trace);
        }
    }
}
