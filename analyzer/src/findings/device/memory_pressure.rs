//! `memory_pressure`: time spent above 70, 85 and 95% of a device's memory.

use std::ops::Range;

use anyhow::Result;
use memtrace_format::collections::FewMap;
use memtrace_format::{Nanos, OUT_OF_MEMORY, Record};
use serde_json::json;

use crate::base::units::{Bytes, Duration, counted, percent, share};
use crate::findings::Evidence::Sentence;
use crate::findings::{Analysis, Draft, Findings, Kind, config};
use crate::frameworks::Workload;
use crate::input::log::ProcessLog;
use crate::measure::card::{CardId, Samples, instant};
use crate::replay::{Account, Block, Event, Flag, Observer, Replay, Session, Topics, Trace};

config! {
    /// Pressure is medium above this share of the device.
    medium: f64 = 0.70,
    /// Pressure is high above this share.
    high: f64 = 0.85,
    /// Pressure is critical above this share.
    critical: f64 = 0.95,
}

const LEVELS: [&str; 4] = ["low", "medium", "high", "critical"];

/// One measure of how full a device is, over time.
#[derive(Clone, Debug, Default)]
struct Fullness {
    /// When it last changed, and to which of `LEVELS`.
    now: Option<(Nanos, usize)>,
    start: Nanos,
    latest: Nanos,
    /// Used bytes, of this total, that are known to give the present level.
    known: Range<u64>,
    total: u64,
    time_at: [Nanos; 4],
    /// Rises to `high` or above.
    episodes: u64,
    peak: (u64, u64),
    /// The integral of the index in `LEVELS` times time: the trend, without keeping the series.
    moment: f64,
}

impl Config {
    fn level(&self, used: u64, total: u64) -> usize {
        let (limits, share) = ([self.medium, self.high, self.critical], share(used, total));
        limits.iter().filter(|limit| share > **limit).count()
    }
}

impl Fullness {
    #[inline]
    fn set(&mut self, t: Nanos, used: u64, total: u64, config: &Config) {
        self.latest = self.latest.max(t);
        if total != self.total || !self.known.contains(&used) {
            self.judge(t, used, total, config);
        }
    }

    fn judge(&mut self, t: Nanos, used: u64, total: u64, config: &Config) {
        let (level, before) = (config.level(used, total), self.level());
        self.peak = self.peak.max((used, total));
        let only = used..used.saturating_add(1);
        if self.now.is_none() {
            self.start = t;
        } else if (level, total) == (before, self.total) {
            self.known = self.known.start.min(only.start)..self.known.end.max(only.end);
            return;
        }
        self.hold_until(t);
        self.episodes += u64::from(level >= 2 && before < 2);
        self.now = Some((self.now.map_or(t, |(since, _)| since), level));
        (self.known, self.total) = (only, total);
    }

    fn hold_until(&mut self, t: Nanos) {
        let t = t.max(self.latest);
        if let Some((since, level)) = self.now.filter(|(since, _)| *since < t) {
            self.time_at[level] += t - since;
            let middle = (since - self.start) as f64 + (t - since) as f64 / 2.0;
            self.moment += level as f64 * (t - since) as f64 * middle;
            self.now = Some((t, level));
        }
    }

    fn level(&self) -> usize {
        self.now.map_or(0, |(_, level)| level)
    }

    fn time_from(&self, level: usize) -> Nanos {
        self.time_at[level..].iter().sum()
    }

    /// Whether pressure rises or falls: a fitted line compares the second half with the first.
    fn trend(&self) -> &'static str {
        let length = self.time_from(0).max(1) as f64;
        let mean = (1..4).map(|level| self.time_from(level) as f64).sum::<f64>() / length;
        match 6.0 * (self.moment / (length * length) - mean / 2.0) {
            ..-0.25 => "falling",
            0.25.. => "rising",
            _ => "stable",
        }
    }
}

#[derive(Default)]
struct Pressure {
    own: Fullness,
    /// The whole card, by the shim's readings.
    read: Fullness,
    refused: u64,
    /// A request has failed, and nothing has been allocated since.
    has_failed: bool,
    /// The time and the level of a new driver block. If a tensor comes next, it was a segment.
    rise: Option<(Nanos, u64, u64)>,
}

pub(super) struct MemoryPressure {
    config: Config,
    samples: Result<Samples>,
    devices: FewMap<u32, Pressure>,
    /// Before `--from`, the time at which the stretch will begin is not known.
    started: bool,
}

impl MemoryPressure {
    #[inline]
    fn update(&mut self, dev: u32, new: Option<&Block>, replay: &Replay) {
        if let (Some(totals), Some(total)) =
            (replay.accounts().device(dev), replay.totals.capacity(dev))
        {
            // A pool gives its cache back when another request needs the room.
            let now = (replay.now().t, totals.in_use.live.min(totals.driver.live), total);
            let (device, is_tensor) =
                (self.devices.get_or_default(dev), new.map(|it| it.has(Flag::Tensor)));
            match is_tensor {
                Some(true) => device.rise = None,
                _ => device.settle(&self.config),
            }
            device.rise = Some(now);
            if is_tensor != Some(false) {
                device.settle(&self.config);
            }
        }
    }
}

impl Pressure {
    #[inline]
    fn settle(&mut self, config: &Config) {
        if let Some((t, used, total)) = self.rise.take() {
            self.own.set(t, used, total, config);
        }
    }
}

impl Observer for MemoryPressure {
    fn topics(&self) -> Topics {
        Topics::BLOCKS | Topics::RECORDS | Topics::OPS
    }

    fn observe(&mut self, event: &Event, replay: &Replay) {
        if !replay.in_stretch() {
            return;
        }
        if !std::mem::replace(&mut self.started, true) {
            replay.totals.devices.keys().for_each(|dev| self.update(*dev, None, replay));
        }
        match *event {
            Event::Allocated { block, .. } => {
                let device = self.devices.get_or_default(block.dev);
                // The program caught the failure, so it had filled the device on purpose.
                if std::mem::take(&mut device.has_failed) {
                    (device.own, device.refused, device.rise) = Default::default();
                }
                self.update(block.dev, Some(block), replay)
            }
            Event::Freed { block, .. } => self.update(block.dev, None, replay),
            Event::Record(Record::TensorOom(oom)) => {
                self.devices.get_or_default(oom.dev).has_failed = true
            }
            Event::Record(Record::Reading(reading)) => {
                let used = reading.total.saturating_sub(reading.free);
                let device = self.devices.get_or_default(reading.dev);
                device.read.set(reading.t, used, reading.total, &self.config);
            }
            Event::Record(Record::Alloc(call)) if call.status == OUT_OF_MEMORY => {
                let on_device = Account::of(call.kind, call.dev) == Some(Account::Device(call.dev));
                let has_pool = replay.accounts().device(call.dev).is_some_and(|it| it.has_pool());
                let device = self.devices.get_or_default(call.dev);
                device.refused += u64::from(on_device);
                device.has_failed |= on_device && !has_pool;
            }
            _ => {}
        }
    }
}

impl Analysis for MemoryPressure {
    const NAME: &'static str = "memory_pressure";
    const KINDS: &'static [Kind] = &[Kind::MemoryPressure];
    const ABOUT: &'static str = "Time spent with a device nearly full.";

    type Config = Config;

    fn new(config: Config, session: &Session, log: &ProcessLog) -> Self {
        let samples = Samples::read(&session.run, &log.header.host);
        Self { config, samples, devices: FewMap::default(), started: false }
    }

    fn finish(self, trace: &Trace, _: &Workload, findings: &mut Findings) -> Result<()> {
        let (samples, config, zero) = (self.samples?, self.config, instant(&trace.header, 0));
        for (dev, mut device) in self.devices {
            device.settle(&config);
            let Pressure { mut own, read, refused, has_failed, .. } = device;
            let mut whole = Fullness::default();
            let card =
                trace.totals.devices.get(&dev).and_then(|device| samples.card(&CardId::of(device)));
            let stretch = [trace.start.t, trace.end.t].map(|t| instant(&trace.header, t));
            for sample in card.map_or(&[][..], |card| card.within(stretch[0], stretch[1])) {
                if let (Some(used), Some(total)) = (sample.used, sample.total) {
                    whole.set(sample.t - zero, used, total, &config);
                }
            }
            let peak = whole.peak.0.max(read.peak.0);
            let taken = trace.accounts.device(dev).map_or(0, |totals| totals.driver.peak);
            // Samples are sparse, and the card held at least what this process did.
            findings.device(dev).peak_device_bytes = (peak > 0).then_some(peak.max(taken));
            let mut whole = if whole.peak.0 > 0 { whole } else { read };
            own.hold_until(trace.end.t);
            whole.hold_until(trace.end.t);
            let level = |fullness: &Fullness| config.level(fullness.peak.0, fullness.peak.1);
            // The card's figure has this process's cache and its caught failures in it.
            let (most, total) = whole.peak;
            let needed = most.saturating_sub(taken.saturating_sub(own.peak.0));
            let is_whole = config.level(needed, total) > level(&own);
            let worst = if is_whole { &whole } else { &own };
            if level(worst) > 0 {
                findings.push(draft(trace, dev, (worst, is_whole), (refused, has_failed), &config));
            }
        }
        Ok(())
    }
}

fn draft(
    trace: &Trace,
    dev: u32,
    measure: (&Fullness, bool),
    (refused, has_failed): (u64, bool),
    config: &Config,
) -> Draft {
    let (fullness, is_whole) = measure;
    let ((peak, total), length) = (fullness.peak, trace.end.t.saturating_sub(trace.start.t));
    let driver = trace.accounts.device(dev).map(|totals| totals.driver).unwrap_or_default();
    let limits = [config.medium, config.high, config.critical];
    let times = (1..4).map(|level| {
        format!("{} above {}", Duration(fullness.time_from(level)), percent(limits[level - 1]))
    });
    let mut evidence = vec![Sentence(format!(
        "Of {}: {}.",
        Duration(length),
        times.collect::<Vec<_>>().join(", ")
    ))];
    if is_whole {
        let own = Bytes(driver.peak);
        evidence.push(Sentence(format!("This process allocated at most {own}. The rest is contexts, the driver and any other process on the card.")));
    }
    if refused > 0 {
        evidence.push(Sentence(format!(
            "The driver refused {} for want of memory.",
            counted(refused, "request")
        )));
    }
    let fix = if driver.peak < peak / 2 {
        "Most of it is not this process's. Give the job a card of its own, or leave room for what shares it."
    } else if refused > 0 || has_failed {
        "`memtrace-analyze show peak LOG` lists what held the memory."
    } else {
        "No request failed. If the card is not filled on purpose, `memtrace-analyze show peak LOG` lists what to shrink before a larger input does."
    };
    let per_second = |calls: u64| share(calls, length) * 1e9;
    let title =
        format!("Device {dev} reaches {} of its {}", percent(share(peak, total)), Bytes(total));
    Draft {
        device: Some(dev),
        bytes: Some(peak),
        count: fullness.episodes,
        evidence,
        metrics: json!({
            "measured": if is_whole { "whole_device" } else { "this_process" },
            "peak_share": share(peak, total),
            "peak_level": LEVELS[config.level(peak, total)],
            "last_level": LEVELS[fullness.level()],
            "trend": fullness.trend(),
            "above_medium_ns": fullness.time_from(1),
            "above_high_ns": fullness.time_from(2),
            "above_critical_ns": fullness.time_from(3),
            "refused_requests": refused,
            "allocations_per_second": per_second(driver.allocations),
            "frees_per_second": per_second(driver.frees),
        }),
        suggestions: vec![fix.into()],
        ..Draft::new(Kind::MemoryPressure, title)
    }
}
