//! Kernels, copies and scopes as tracks of spans. Over budget, short neighbours become one span.

use std::collections::BTreeMap;

use memtrace_format::{Nanos, StackId, Stream};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::budget::{Budget, NAME_LETTERS};
use crate::base::text::shortened;
use crate::measure::occupancy::{Multiprocessor, Resources};
use crate::measure::transfers::copy_name;
use crate::replay::{Event, Replay, ScopeId, Side, Trace, Work, WorkKind};
use crate::symbols::{demangle, short_name};

/// Later streams share a track, and deeper scopes get none.
const MAX_STREAMS: usize = 8;
const MAX_DEPTH: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Scopes {
        depth: usize,
    },
    /// By the order in which the device's streams were first used.
    Stream(usize),
    CopiesIn,
    CopiesOut,
    CopiesWithin,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    dev: Option<u32>,
    place: Place,
    /// The device's own times, and not those of the calls.
    timed: bool,
}

#[derive(Clone, Copy)]
enum What {
    Work(WorkKind, StackId),
    Scope(ScopeId),
}

#[derive(Clone, Copy)]
struct Span {
    start: Nanos,
    end: Nanos,
    count: u64,
    /// Copied or set; for scopes, the highest in use.
    bytes: u64,
    /// The longest of its members, and how long that took.
    what: What,
    longest: Nanos,
}

pub(super) struct ActivityWatch {
    budget: Budget,
    /// Spans shorter than 2 to this power nanoseconds are merged.
    scale: u32,
    count: usize,
    tracks: BTreeMap<Key, Vec<Span>>,
    streams: BTreeMap<u32, Vec<Stream>>,
}

#[derive(Serialize)]
struct Track {
    device: Option<u32>,
    kind: &'static str,
    label: String,
    timed: bool,
    /// Five numbers each: the wait since the last start, length, count, bytes and subject.
    spans: Vec<u64>,
}

/// What a span is, with its texts as indexes into `Activity::texts`.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize)]
struct Subject {
    name: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    full_name: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    caller: Option<u32>,
    /// The grid, the thread block and the dynamic shared memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    shape: Option<([u32; 3], [u32; 3], u32)>,
    /// In percent, with what limits it.
    #[serde(skip_serializing_if = "Option::is_none")]
    occupancy: Option<(u32, &'static str)>,
}

#[derive(Serialize)]
pub(super) struct Activity {
    tracks: Vec<Track>,
    subjects: Vec<Subject>,
    texts: Vec<String>,
}

impl Span {
    fn of(what: What, start: Nanos, length: Nanos, bytes: u64) -> Self {
        Self { start, end: start.saturating_add(length), count: 1, bytes, what, longest: length }
    }

    /// Returns whether it took `next` in.
    fn absorb(&mut self, next: &Self, scale: u32) -> bool {
        if self.start >> scale != next.start >> scale || self.longest.max(next.longest) >> scale > 0
        {
            return false;
        }
        (self.start, self.end) = (self.start.min(next.start), self.end.max(next.end));
        self.count += next.count;
        self.bytes = match self.what {
            What::Work(..) => self.bytes.saturating_add(next.bytes),
            What::Scope(_) => self.bytes.max(next.bytes),
        };
        if next.longest > self.longest {
            (self.what, self.longest) = (next.what, next.longest);
        }
        true
    }
}

impl ActivityWatch {
    pub fn new(budget: Budget) -> Self {
        Self { budget, scale: 0, count: 0, tracks: BTreeMap::new(), streams: BTreeMap::new() }
    }

    pub fn observe(&mut self, event: &Event, replay: &Replay) {
        match *event {
            Event::Op(op) => self.work(&op.work, false, op.work.t, op.work.dur),
            Event::Timed { work, start, dur } => {
                self.work(work, true, start.unwrap_or(work.t), dur)
            }
            Event::ScopeClosed(call) => {
                let parent = |&scope: &ScopeId| Some(replay.scopes.get(scope).parent);
                let outwards = std::iter::successors(Some(call.scope), parent).skip(1);
                if let Some(depth) = outwards.take(MAX_DEPTH).position(|it| it == ScopeId::ROOT) {
                    let key = Key { dev: None, place: Place::Scopes { depth }, timed: false };
                    let (start, end) = (call.start.t, call.end.t);
                    self.add(key, Span::of(What::Scope(call.scope), start, end - start, call.peak));
                }
            }
            _ => {}
        }
    }

    fn work(&mut self, work: &Work, timed: bool, start: Nanos, length: Nanos) {
        let (place, bytes) = match work.kind {
            WorkKind::Mark => return,
            WorkKind::Copy { from, to, bytes } => match (from, to) {
                (Side::Pinned | Side::Pageable, _) => (Place::CopiesIn, bytes),
                (_, Side::Pinned | Side::Pageable) => (Place::CopiesOut, bytes),
                _ => (Place::CopiesWithin, bytes),
            },
            WorkKind::Set { bytes } => (self.stream(work), bytes),
            WorkKind::Launch { .. } | WorkKind::Graph => (self.stream(work), 0),
        };
        let span = Span::of(What::Work(work.kind, work.stack), start, length, bytes);
        self.add(Key { dev: Some(work.dev), place, timed }, span);
    }

    fn stream(&mut self, work: &Work) -> Place {
        let streams = self.streams.entry(work.dev).or_default();
        let known = streams.iter().position(|stream| *stream == work.stream);
        let number = known.unwrap_or(streams.len());
        if known.is_none() && number < MAX_STREAMS {
            streams.push(work.stream);
        }
        Place::Stream(number)
    }

    fn add(&mut self, key: Key, span: Span) {
        let track = self.tracks.entry(key).or_default();
        if track.last_mut().is_some_and(|last| last.absorb(&span, self.scale)) {
            return;
        }
        track.push(span);
        self.count += 1;
        if self.count > self.budget.spans() && self.scale < Nanos::BITS - 1 {
            self.scale += 1;
            for track in self.tracks.values_mut() {
                track.sort_by_key(|span| span.start);
                track.dedup_by(|next, last| last.absorb(next, self.scale));
            }
            self.count = self.tracks.values().map(Vec::len).sum();
        }
    }

    pub fn finish(self, trace: &Trace, shows: impl Fn(u32) -> bool) -> Activity {
        let (subjects, texts, callers, kernels) = Default::default();
        let mut names = Names { trace, budget: self.budget, subjects, texts, callers, kernels };
        let mut tracks = Vec::new();
        for (Key { dev, place, timed }, mut spans) in self.tracks {
            if !dev.is_none_or(&shows) {
                continue;
            }
            let stream = |number| self.streams.get(&dev?)?.get(number).copied();
            let (kind, label) = match place {
                Place::Scopes { depth } => ("scope", if depth == 0 { "Scopes" } else { "" }.into()),
                Place::Stream(number) => ("kernel", stream_name(stream(number), number)),
                Place::CopiesIn => ("copy", "Copies in".into()),
                Place::CopiesOut => ("copy", "Copies out".into()),
                Place::CopiesWithin => ("copy", "Copies within".into()),
            };
            spans.sort_by_key(|span| span.start);
            let (mut numbers, mut last) = (Vec::new(), 0);
            for Span { start, end, count, bytes, what, .. } in spans {
                let subject = names.subject(what, dev.unwrap_or(0)).into();
                numbers.extend([start - last, end - start, count, bytes, subject]);
                last = start;
            }
            tracks.push(Track { device: dev, kind, label, timed, spans: numbers });
        }
        Activity { tracks, subjects: in_order(names.subjects), texts: in_order(names.texts) }
    }
}

/// A handle means nothing to a reader, so streams are numbered as they were first used.
fn stream_name(stream: Option<Stream>, number: usize) -> String {
    match stream {
        Some(Stream::LEGACY) => "Stream 0".into(),
        Some(Stream::PER_THREAD) => "Per-thread".into(),
        Some(_) => format!("Stream {}", number + 1),
        None => "Other streams".into(),
    }
}

fn number<T: Eq + std::hash::Hash>(numbers: &mut FxHashMap<T, u32>, value: T) -> u32 {
    let next = numbers.len() as u32;
    *numbers.entry(value).or_insert(next)
}

fn in_order<T>(numbers: FxHashMap<T, u32>) -> Vec<T> {
    let mut pairs: Vec<_> = numbers.into_iter().collect();
    pairs.sort_by_key(|(_, number)| *number);
    pairs.into_iter().map(|(value, _)| value).collect()
}

struct Names<'a> {
    trace: &'a Trace,
    budget: Budget,
    subjects: FxHashMap<Subject, u32>,
    texts: FxHashMap<String, u32>,
    callers: FxHashMap<StackId, Option<u32>>,
    /// A kernel's short and full name.
    kernels: FxHashMap<u32, [u32; 2]>,
}

impl Names<'_> {
    fn subject(&mut self, what: What, dev: u32) -> u32 {
        let subject = self.describe(what, dev);
        let fits = self.subjects.len() < self.budget.launch_shapes()
            || self.subjects.contains_key(&subject);
        let bare = Subject { caller: None, shape: None, ..subject };
        number(&mut self.subjects, if fits { subject } else { bare })
    }

    fn describe(&mut self, what: What, dev: u32) -> Subject {
        let trace = self.trace;
        let mut text = |text: &str| number(&mut self.texts, shortened(text, NAME_LETTERS));
        let (kind, stack) = match what {
            What::Work(kind, stack) => (kind, stack),
            What::Scope(scope) => {
                return Subject { name: text(&trace.scopes.get(scope).name), ..Subject::default() };
            }
        };
        let find_caller = || trace.stacks.user_frame(stack).map(|frame| text(&frame.to_string()));
        let base = Subject {
            caller: *self.callers.entry(stack).or_insert_with(find_caller),
            ..Subject::default()
        };
        match kind {
            WorkKind::Launch { kernel, grid, block, shared } => {
                let definition = &trace.kernels.get(kernel).definition;
                let [name, full_name] = *self.kernels.entry(kernel.0).or_insert_with(|| {
                    let full = demangle(&definition.name);
                    let full = if full.is_empty() { "unnamed kernel" } else { &full };
                    [text(&short_name(full)), text(full)]
                });
                let occupancy = || {
                    let device = trace.totals.devices.get(&dev)?;
                    let threads =
                        block.iter().fold(1, |all: u64, &side| all.saturating_mul(side.into()));
                    let shared_bytes = u64::from(definition.static_shared?) + u64::from(shared);
                    let resources = Resources {
                        threads,
                        registers: definition.registers?.into(),
                        shared_bytes,
                    };
                    let found =
                        Multiprocessor::new(&device.api, &device.limits)?.occupancy(resources)?;
                    Some(((found.fraction * 100.0).round() as u32, found.limiter.word()))
                };
                let (full_name, shape) = (Some(full_name), Some((grid, block, shared)));
                Subject { name, full_name, shape, occupancy: occupancy(), ..base }
            }
            WorkKind::Copy { from, to, .. } => Subject { name: text(&copy_name(from, to)), ..base },
            WorkKind::Set { .. } => Subject { name: text("memset"), ..base },
            WorkKind::Graph | WorkKind::Mark => Subject { name: text("graph launch"), ..base },
        }
    }
}
