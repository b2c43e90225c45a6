//! `hidden_memory`: device memory in use that no recorded allocation explains.

use anyhow::Result;
use serde_json::{Value, json};

use crate::base::units::{Bytes, Duration, GIB, MIB, counted, share};
use crate::findings::Evidence::Sentence;
use crate::findings::config;
use crate::findings::{Analysis, Draft, Findings, Kind, Saving, Severity, Subject, Unmeasured};
use crate::frameworks::Workload;
use crate::input::log::ProcessLog;
use crate::measure::card::gap::{self, Drift, Rules, Shape, Spikes};
use crate::measure::card::{Footprint, Footprints, Gaps, Owner, Samples};
use crate::replay::{Event, Observer, Replay, Session, Topics, Trace};

config! {
    /// A steady gap is reported from this size. A context alone takes a few hundred MiB.
    constant_bytes: Bytes = Bytes(768 * MIB),
    /// A steady gap is a warning from this size.
    constant_warning_bytes: Bytes = Bytes(2 * GIB),
    /// A rise that falls back is a spike from this height.
    spike_bytes: Bytes = Bytes(128 * MIB),
    /// A steady gap or a spike must also be this share of the device to be a warning.
    warning_share: f64 = 0.05,
    /// A gap that keeps rising is a drift once it has grown this much.
    drift_bytes: Bytes = Bytes(32 * MIB),
    /// A drift is a warning once it has grown this much.
    drift_warning_bytes: Bytes = Bytes(128 * MIB),
    /// How well a straight line must fit a drift.
    drift_r_squared: f64 = 0.6,
}

const RECORD: &str = "`memtrace-analyze record -- CMD`";

pub(super) struct HiddenMemory {
    config: Config,
    samples: Result<Samples>,
    /// The pids of the run's other processes on this host.
    siblings: Vec<u32>,
    footprints: Footprints,
}

impl Observer for HiddenMemory {
    fn topics(&self) -> Topics {
        self.footprints.topics()
    }

    fn observe(&mut self, event: &Event, replay: &Replay) {
        self.footprints.observe(event, replay);
    }
}

impl Analysis for HiddenMemory {
    const NAME: &'static str = "hidden_memory";
    const KINDS: &'static [Kind] = &[Kind::HiddenMemory];
    const ABOUT: &'static str =
        "Device memory that no recorded allocation explains: constant, in spikes, or drifting.";

    type Config = Config;

    fn new(config: Config, session: &Session, log: &ProcessLog) -> Self {
        let own = &log.header;
        let headers = session.run.processes.iter().map(|other| &other.header);
        let siblings = headers.filter(|other| other.host == own.host && other.pid != own.pid);
        let (siblings, samples) =
            (siblings.map(|other| other.pid).collect(), Samples::read(&session.run, &own.host));
        Self { config, samples, siblings, footprints: Footprints::default() }
    }

    fn finish(self, trace: &Trace, _: &Workload, findings: &mut Findings) -> Result<()> {
        let (samples, config) = (self.samples?, &self.config);
        samples.notes.iter().for_each(|(what, why)| findings.not_measured(what, why));
        let signed = |bytes: Bytes| i64::try_from(bytes.0).unwrap_or(i64::MAX);
        let rules = Rules {
            drift_bytes: signed(config.drift_bytes),
            drift_r_squared: config.drift_r_squared,
            spike_bytes: signed(config.spike_bytes),
        };
        for (&dev, footprint) in self.footprints.0.iter().filter(|(_, one)| one.since.is_some()) {
            let gaps = Gaps::measure(trace, dev, footprint, &samples, &self.siblings);
            if let Some((pids, bytes)) = &gaps.neighbours {
                let pids: Vec<String> = pids.iter().take(8).map(u32::to_string).collect();
                findings.not_measured(
                    format!("another tenant's memory on device {dev}"),
                    format!("other processes (pid {}) held up to {}; none of it is counted against this program", pids.join(", "), Bytes(*bytes)),
                );
            }
            let why = match gap::classify(&gaps.points, &rules) {
                _ if trace.health.has_holes() => {
                    "the log has lost events, whose allocations would look hidden".into()
                }
                Some(shape) => {
                    let total = trace.totals.capacity(dev).unwrap_or(0);
                    let leaks_handles = findings.drafts.iter().any(|draft| {
                        draft.kind == Kind::HandleLeak && draft.device.is_none_or(|it| it == dev)
                    });
                    let owner = gaps.owner;
                    let case = Case { config, dev, total, owner, footprint, shape, leaks_handles };
                    case.drafts().for_each(|draft| findings.push(draft));
                    continue;
                }
                None if samples.is_empty() => {
                    format!("it needs samples of the device: run {RECORD}")
                }
                None if gaps.is_sampled => format!(
                    "the process used the device for fewer than {} samples: lower `record --interval`",
                    gap::MIN_SAMPLES
                ),
                None => "the samples show no card that holds this process's memory".into(),
            };
            findings.not_measured("hidden memory", &why);
            findings.unmeasured.push((Kind::HiddenMemory, Some(dev), Unmeasured::because(why)));
        }
        Ok(())
    }
}

/// One device's gap.
struct Case<'a> {
    config: &'a Config,
    dev: u32,
    total: u64,
    owner: Owner,
    footprint: &'a Footprint,
    shape: Shape,
    /// `handle_leak` has the line that is likely behind a drift, and is the one warning for it.
    leaks_handles: bool,
}

fn bytes(signed: i64) -> Bytes {
    Bytes(signed.max(0) as u64)
}

impl Case<'_> {
    fn drafts(&self) -> impl Iterator<Item = Draft> {
        let Shape { usual, drift, spikes, .. } = self.shape;
        let steady = bytes(drift.map_or(usual, |drift| drift.first));
        let constant = (steady >= self.config.constant_bytes).then(|| self.constant(steady));
        [drift.map(|drift| self.drift(drift)), spikes.map(|spikes| self.spike(spikes)), constant]
            .into_iter()
            .flatten()
    }

    fn is_large(&self, size: Bytes) -> bool {
        share(size.0, self.total) >= self.config.warning_share
    }

    fn constant(&self, size: Bytes) -> Draft {
        let warns = size >= self.config.constant_warning_bytes && self.is_large(size);
        let contexts = u64::from(self.footprint.most_contexts);
        let fix = if contexts > 1 {
            format!(
                "The process has {} on this device, and each takes a few hundred MiB. Share the primary context.",
                counted(contexts, "context")
            )
        } else {
            "The driver's own share is the context, kernel code and thread stacks. Check that CUDA_MODULE_LOADING is not EAGER, and look for local memory in `show hotspots`: it is reserved for every thread that the card can run.".into()
        };
        let title = format!("{size} of device {} is held by no recorded allocation", self.dev);
        let evidence = "The gap between the device's figure and the recorded allocations is at least this for half of the run.";
        self.draft(
            "constant",
            size,
            warns,
            [title, evidence.into(), fix],
            json!({ "contexts": contexts }),
        )
    }

    fn spike(&self, spikes: Spikes) -> Draft {
        let (height, at) = (bytes(spikes.height), Duration((spikes.at_seconds * 1e9) as u64));
        let text = [
            format!("Unrecorded memory on device {} jumps by {height} and falls back", self.dev),
            format!(
                "{}, the highest at {at} into the run. The usual gap is {}.",
                counted(spikes.count, "spike"),
                bytes(self.shape.usual)
            ),
            format!(
                "Leave {height} free for it. To see what ran then, narrow `show hotspots` with `--from` and `--until`: look for a short-lived context or module, or a kernel with large local memory."
            ),
        ];
        let draft =
            self.draft("spike", height, self.is_large(height), text, json!({ "at_ns": at.0 }));
        Draft { count: spikes.count, ..draft }
    }

    fn drift(&self, drift: Drift) -> Draft {
        let (grown, rate) = (bytes(drift.grown), bytes(drift.bytes_per_second as i64));
        let explained = self.footprint.explained.between(u64::MAX, u64::MAX).low;
        let free = self.total.saturating_sub(bytes(drift.last.saturating_add(explained)).0);
        let until_full = (self.total > 0).then(|| free as f64 / drift.bytes_per_second);
        let outlook = until_full.map(|seconds| {
            format!(" At this rate the device is full in {}.", Duration((seconds * 1e9) as u64))
        });
        let fix = match self.leaks_handles {
            true => "Fix the `handle_leak` first: it probably explains this.",
            false => {
                "Look for driver objects that are made in a loop and never destroyed: compiled modules (a kernel for each new shape), graphs, streams, events, library handles or communicators."
            }
        };
        let text = [
            format!("Unrecorded memory on device {} grows by {rate} a second", self.dev),
            format!(
                "The gap rose from {} to {} in {}.{}",
                bytes(drift.first),
                bytes(drift.last),
                Duration((drift.seconds * 1e9) as u64),
                outlook.unwrap_or_default()
            ),
            fix.into(),
        ];
        let metrics = json!({ "bytes_per_second": drift.bytes_per_second, "r_squared": drift.r_squared, "seconds_until_oom": until_full });
        let warns = grown >= self.config.drift_warning_bytes && !self.leaks_handles;
        self.draft("drift", grown, warns, text, metrics)
    }

    fn draft(
        &self,
        class: &str,
        size: Bytes,
        warns: bool,
        text: [String; 3],
        mut metrics: Value,
    ) -> Draft {
        let [title, evidence, fix] = text;
        let (owner, confidence, source) = match self.owner {
            Owner::Process => {
                ("this_process", 0.9, "The figure is the driver's own for this process.")
            }
            Owner::Matched => (
                "this_process",
                0.8,
                "The driver's pids are not this container's. The figure is that of the one process that appeared on the card when this one did.",
            ),
            Owner::Unknown => (
                "unknown",
                0.4,
                "The figure cannot be tied to this process: the memory may be another tenant's, or another rank's.",
            ),
        };
        let is_ours = self.owner != Owner::Unknown;
        metrics["owner"] = owner.into();
        metrics["usual_gap_bytes"] = bytes(self.shape.usual).0.into();
        metrics["highest_gap_bytes"] = bytes(self.shape.highest).0.into();
        Draft {
            severity: if warns && is_ours { Severity::Warning } else { Severity::Info },
            confidence,
            device: Some(self.dev),
            bytes: Some(size.0),
            count: 1,
            subject: Subject::class(class),
            evidence: vec![Sentence(evidence), Sentence(source.into())],
            metrics,
            suggestions: vec![if is_ours {
                fix
            } else {
                format!(
                    "To learn whose it is, run {RECORD} where the driver lists this process's pid (in a container, `--pid=host`)."
                )
            }],
            saving: Saving::NotMeasured,
            ..Draft::new(Kind::HiddenMemory, title)
        }
    }
}
