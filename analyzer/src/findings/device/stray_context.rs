//! `stray_context`: a process works on one device and holds a context or memory on another.

use anyhow::Result;
use memtrace_format::collections::FewMap;
use memtrace_format::{Record, StackId};
use serde_json::json;

use crate::base::units::{Bytes, counted, share};
use crate::findings::Evidence::Sentence;
use crate::findings::{Analysis, Draft, Findings, Kind, Severity, config};
use crate::frameworks::{self, Situation, Workload};
use crate::input::log::ProcessLog;
use crate::replay::{Account, Event, Observer, Replay, Session, Side, Topics, Trace, WorkKind};

config! {
    /// A stray device has at most this share of the launches of the busiest one.
    max_share: f64 = 0.05,
    /// It has at most this many launches and copies, unless all came as the process started.
    max_ops: u64 = 100,
}

/// The first tenth of a process's launches are its start.
const START: f64 = 0.1;

#[derive(Default)]
struct Use {
    /// What first touched the device.
    stack: StackId,
    contexts: u32,
    launches: u64,
    /// Launches, and copies and memsets that touched it.
    ops: u64,
    /// How many launches the process had made on all devices: at the last op on this device, and
    /// when this device's last context ended.
    last_op_at: u64,
    left_at: Option<u64>,
}

pub(super) struct StrayContext {
    config: Config,
    is_one_of_several: bool,
    devices: FewMap<u32, Use>,
    launches: u64,
}

impl StrayContext {
    fn hold(&mut self, dev: u32, stack: StackId) -> &mut Use {
        let device = self.devices.get_or_default(dev);
        if device.stack == StackId::NONE {
            device.stack = stack;
        }
        device.left_at = None;
        device
    }

    fn touch(&mut self, dev: u32) -> &mut Use {
        let device = self.devices.get_or_default(dev);
        (device.ops, device.last_op_at) = (device.ops + 1, self.launches);
        device
    }
}

impl Observer for StrayContext {
    fn topics(&self) -> Topics {
        Topics::OPS | Topics::RECORDS | Topics::DRIVER_BLOCKS
    }

    fn observe(&mut self, event: &Event, _: &Replay) {
        match *event {
            Event::Op(op) => match op.work.kind {
                WorkKind::Launch { .. } | WorkKind::Graph => {
                    self.launches += 1;
                    self.touch(op.work.dev).launches += 1;
                }
                WorkKind::Copy { from, to, .. } => {
                    for side in [from, to] {
                        if let Side::Device(dev) = side {
                            self.touch(dev);
                        }
                    }
                }
                WorkKind::Set { .. } => _ = self.touch(op.work.dev),
                WorkKind::Mark => {}
            },
            Event::Allocated { block, .. }
                if block.account() == Some(Account::Device(block.dev)) =>
            {
                self.hold(block.dev, block.stack());
            }
            Event::Record(Record::Context(context)) if context.open => {
                self.hold(context.dev, context.stack).contexts += 1;
            }
            Event::Record(Record::Context(context)) => {
                let device = self.devices.get_or_default(context.dev);
                device.contexts = device.contexts.saturating_sub(1);
                device.left_at = (device.contexts == 0).then_some(self.launches);
            }
            _ => {}
        }
    }
}

impl Analysis for StrayContext {
    const NAME: &'static str = "stray_context";
    const KINDS: &'static [Kind] = &[Kind::StrayContext];
    const ABOUT: &'static str = "Devices that a process holds while it works on another.";

    type Config = Config;

    fn new(config: Config, session: &Session, log: &ProcessLog) -> Self {
        let is_one_of_several = log.header.rank.is_some() || session.run.processes.len() > 1;
        Self { config, is_one_of_several, devices: FewMap::default(), launches: 0 }
    }

    fn finish(self, trace: &Trace, _: &Workload, findings: &mut Findings) -> Result<()> {
        let busiest = self.devices.iter().max_by_key(|(_, device)| device.launches);
        let Some((&home, work)) = busiest.filter(|(_, device)| device.launches > 0) else {
            return Ok(());
        };
        for (&dev, device) in self.devices.iter().filter(|(dev, _)| **dev != home) {
            let is_small = |count| share(count, work.launches) <= self.config.max_share;
            let only_at_start = share(device.last_op_at, self.launches) <= START;
            let is_idle =
                only_at_start || (is_small(device.ops) && device.ops <= self.config.max_ops);
            let left_early = device.left_at.is_some_and(|at| share(at, self.launches) < 0.5);
            if !is_small(device.launches) || !is_idle || left_early {
                continue;
            }
            let bytes = trace.accounts.device(dev).map_or(0, |totals| totals.driver.peak);
            let held = if bytes == 0 {
                "a context".into()
            } else {
                format!("a context and {}", Bytes(bytes))
            };
            let fix =
                frameworks::of_line(trace, device.stack).fix(Situation::StrayContext { home });
            findings.push(Draft {
                // A lone process takes the memory from no other rank.
                severity: if self.is_one_of_several { Severity::Warning } else { Severity::Info },
                confidence: 0.9,
                device: Some(dev),
                bytes: Some(bytes),
                count: 1,
                stack: device.stack,
                evidence: vec![Sentence(format!(
                    "It makes {} on device {dev} and {} on device {home}. A context alone takes a few hundred MiB from whatever runs there.",
                    counted(device.launches, "launch"),
                    counted(work.launches, "launch"),
                ))],
                metrics: json!({ "launches": device.launches, "working_device": home, "working_launches": work.launches }),
                suggestions: vec![fix],
                ..Draft::new(Kind::StrayContext, format!("Holds {held} on device {dev} while it works on device {home}"))
            });
        }
        Ok(())
    }
}
