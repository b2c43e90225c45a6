//! A run as a JSON trace, with a group of tracks for each process.

mod events;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use anyhow::Result;
use flate2::Compression;
use flate2::write::GzEncoder;
use memtrace_format::{Nanos, OUT_OF_MEMORY, Record, ScopeOp, StackId};
use rustc_hash::FxHashMap;
use serde_json::json;

use self::events::{Events, Track, quoted};
use super::{Notes, shows};
use crate::base::ProcessId;
use crate::base::destination::Destination;
use crate::measure::card::{CardId, Samples, instant};
use crate::measure::levels::{Level, Levels};
use crate::measure::transfers::copy_name;
use crate::replay::{Account, Block, Event, KernelIndex, Observer, Replay, ScopeCall, Session};
use crate::replay::{Topics, Trace, Work, WorkKind};
use crate::symbols::{demangle, short_name};

pub(super) fn write(session: &Session, path: &Path, notes: &mut Notes) -> Result<()> {
    let mut out = Destination::create(path)?;
    if path.extension().is_some_and(|extension| extension == "gz") {
        let mut packed = std::io::BufWriter::new(GzEncoder::new(&mut out, Compression::fast()));
        write_trace(session, &mut packed, notes)?;
        packed.flush()?;
        packed.get_mut().try_finish()?;
    } else {
        write_trace(session, &mut out, notes)?;
    }
    out.finish()
}

fn write_trace(session: &Session, out: &mut dyn Write, notes: &mut Notes) -> Result<()> {
    let first_start = session.processes().map(|log| log.header.start_us).min().unwrap_or(0);
    out.write_all(br#"{"displayTimeUnit":"ns","traceEvents":["#)?;
    for (number, log) in (1..).zip(session.processes()) {
        let header = &log.header;
        let name = ProcessId::of(header).to_string();
        let name = format!("{name} on {}: {}", header.host, header.program);
        let offset = (header.start_us - first_start).saturating_mul(1000);
        let events = Events::new(out, number, offset, &name);
        let (kernels, callers, counters, levels) = Default::default();
        let mut process = Process { session, events, kernels, callers, counters, levels };
        let trace = session.replay(log, &mut [&mut process])?;
        notes.check(&trace);
        process.finish(&trace)?;
    }
    Ok(out.write_all(b"\n]}\n")?)
}

struct Process<'a> {
    session: &'a Session,
    events: Events<'a>,
    /// Quoted: each kernel's short name, and each stack's own line.
    kernels: FxHashMap<KernelIndex, String>,
    callers: FxHashMap<StackId, String>,
    /// Each counter's quoted name.
    counters: BTreeMap<(Account, Level), String>,
    levels: BTreeMap<Account, Levels>,
}

impl Process<'_> {
    fn work(&mut self, work: &Work, track: Track, span: (Nanos, Nanos), replay: &Replay) {
        if !self.session.selection.shows(work.dev) {
            return;
        }
        let caller = self.callers.entry(work.stack).or_insert_with(|| {
            json!(replay.stacks.user_frame(work.stack).map(|frame| frame.to_string())).to_string()
        });
        let other;
        let (kind, name, args) = match work.kind {
            WorkKind::Launch { kernel, grid, block, shared } => {
                let name = self.kernels.entry(kernel).or_insert_with(|| {
                    let name = short_name(&demangle(&replay.kernels.get(kernel).definition.name));
                    quoted(if name.is_empty() { "unnamed kernel" } else { &name })
                });
                let args = format!(r#""grid":{grid:?},"block":{block:?},"shared_bytes":{shared},"#);
                ("kernel", name.as_str(), args)
            }
            WorkKind::Copy { from, to, bytes } => {
                other = quoted(&copy_name(from, to));
                ("copy", other.as_str(), format!(r#""bytes":{bytes},"#))
            }
            WorkKind::Set { bytes } => ("memset", r#""memset""#, format!(r#""bytes":{bytes},"#)),
            WorkKind::Graph => ("graph", r#""graph launch""#, String::new()),
            WorkKind::Mark => return,
        };
        self.events.slice(track, kind, name, span, &format!(r#"{args}"from":{caller}"#));
    }

    fn scope(&mut self, call: &ScopeCall, replay: &Replay) {
        let ScopeCall { tid, start, end, before, after, peak, .. } = *call;
        let name = quoted(&replay.scopes.get(call.scope).name);
        let args = format!(r#""bytes_before":{before},"peak_bytes":{peak},"bytes_after":{after}"#);
        self.events.slice(Track::Scopes { tid }, "scope", &name, (start.t, end.t), &args);
    }

    fn record(&mut self, record: &Record, replay: &Replay) {
        let (name, dev, bytes) = match record {
            Record::TensorOom(oom) => ("out of memory", Some(oom.dev), Some(oom.size)),
            Record::CallOom(oom) => ("out of memory", Some(oom.dev), None),
            Record::Alloc(alloc) if alloc.status == OUT_OF_MEMORY => {
                ("the driver refused an allocation", Some(alloc.dev), Some(alloc.size))
            }
            Record::Scope(scope) if scope.op == ScopeOp::Mark && !scope.name.is_empty() => {
                (scope.name.as_str(), None, None)
            }
            _ => return,
        };
        if replay.in_stretch() && dev.is_none_or(|dev| self.session.selection.shows(dev)) {
            let args = dev.map_or(json!({}), |dev| json!({ "device": dev, "bytes": bytes }));
            self.events.instant(name, replay.now().t, &args);
        }
    }

    /// `t` is `None` for a block from before the stretch.
    fn change(&mut self, block: &Block, t: Option<Nanos>, apply: fn(&mut Levels, &Block)) {
        let Some(account) = block.home().filter(|_| shows(self.session, block)) else { return };
        let levels = self.levels.entry(account).or_default();
        apply(levels, block);
        let is_drawn = |&level: &Level| level == Level::InUse || account.device().is_some();
        for level in Level::ALL.into_iter().filter(is_drawn).filter(|it| it.includes(block)) {
            let name = self.counters.entry((account, level)).or_insert_with(|| {
                let number = account.device().map_or("memory".into(), |dev| dev.to_string());
                let words = match level {
                    Level::InUse => "in use",
                    Level::Reserved => "reserved by the pool",
                    Level::Driver => "from the driver",
                };
                quoted(&format!("{} {number} {words}", account.word()))
            });
            t.into_iter().for_each(|t| self.events.counter(name, "bytes", t, levels.get(level)));
        }
    }

    fn write_counters(&mut self, t: Nanos) {
        for ((account, level), name) in &self.counters {
            self.events.counter(name, "bytes", t, self.levels[account].get(*level));
        }
    }

    fn finish(mut self, trace: &Trace) -> Result<()> {
        self.write_counters(trace.end.t);
        for span in trace.steps.spans() {
            let name = match span.first == span.last {
                true => format!("step {}", span.first),
                false => format!("steps {} to {}", span.first, span.last),
            };
            let times = (span.start.t.max(trace.start.t), span.end.t.max(trace.start.t));
            self.events.slice(Track::Steps, "step", &quoted(&name), times, "");
        }
        for (account, totals) in trace.accounts.iter() {
            if let Some(dev) = account.device().filter(|&dev| self.session.selection.shows(dev)) {
                let args = json!({ "device": dev, "bytes": totals.in_use.peak });
                self.events.instant("peak", totals.in_use.peak_at.t, &args);
            }
        }
        self.write_samples(trace)
    }

    fn write_samples(&mut self, trace: &Trace) -> Result<()> {
        let samples = Samples::read(&self.session.run, &trace.header.host)?;
        let [zero, from, until] =
            [0, trace.start.t, trace.end.t].map(|t| instant(&trace.header, t));
        for (dev, device) in trace.totals.devices.iter() {
            let card =
                samples.card(&CardId::of(device)).filter(|_| self.session.selection.shows(*dev));
            let [used, busy] =
                ["whole card", "busy"].map(|words| quoted(&format!("device {dev} {words}")));
            for sample in card.map_or(&[][..], |card| card.within(from, until)) {
                let t = sample.t - zero;
                sample.used.iter().for_each(|&bytes| self.events.counter(&used, "bytes", t, bytes));
                if let Some(percent) = sample.busy_percent {
                    self.events.counter(&busy, "percent", t, percent.into());
                }
            }
        }
        Ok(())
    }
}

impl Observer for Process<'_> {
    fn topics(&self) -> Topics {
        Topics::OPS | Topics::TIMES | Topics::SCOPES | Topics::RECORDS | Topics::LIFETIMES
    }

    fn observe(&mut self, event: &Event, replay: &Replay) {
        match *event {
            Event::Op(op) => {
                let Work { dev, stream, t, dur, .. } = op.work;
                let track = Track::Calls { dev, stream: stream.0 };
                self.work(&op.work, track, (t, t.saturating_add(dur)), replay);
            }
            Event::Timed { work, start, dur } => {
                let track = Track::Device { dev: work.dev, stream: work.stream.0 };
                let start = start.unwrap_or(work.t);
                self.work(work, track, (start, start.saturating_add(dur)), replay);
            }
            Event::ScopeClosed(call) => self.scope(call, replay),
            Event::Record(record) => self.record(record, replay),
            _ => {}
        }
    }

    fn prepare(&mut self, trace: &Trace) {
        // If the blocks cannot be read, the lifetime pass fails too and reports it.
        _ = trace.each_block(|block| {
            if block.born.seq <= trace.start.seq {
                self.change(block, None, Levels::add);
            }
        });
        self.write_counters(trace.start.t);
    }

    fn on_alloc(&mut self, block: &Block, trace: &Trace) {
        if block.born.seq > trace.start.seq {
            self.change(block, Some(block.born.t), Levels::add);
        }
    }

    fn on_free(&mut self, block: &Block, _: &Trace) {
        self.change(block, Some(block.died.t), Levels::remove);
    }
}
