//! `stream_race`: two streams touch the same bytes, one writes, and nothing orders them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use memtrace_format::{Free, Memory, Order, Ordering, Record, StackId, Stream};
use serde_json::json;

use crate::base::units::{Bytes, counted};
use crate::findings::Evidence::Sentence;
use crate::findings::{Analysis, Draft, Findings, Kind, Severity, Subject, config};
use crate::frameworks::{self, Situation, Workload};
use crate::input::log::ProcessLog;
use crate::measure::pools::DevicePool;
use crate::measure::races::{Checker, Queue, Race, Touch};
use crate::replay::WorkKind;
use crate::replay::{Access, Event, Mode, Observer, Op, Replay, Session, Side, Topics, Trace};

config! {
    /// Rows of a 2D or 3D copy or memset that are checked, from its first.
    max_rows: u64 = 4096,
}

/// One side of a race.
#[derive(Clone, Debug)]
struct Party {
    kind: &'static str,
    /// The names that a `sanitizer-op:` mark gave to the op and to the bytes.
    label: Option<Arc<str>>,
    alias: Option<Arc<str>>,
    stack: StackId,
    stream: Stream,
    /// When the block that it touched was allocated, and where.
    block: Option<(u64, StackId)>,
}

impl Party {
    fn name(&self) -> String {
        self.label.as_ref().map_or_else(|| format!("a {}", self.kind), |label| format!("`{label}`"))
    }

    fn stream_name(&self) -> String {
        match self.stream {
            Stream::LEGACY => "the default stream".into(),
            Stream::PER_THREAD => "its thread's default stream".into(),
            Stream(handle) => format!("stream {handle:#x}"),
        }
    }

    fn does(&self, writes: bool) -> String {
        let verb = if writes { "writes" } else { "reads" };
        let what = self.alias.as_ref().map_or("them".into(), |alias| format!("them as `{alias}`"));
        format!("{} {verb} {what} on {}", self.name(), self.stream_name())
    }
}

/// The first race between two places in the code, and how many more there were.
struct Conflict {
    parties: [(Party, bool); 2],
    bytes: Range<u64>,
    dev: u32,
    count: u64,
    last_op: u64,
}

/// The stack and the mark's name of each side, in no particular order.
type Places = [(StackId, Option<Arc<str>>); 2];

pub(super) struct StreamRace {
    config: Config,
    checker: Checker<Party>,
    conflicts: BTreeMap<Places, Conflict>,
    touches: Vec<Touch<Party>>,
    orders_unseen: bool,
    skipped_rows: bool,
}

impl StreamRace {
    fn gather_touches(&mut self, op: &Op, replay: &Replay) {
        let work = &op.work;
        self.touches.clear();
        for access in op.accesses.iter().filter(|access| !access.mode.is_inferred()) {
            let writes = access.mode == Mode::Write;
            let kind = match work.kind {
                // The driver stages pageable memory, so the device never touches the program's own.
                WorkKind::Copy { from, to, .. }
                    if Side::Pageable == if writes { to } else { from } =>
                {
                    continue;
                }
                WorkKind::Copy { .. } => "copy",
                WorkKind::Set { .. } => "memset",
                _ => "kernel",
            };
            let block = access.block.map(|slot| replay.block(slot));
            // An array has a handle and no addresses, so which part of it is touched is unknown.
            if block.is_some_and(|block| block.kind() == Memory::Array) || access.ptr.0 == 0 {
                continue;
            }
            let tag = Party {
                kind,
                label: op.label.map(Arc::from),
                alias: access.alias.clone(),
                stack: work.stack,
                stream: work.stream,
                block: block.map(|block| (block.born.seq, block.stack())),
            };
            let mut runs = runs(access);
            let checked = runs.by_ref().take(self.config.max_rows.max(1) as usize);
            self.touches.extend(checked.map(|bytes| Touch { bytes, writes, tag: tag.clone() }));
            self.skipped_rows |= runs.next().is_some();
        }
    }

    #[inline(never)]
    fn op(&mut self, op: &Op, replay: &Replay) {
        self.gather_touches(op, replay);
        let (work, queue) = (&op.work, Queue::new(op.work.stream, op.work.dev, replay.tid));
        let blocking = matches!(op.record, Record::Memcpy(copy) if copy.blocking);
        let devices = match work.kind {
            WorkKind::Copy { from: Side::Device(from), to: Side::Device(to), .. } => {
                Some([from, to])
            }
            _ => None,
        };
        // The synchronous call returns early only when both ends are device memory.
        let waits = blocking && devices.is_none();
        // Without a stream of its own, a copy between two devices is serialised with both.
        let is_barrier = devices.is_some_and(|[from, to]| from != to)
            && (blocking || work.stream == Stream::LEGACY);
        for dev in devices.filter(|_| is_barrier).into_iter().flatten() {
            self.checker.order.host_waits_for_device(dev);
        }
        if self.touches.is_empty() {
            self.checker.order.submit(queue);
        } else {
            let note =
                |race: Race<Party>| note(&mut self.conflicts, &race, work.dev, replay.now().seq);
            self.checker.access(queue, &self.touches, note);
        }
        if is_barrier || waits {
            self.checker.order.host_waits_for_stream(queue);
        }
    }

    #[inline(never)]
    fn order(&mut self, call: &Order, tid: u32) {
        let (order, queue) = (&mut self.checker.order, Queue::new(call.stream, call.dev, tid));
        match call.op {
            Ordering::StreamSync => order.host_waits_for_stream(queue),
            Ordering::EventSync => order.host_waits_for_event(call.event),
            Ordering::DeviceSync => order.host_waits_for_device(call.dev),
            Ordering::EventRecord => order.record(call.event, queue),
            Ordering::StreamWait => order.stream_waits(queue, call.event),
            Ordering::StreamCreate => order.create(queue, false),
            Ordering::NonBlockingStreamCreate => order.create(queue, true),
            Ordering::StreamDestroy => order.destroy(queue),
            Ordering::EventDestroy => order.forget_event(call.event),
            Ordering::Unfollowed => self.orders_unseen = true,
        }
    }
}

fn note(conflicts: &mut BTreeMap<Places, Conflict>, race: &Race<Party>, dev: u32, op: u64) {
    let mut places =
        [race.earlier, &race.later.tag].map(|party| (party.stack, party.label.clone()));
    places.sort();
    let conflict = conflicts.entry(places).or_insert_with(|| Conflict {
        parties: [
            (race.earlier.clone(), race.earlier_writes),
            (race.later.tag.clone(), race.later.writes),
        ],
        bytes: race.bytes.clone(),
        dev,
        count: 1,
        last_op: op,
    });
    if conflict.last_op != op {
        (conflict.count, conflict.last_op) = (conflict.count + 1, op);
    } else if conflict.count == 1 && conflict.bytes.end == race.bytes.start {
        conflict.bytes.end = race.bytes.end;
    }
}

/// The runs of bytes that an exact access touches.
fn runs(access: &Access) -> impl Iterator<Item = Range<u64>> {
    let (width, rows, row_pitch, layer_pitch) = match access.pitch {
        Some(pitch) => (pitch.width, pitch.rows.max(1), pitch.row_pitch, pitch.layer_pitch),
        None => (access.size, 1, 0, 0),
    };
    (0..access.size.checked_div(width).unwrap_or(0)).map(move |row| {
        let offset = (row / rows)
            .saturating_mul(layer_pitch)
            .saturating_add((row % rows).saturating_mul(row_pitch));
        let start = access.ptr.0.saturating_add(offset);
        start..start.saturating_add(width)
    })
}

impl Observer for StreamRace {
    fn topics(&self) -> Topics {
        Topics::OPS | Topics::RECORDS | Topics::DRIVER_BLOCKS
    }

    fn observe(&mut self, event: &Event, replay: &Replay) {
        match *event {
            Event::Op(op) if op.is_plain_launch() => {
                self.checker.order.submit(Queue::new(op.work.stream, op.work.dev, replay.tid));
            }
            Event::Op(op) => self.op(op, replay),
            Event::Record(Record::Order(call)) => self.order(call, replay.tid),
            Event::Record(Record::Context(end)) if !end.open => {
                self.checker.order.host_waits_for_device(end.dev);
            }
            Event::Record(Record::Unmap(unmap)) => {
                self.checker.release(unmap.ptr.0..unmap.ptr.0.saturating_add(unmap.size));
            }
            // A tensor's free is not here: its pool does not order the block's next use.
            Event::Freed { block, record }
                if !matches!(block.kind(), Memory::Physical | Memory::Array) =>
            {
                self.checker.release(block.ptr().0..block.end().0);
                let is_plain = !matches!(block.kind(), Memory::Pooled | Memory::Graph);
                if is_plain && matches!(record, Record::Free(Free { stream: None, .. })) {
                    self.checker.order.host_waits_for_device(block.dev);
                }
            }
            _ => {}
        }
    }
}

impl Analysis for StreamRace {
    const NAME: &'static str = "stream_race";
    const KINDS: &'static [Kind] = &[Kind::StreamRace];
    const ABOUT: &'static str =
        "Copies, memsets and marked kernels on two streams that nothing orders.";

    type Config = Config;

    fn new(config: Config, _: &Session, _: &ProcessLog) -> Self {
        let (checker, conflicts, touches, orders_unseen, skipped_rows) = Default::default();
        Self { config, checker, conflicts, touches, orders_unseen, skipped_rows }
    }

    fn finish(self, trace: &Trace, _: &Workload, findings: &mut Findings) -> Result<()> {
        if self.checker.has_forgotten() {
            let why =
                "the host went so long without waiting for a stream that older work was dropped";
            findings.not_measured("races with work queued long before", why);
        }
        if self.skipped_rows && self.checker.order.had_several_streams() {
            let what = format!("races past row {} of a 2D or 3D copy", self.config.max_rows);
            findings.not_measured(what, "raise `--set stream_race.max_rows=N`");
        }
        let doubt = if self.orders_unseen {
            Some(
                "The program also orders work by stream memory operations, IPC events, semaphores or host callbacks, which are not followed and may order these two.",
            )
        } else {
            trace
                .health
                .has_holes()
                .then_some("The log has lost events, and one of them may have ordered these two.")
        };
        // One line's native stack can vary, so races are the same when their lines are.
        let mut by_lines = BTreeMap::<_, Conflict>::new();
        for (places, conflict) in self.conflicts {
            if places
                .iter()
                .all(|&(stack, _)| frameworks::of_stack(trace, stack).orders_its_streams())
            {
                continue;
            }
            let line = |stack| trace.stacks.user_frame(stack).map(|frame| frame.to_string());
            let mut lines = places.map(|(stack, label)| (line(stack), label));
            lines.sort();
            by_lines
                .entry(lines)
                .and_modify(|first| first.count += conflict.count)
                .or_insert(conflict);
        }
        by_lines.into_values().for_each(|conflict| findings.push(conflict.draft(doubt, trace)));
        Ok(())
    }
}

impl Conflict {
    fn draft(&self, doubt: Option<&str>, trace: &Trace) -> Draft {
        let [(earlier, earlier_writes), (later, later_writes)] = &self.parties;
        let (class, verbs) = match (earlier_writes, later_writes) {
            (true, true) => ("write_after_write", ["writes", "writing"]),
            (true, false) => ("read_after_write", ["reads", "writing"]),
            (false, _) => ("write_after_read", ["writes", "reading"]),
        };
        let bytes = self.bytes.end - self.bytes.start;
        let title = format!(
            "Race: {} {} {} that {} on another stream may still be {}",
            later.name(),
            verbs[0],
            Bytes(bytes),
            earlier.name(),
            verbs[1]
        );
        let mut evidence = vec![Sentence(format!(
            "At {:#x}, {}, and then {}. No event or wait orders the two. Seen {}.",
            self.bytes.start,
            earlier.does(*earlier_writes),
            later.does(*later_writes),
            counted(self.count, "time"),
        ))];
        let reused = earlier.block.zip(later.block).is_some_and(|(old, new)| old != new);
        let fix = if reused {
            let reuse = "In between, the block was freed and its pool handed the bytes out again.";
            evidence.push(Sentence(reuse.into()));
            frameworks::of_pool(trace, DevicePool::main(trace, self.dev).id)
                .fix(Situation::RaceOnReuse)
        } else {
            let (first, second) = (earlier.stream_name(), later.stream_name());
            frameworks::of_line(trace, later.stack)
                .fix(Situation::Race { earlier: &first, later: &second })
        };
        evidence.extend(doubt.map(|doubt| Sentence(doubt.into())));
        let side = |party: &Party, writes: bool| {
            let (op, stream) =
                (party.label.as_deref().unwrap_or(party.kind), format!("{:#x}", party.stream.0));
            json!({ "op": op, "alias": party.alias, "stream": stream, "writes": writes })
        };
        Draft {
            severity: if doubt.is_some() { Severity::Info } else { Severity::Critical },
            confidence: if doubt.is_some() { 0.4 } else { 0.95 },
            device: Some(self.dev),
            bytes: Some(bytes),
            count: self.count,
            stack: later.stack,
            related: vec![
                ("the earlier access", earlier.stack),
                ("allocated at", later.block.map_or(StackId::NONE, |(_, stack)| stack)),
            ],
            evidence,
            subject: Subject {
                kernel: later.label.as_deref().map(Into::into),
                ..Subject::class(class)
            },
            metrics: json!({
                "kernel": later.label,
                "address": format!("{:#x}", self.bytes.start),
                "earlier": side(earlier, *earlier_writes),
                "later": side(later, *later_writes),
            }),
            suggestions: vec![fix],
            ..Draft::new(Kind::StreamRace, title)
        }
    }
}
