//! `slow_transfer`: large pageable copies, many tiny copies, or a slow link between two devices.

use std::collections::BTreeMap;

use anyhow::Result;
use memtrace_format::StackId;
use serde_json::json;

use crate::base::units::{Bytes, Duration, MIB, SECOND, counted, percent, share};
use crate::findings::Evidence::Sentence;
use crate::findings::{Analysis, Draft, Findings, Kind, Severity, Subject, config};
use crate::frameworks::{self, Situation, Workload};
use crate::input::log::ProcessLog;
use crate::measure::transfers::{Copies, Flow, FlowKey, SizeClass};
use crate::replay::{Event, Observer, Replay, Session, Side, StepSource, Topics, Trace};

config! {
    /// A copy of this size or more is large.
    large_bytes: Bytes = Bytes(MIB),
    /// One line's large pageable copies must total this much.
    min_pageable_bytes: Bytes = Bytes(16 * MIB),
    /// A copy of this size or less is tiny.
    tiny_bytes: Bytes = Bytes(16 << 10),
    /// One line must make this many tiny copies.
    min_tiny_copies: u64 = 200,
    /// Where steps are known, it must also make this many in a step.
    min_tiny_per_step: u64 = 10,
    /// A pair of devices is slow below this share of the other pairs' bandwidth.
    slow_pair_share: f64 = 0.5,
    /// It is a warning from this much device time, if the copies go on through the run.
    warning_time: Duration = Duration(SECOND),
    /// A warning also needs that time to be this share of the run.
    warning_share: f64 = 0.05,
}

pub(super) struct SlowTransfer {
    config: Config,
    copies: Copies,
}

impl Observer for SlowTransfer {
    fn topics(&self) -> Topics {
        Topics::OTHER_OPS | Topics::TIMES
    }

    fn observe(&mut self, event: &Event, replay: &Replay) {
        self.copies.observe(event, replay);
    }
}

/// Copies with one cause, and the stack that made the most of them.
#[derive(Default)]
struct Group {
    flow: Flow,
    heaviest: (u64, StackId),
}

fn per_second(rate: f64) -> String {
    format!("{:.1} GB/s", rate / 1e9)
}

impl SlowTransfer {
    fn group<K: Ord>(&self, key: impl Fn(&FlowKey) -> Option<K>) -> BTreeMap<K, Group> {
        let mut groups = BTreeMap::<K, Group>::new();
        for (flow_key, flow) in &self.copies.flows {
            if let Some(key) = key(flow_key) {
                let group = groups.entry(key).or_default();
                group.flow.add(flow);
                group.heaviest = group.heaviest.max((flow.bytes, flow_key.stack));
            }
        }
        groups
    }

    /// The bandwidth of this process's large copies between a device and pinned memory.
    fn pinned_rate(&self) -> Option<f64> {
        let is_pinned = |key: &FlowKey| matches!(key.route.across_bus(), Some((_, Side::Pinned)));
        let pinned =
            self.group(|key| (key.size == SizeClass::Large && is_pinned(key)).then_some(()));
        pinned.get(&())?.flow.rate()
    }

    fn draft(&self, trace: &Trace, class: &str, dev: u32, group: &Group, title: String) -> Draft {
        let (Group { flow, heaviest }, length) = (group, trace.end.t.saturating_sub(trace.start.t));
        // Time in a blocking call includes the wait for earlier kernels, so it proves no cost.
        let time = flow.times.total_ns();
        let recurs = flow.times.calls >= 10
            && flow.span.is_some_and(|(first, last)| share(last - first, length) >= 0.5);
        let is_costly = time.is_some_and(|time| {
            time >= self.config.warning_time.0 && share(time, length) >= self.config.warning_share
        });
        let cost = match (time, flow.rate()) {
            (Some(time), Some(rate)) => format!(
                "They take {} on the device, at {}: {} of the run.",
                Duration(time),
                per_second(rate),
                percent(share(time, length).min(1.0)),
            ),
            (Some(_), None) => format!("The calls take {}.", Duration(flow.times.api_ns)),
            (None, _) => format!(
                "The calls take {}, with any wait for earlier work. MEMTRACE_GPU_TIME=1 measures the copies alone.",
                Duration(flow.times.api_ns),
            ),
        };
        Draft {
            severity: if recurs && is_costly { Severity::Warning } else { Severity::Info },
            confidence: 0.9,
            device: Some(dev),
            bytes: Some(flow.bytes),
            count: flow.times.calls,
            stack: heaviest.1,
            subject: Subject::class(class),
            evidence: vec![Sentence(cost)],
            metrics: json!({
                "gpu_time_ns": time,
                "api_time_ns": flow.times.api_ns,
                "bytes_per_second": flow.rate(),
            }),
            ..Draft::new(Kind::SlowTransfer, title)
        }
    }

    fn across_the_bus(&self, trace: &Trace, findings: &mut Findings) {
        let config = &self.config;
        // Steps that are only inferred from allocations may be a small part of the program.
        let are_stated =
            !matches!(trace.steps.source, StepSource::None | StepSource::Allocation(_));
        let steps = are_stated.then(|| trace.steps.count());
        let second_step = trace.steps.span(2).filter(|_| are_stated);
        let groups = self.group(|key| {
            let (dev, host) = key.route.across_bus()?;
            let suspect = key.size == SizeClass::Tiny
                || (key.size, host) == (SizeClass::Large, Side::Pageable);
            let line = trace.stacks.user_frame(key.stack).map(|frame| frame.to_string());
            suspect.then_some((key.size, dev, key.route.to == host, line))
        });
        for ((size, dev, to_host, _), group) in groups {
            let Flow { bytes, times, span, .. } = group.flow;
            // Loading a model or its data before the loop would gain nothing worth the change.
            if second_step.zip(span).is_some_and(|(step, (_, last))| last < step.start.t) {
                continue;
            }
            let way = if to_host { "to the host" } else { "to the device" };
            let framework = frameworks::of_line(trace, group.heaviest.1);
            if size == SizeClass::Large && bytes >= config.min_pageable_bytes.0 {
                let title = format!(
                    "Copies {} {way} through pageable memory, in {}",
                    Bytes(bytes),
                    counted(times.calls, "call")
                );
                let mut draft = self.draft(trace, "pageable", dev, &group, title);
                let pinned = self.pinned_rate().map(per_second);
                draft.evidence.extend(
                    pinned.map(|rate| Sentence(format!("Pinned copies in this run reach {rate}."))),
                );
                draft.suggestions.push(framework.fix(Situation::PageableCopies { to_host }));
                findings.push(draft);
            }
            let is_dense = steps
                .is_none_or(|steps| times.calls >= steps.saturating_mul(config.min_tiny_per_step));
            if size == SizeClass::Tiny && times.calls >= config.min_tiny_copies && is_dense {
                let title = format!(
                    "Makes {} {way}, of {} each",
                    counted(times.calls, "tiny copy"),
                    Bytes(bytes / times.calls.max(1))
                );
                let mut draft = self.draft(trace, "tiny", dev, &group, title);
                draft.suggestions.push(framework.fix(Situation::TinyCopies { to_host }));
                findings.push(draft);
            }
        }
    }

    fn between_devices(&self, trace: &Trace, findings: &mut Findings) {
        let pairs = self.group(|key| key.route.pair().filter(|_| key.size == SizeClass::Large));
        for (&(from, to), group) in &pairs {
            // Compare with other pairs only, not with the same link in the other direction.
            let others = pairs.iter().filter(|(pair, _)| ![(from, to), (to, from)].contains(pair));
            let mut rates: Vec<f64> = others.filter_map(|(_, other)| other.flow.rate()).collect();
            rates.sort_by(f64::total_cmp);
            let usual = rates.get(rates.len() / 2).map(|rate| (*rate, "other pairs"));
            let usual =
                usual.or_else(|| Some((self.pinned_rate()?, "copies with pinned host memory")));
            let (Some(rate), Some((usual, whose))) = (group.flow.rate(), usual) else { continue };
            if rate < self.config.slow_pair_share * usual {
                let title = format!(
                    "Copies from device {from} to {to} run at {}, and {whose} at {}",
                    per_second(rate),
                    per_second(usual)
                );
                let mut draft = self.draft(trace, "slow_pair", from, group, title);
                draft.metrics["to_device"] = to.into();
                draft.metrics["usual_bytes_per_second"] = usual.into();
                draft.suggestions.push(format!(
                    "Check that peer access is enabled from device {from} to {to}, and what links them (`nvidia-smi topo -m`, `rocm-smi --showtopo`). Put this traffic on a pair with a direct link."
                ));
                findings.push(draft);
            }
        }
    }
}

impl Analysis for SlowTransfer {
    const NAME: &'static str = "slow_transfer";
    const KINDS: &'static [Kind] = &[Kind::SlowTransfer];
    const ABOUT: &'static str =
        "Large pageable copies, many tiny copies, and slow pairs of devices.";

    type Config = Config;

    fn new(config: Config, _: &Session, _: &ProcessLog) -> Self {
        Self { copies: Copies::new(config.tiny_bytes.0, config.large_bytes.0), config }
    }

    fn finish(self, trace: &Trace, _: &Workload, findings: &mut Findings) -> Result<()> {
        self.across_the_bus(trace, findings);
        self.between_devices(trace, findings);
        Ok(())
    }
}
