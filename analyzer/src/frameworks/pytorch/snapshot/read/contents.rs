//! What a snapshot holds, in the layouts of PyTorch 1.13 and later.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use memtrace_format::{StackId, Stream};

use super::pickle::Value;
use super::stacks::Stacks;

/// No address or size reaches this, so their sums cannot overflow.
const MAX_EXTENT: u64 = 1 << 57;
const MAX_SIZE: u64 = 1 << 44;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Segment {
    pub size: u64,
    pub stream: Stream,
    pub stack: StackId,
    pub expandable: bool,
    /// Part of a CUDA graph's pool or a `MemPool`.
    pub private: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Block {
    /// The history has only requested sizes.
    pub size: Option<u64>,
    pub requested: u64,
    pub stream: Stream,
    pub stack: StackId,
    /// Freed, but another stream may still be using it.
    pub awaiting: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Action {
    Alloc,
    FreeRequested,
    FreeCompleted,
    SegmentAlloc,
    SegmentFree,
    SegmentMap,
    SegmentUnmap,
    OutOfMemory { device_free: Option<u64> },
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    pub action: Action,
    pub address: u64,
    pub size: u64,
    pub stream: Stream,
    pub stack: StackId,
    pub time_us: Option<u64>,
}

/// Segments and blocks by address.
#[derive(Clone, Debug, Default)]
pub(super) struct State {
    pub segments: BTreeMap<u64, Segment>,
    pub blocks: BTreeMap<u64, Block>,
}

#[derive(Debug, Default)]
pub(super) struct Device {
    pub at_end: State,
    pub history: Vec<Entry>,
}

/// The start or end of a `record_function` scope.
pub(super) struct Annotation {
    pub name: String,
    pub starts: bool,
    pub time_us: u64,
}

#[derive(Default)]
pub(super) struct Contents {
    pub devices: BTreeMap<u32, Device>,
    pub annotations: Vec<Annotation>,
    pub settings: String,
    pub stacks: Stacks,
}

impl Contents {
    pub fn read(root: Value) -> Result<Self> {
        let mut contents = Self::default();
        // `torch.cuda.memory_snapshot()` gives the segments alone.
        let segments = if root.is_list() { Some(root) } else { root.get("segments")? };
        for (index, segment) in segments.context("it has no `segments`")?.items()?.enumerate() {
            contents.add_segment(segment).with_context(|| format!("segment {index}"))?;
        }
        if root.is_list() {
            return Ok(contents);
        }
        for (device, trace) in root.items_at("device_traces")?.enumerate() {
            for (index, entry) in trace.items()?.enumerate() {
                let added = contents.add_entry(device as u32, entry);
                added.with_context(|| format!("entry {index} of device {device}'s history"))?;
            }
        }
        for annotation in root.items_at("external_annotations")? {
            contents.annotations.push(Annotation {
                name: annotation.text_at("name")?.into(),
                starts: annotation.text_at("stage")? == "START",
                time_us: annotation.word_at("time_us")?.unwrap_or(0),
            });
        }
        if let Some(settings) = root.get("allocator_settings")? {
            contents.settings = settings.text_at("PYTORCH_CUDA_ALLOC_CONF")?.into();
        }
        Ok(contents)
    }

    fn add_segment(&mut self, value: Value) -> Result<()> {
        let start = bounded(value, "address", MAX_EXTENT)?;
        let segment = Segment {
            size: bounded(value, "total_size", MAX_SIZE)?,
            stream: Stream(value.word_at("stream")?.unwrap_or(0)),
            stack: self.stacks.of(value)?,
            expandable: value.word_at("is_expandable")? == Some(1),
            private: value.items_at("segment_pool_id")?.any(|part| part.word() != Some(0)),
        };
        let device = u32::try_from(value.word_at("device")?.unwrap_or(0)).context("`device`")?;
        let state = &mut self.devices.entry(device).or_default().at_end;
        ensure!(state.segments.insert(start, segment).is_none(), "its address is taken");
        let mut address = start;
        for block in value.items_at("blocks")? {
            let size = bounded(block, "size", MAX_SIZE)?;
            ensure!(address + size <= start + segment.size, "its blocks are larger than it is");
            let word = block.text_at("state")?;
            if word != "inactive" {
                // Up to PyTorch 2.0, a block's frames and request are in its `history`.
                let origin = block.items_at("history")?.next().unwrap_or(block);
                let requested = block.word_at("requested_size")?.or(origin.word_at("real_size")?);
                let block = Block {
                    size: Some(size),
                    requested: requested.unwrap_or(size).min(size),
                    stream: segment.stream,
                    stack: self.stacks.of(origin)?,
                    awaiting: word != "active_allocated",
                };
                state.blocks.insert(address, block);
            }
            address += size;
        }
        Ok(())
    }

    fn add_entry(&mut self, device: u32, value: Value) -> Result<()> {
        let action = match &*value.text_at("action")? {
            "alloc" => Action::Alloc,
            "free_requested" => Action::FreeRequested,
            "free_completed" | "free" => Action::FreeCompleted,
            "segment_alloc" => Action::SegmentAlloc,
            "segment_free" => Action::SegmentFree,
            "segment_map" => Action::SegmentMap,
            "segment_unmap" => Action::SegmentUnmap,
            "oom" => Action::OutOfMemory { device_free: value.word_at("device_free")? },
            _ => return Ok(()),
        };
        let (address, size) = match action {
            Action::OutOfMemory { .. } => (0, value.word_at("size")?.unwrap_or(0)),
            _ => (bounded(value, "addr", MAX_EXTENT)?, bounded(value, "size", MAX_SIZE)?),
        };
        let stream = Stream(value.word_at("stream")?.unwrap_or(0));
        let (stack, time_us) = (self.stacks.of(value)?, value.word_at("time_us")?);
        let entry = Entry { action, address, size, stream, stack, time_us };
        self.devices.entry(device).or_default().history.push(entry);
        Ok(())
    }
}

fn bounded(value: Value, key: &str, limit: u64) -> Result<u64> {
    let word = value.word_at(key)?.with_context(|| format!("it has no `{key}`"))?;
    ensure!(word < limit, "`{key}` is {}, which no device has", word as i64);
    Ok(word)
}
