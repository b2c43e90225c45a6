//! What `torch.cuda.memory._dump_snapshot` writes, as the records of a log.

mod contents;
mod history;
mod pickle;
mod stacks;
#[cfg(test)]
mod tests;

use anyhow::{Context, Result, ensure};
use memtrace_format::{
    End, FORMAT, Fact, Header, Nanos, Note, Record, Scope, ScopeOp, ScopeSource,
};
use memtrace_format::{StackId, VERSION};

use self::contents::{Annotation, Contents};
use self::history::History;
use self::pickle::Pickle;
use crate::frameworks::pytorch::allocator::Settings;

/// Whether a file that starts with these bytes is a pickle, and so may be a snapshot.
pub fn recognises(start: &[u8]) -> bool {
    matches!(start, [0x80, 2..=5, ..])
}

pub fn read(bytes: &[u8]) -> Result<(Header, Vec<Record>)> {
    convert(bytes).context("this pickle is not a PyTorch memory snapshot that can be read")
}

fn convert(bytes: &[u8]) -> Result<(Header, Vec<Record>)> {
    let pickle = Pickle::parse(bytes)?;
    let contents = Contents::read(pickle.root())?;
    ensure!(!contents.devices.is_empty(), "it has no segments and no history");
    let entries = || contents.devices.values().flat_map(|device| &device.history);
    let clock = Clock { start_us: entries().filter_map(|entry| entry.time_us).min() };
    // Unreadable settings only make the sizes of freed blocks less exact.
    let settings: Settings = contents.settings.parse().unwrap_or_default();

    let mut timed = scopes(&contents.annotations, clock);
    let mut is_consistent = true;
    for (&dev, device) in &contents.devices {
        let (records, adds_up) = History::new(&pickle, &settings, dev).play(device, clock)?;
        timed.extend(records);
        is_consistent &= adds_up;
    }
    timed.sort_by_key(|(t, _)| *t);
    let end = End { t: timed.last().map_or(0, |(t, _)| *t).max(1), ..End::default() };

    let mut records = vec![Record::Fact(Fact::snapshot())];
    records.extend(notes(&contents, clock, is_consistent));
    records.extend(contents.stacks.definitions);
    records.extend(timed.into_iter().map(|(_, record)| record));
    records.push(Record::End(end));
    let header = Header {
        format: FORMAT.into(),
        version: VERSION,
        start_us: clock.start_us.unwrap_or(0),
        program: "PyTorch snapshot".into(),
        env: vec![("PYTORCH_CUDA_ALLOC_CONF".into(), contents.settings)],
        ..Header::default()
    };
    Ok((header, records))
}

#[derive(Clone, Copy)]
struct Clock {
    /// Before PyTorch 2.2 a history has no times.
    start_us: Option<u64>,
}

impl Clock {
    /// Never 0, which is the time of the state before the history.
    fn at(self, time_us: Option<u64>, index: usize) -> Nanos {
        let since = time_us.zip(self.start_us).map(|(time, start)| time.saturating_sub(start));
        since.map_or(index as u64, |micros| micros.min(1 << 50) * 1000) + 1
    }
}

fn scopes(annotations: &[Annotation], clock: Clock) -> Vec<(Nanos, Record)> {
    let Some(start_us) = clock.start_us else { return Vec::new() };
    let mut depth = 0usize;
    // The history's buffer wraps sooner than the annotations' does.
    let during = annotations.iter().filter(|annotation| annotation.time_us >= start_us);
    let scope = |annotation: &Annotation| {
        depth = if annotation.starts { depth + 1 } else { depth.checked_sub(1)? };
        let t = clock.at(Some(annotation.time_us), 0);
        let (op, name) = match annotation.starts {
            true => (ScopeOp::Push, annotation.name.clone()),
            false => (ScopeOp::Pop, String::new()),
        };
        Some((
            t,
            Record::Scope(Scope { t, op, name, source: ScopeSource::Torch, ..Scope::default() }),
        ))
    };
    during.filter_map(scope).collect()
}

fn notes(contents: &Contents, clock: Clock, is_consistent: bool) -> Vec<Record> {
    let has_history = contents.devices.values().any(|device| !device.history.is_empty());
    let notes = [
        (
            true,
            "kernels, copies and memory outside PyTorch's pool",
            "a snapshot holds only the pool; run the program with LD_PRELOAD=libmemtrace.so",
        ),
        (
            !has_history,
            "the peak, steps and leaks",
            "the snapshot has no history, so its figures are those of one moment; call \
             torch.cuda.memory._record_memory_history() at the start of the program",
        ),
        (
            has_history && clock.start_us.is_none(),
            crate::input::foreign::TIME,
            "this snapshot's history has no times, only an order",
        ),
        (
            has_history && contents.stacks.is_empty(),
            "stacks",
            "the history was recorded with context=None",
        ),
        (
            contents
                .devices
                .values()
                .flat_map(|it| it.at_end.blocks.values())
                .any(|it| it.stack == StackId::NONE),
            "the sites of tensors from before the history",
            "PyTorch keeps stacks only from the call to _record_memory_history()",
        ),
        (
            !is_consistent,
            "exact totals",
            "the history does not lead to the snapshot's final segments, so entries are missing",
        ),
    ];
    let note = |(_, what, why): (_, &str, &str)| Note { what: what.into(), why: why.into() };
    notes.into_iter().filter(|(applies, ..)| *applies).map(note).map(Record::Note).collect()
}
