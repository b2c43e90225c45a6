//! A process as `torch.cuda.memory._dump_snapshot` would have written it at its end.
//!
//! On a device with no framework pool, each driver block is a segment that it fills.

mod history;
mod pickle;

use std::path::Path;

use anyhow::Result;
use memtrace_format::StackId;

use self::history::{History, Refusals};
use crate::base::destination::Destination;
use crate::input::log::ProcessLog;
use crate::measure::pools::{PoolLayout, SegmentKind};
use crate::replay::{Block, Session, Trace};
use crate::symbols::Frame;

/// `device_traces` is indexed by device, so a damaged log's number must not size it.
const MAX_DEVICES: u32 = 1024;

#[derive(PartialEq, Eq, Hash)]
enum Shared {
    Stack(StackId),
    Frame(Frame),
}

type Pickler = pickle::Pickler<Shared>;

pub(crate) fn write(session: &Session, log: &ProcessLog, path: &Path) -> Result<Trace> {
    let mut out = Pickler::new(Destination::create(path)?);
    let mut refusals = Refusals::default();
    let trace = session.replay(log, &mut [&mut refusals])?;
    let devices = trace.accounts.devices();
    let devices = devices.chain(refusals.devices());
    let mut devices: Vec<_> =
        devices.filter(|&dev| dev < MAX_DEVICES && session.selection.shows(dev)).collect();
    devices.sort_unstable();
    devices.dedup();
    out.dict(|out| {
        out.word("segments")
            .list(|out| devices.iter().try_for_each(|&dev| segments(out, &trace, dev)))?;
        out.word("device_traces").list(|out| {
            (0..=devices.last().copied().unwrap_or(0)).try_for_each(|dev| {
                out.list(|out| match devices.contains(&dev) {
                    true => History::write(out, &trace, dev, &refusals),
                    false => Ok(()),
                })
            })
        })
    })?;
    out.finish().map(|()| trace)
}

fn has_pool(trace: &Trace, dev: u32) -> bool {
    trace.accounts.device(dev).is_some_and(|totals| totals.has_pool())
}

/// An array has only a handle, which is as unique as an address.
fn address(block: &Block) -> u64 {
    block.address().unwrap_or(block.ptr()).0
}

struct Segment<'a> {
    address: u64,
    size: u64,
    expandable: bool,
    kind: SegmentKind,
    blocks: &'a [Block],
}

fn segments(out: &mut Pickler, trace: &Trace, dev: u32) -> Result<()> {
    let layout = PoolLayout::at(trace, crate::frameworks::pool_rules, dev, None, trace.end)?;
    if has_pool(trace, dev) {
        for segment in &layout.segments {
            let (address, size, blocks) = (segment.address, segment.size, &segment.tensors);
            let (expandable, kind) = (segment.expandable, segment.kind);
            Segment { address, size, expandable, kind, blocks }.write(out, trace, dev);
        }
    } else {
        for block in &layout.blocks {
            let (address, size, blocks) = (address(block), block.size, std::slice::from_ref(block));
            let kind = SegmentKind::Large;
            Segment { address, size, expandable: false, kind, blocks }.write(out, trace, dev);
        }
    }
    Ok(())
}

impl Segment<'_> {
    fn write(&self, out: &mut Pickler, trace: &Trace, dev: u32) {
        let sum =
            |bytes: fn(&Block) -> u64| self.blocks.iter().map(bytes).fold(0, u64::saturating_add);
        out.dict(|out| {
            out.word("device").int(dev.into());
            out.word("address").int(self.address);
            out.word("total_size").int(self.size);
            out.word("allocated_size").int(sum(|block| block.size));
            out.word("active_size").int(sum(|block| block.size));
            out.word("requested_size").int(sum(|block| block.requested));
            out.word("stream").int(self.blocks.first().map_or(0, |block| block.stream().0));
            let is_small = self.kind == SegmentKind::Small;
            out.word("segment_type").word(if is_small { "small" } else { "large" });
            out.word("segment_pool_id").pair(0, (self.kind == SegmentKind::Graph).into());
            out.word("is_expandable").bool(self.expandable);
            frames(out, trace, StackId::NONE);
            out.word("blocks").list(|out| self.write_blocks(out, trace));
        });
    }

    fn write_blocks(&self, out: &mut Pickler, trace: &Trace) {
        let mut piece = |start: u64, end: u64, block: Option<&Block>| {
            if start >= end {
                return;
            }
            out.dict(|out| {
                out.word("address").int(start);
                out.word("size").int(end - start);
                out.word("requested_size").int(block.map_or(0, |block| block.requested));
                out.word("state").word(block.map_or("inactive", |_| "active_allocated"));
                frames(out, trace, block.map_or(StackId::NONE, Block::stack));
            });
        };
        let mut reached = self.address;
        for block in self.blocks {
            piece(reached, address(block), None);
            reached = address(block).saturating_add(block.size);
            piece(address(block), reached, Some(block));
        }
        piece(reached, self.address.saturating_add(self.size), None);
    }
}

fn frames(out: &mut Pickler, trace: &Trace, stack: StackId) {
    let write_frame = |out: &mut Pickler, frame: &Frame| {
        out.dict(|out| {
            let name = frame.function.as_deref().map_or_else(|| frame.to_string(), str::to_owned);
            out.word("name").text(&name);
            out.word("filename").text(frame.file.as_deref().unwrap_or("??"));
            out.word("line").int(frame.line.unwrap_or(0).into());
        });
    };
    out.word("frames").shared(Shared::Stack(stack), |out| {
        out.list(|out| {
            for frame in trace.stacks.frames(stack).iter() {
                out.shared(Shared::Frame(frame.clone()), |out| write_frame(out, frame));
            }
        });
    });
}
