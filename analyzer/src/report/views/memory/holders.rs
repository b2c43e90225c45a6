//! `show holders`: the Python objects that held each device's tensors.

use anyhow::Result;
use memtrace_format::Occasion;
use serde::Serialize;

use super::contents::Head;
use super::moments;
use crate::findings::holders::{how_to_record, when};
use crate::frameworks::{self, HeldBy, Holding, Tally, Workload};
use crate::replay::{Account, Session, Trace};
use crate::report::views::Covered;

#[derive(Serialize)]
pub(crate) struct HoldersView {
    pub devices: Vec<DeviceHolders>,
    /// Why there are none.
    pub not_measured: Option<String>,
    #[serde(skip)]
    pub top: Option<usize>,
}

#[derive(Serialize)]
pub(crate) struct DeviceHolders {
    #[serde(flatten)]
    pub head: Head,
    pub occasion: &'static str,
    /// What the census did not find, no Python object held.
    pub whole: bool,
    /// The most bytes first.
    pub holders: Vec<Row>,
    #[serde(skip)]
    pub when: String,
}

#[derive(Serialize)]
pub(crate) struct Row {
    #[serde(flatten)]
    pub held: HeldBy,
    /// The line that made its largest block.
    pub site: String,
}

impl HoldersView {
    /// By the census that names the most, or with `step` by the one nearest to that step's peak.
    pub fn build(session: &Session, step: Option<u64>, top: Option<usize>) -> Result<Self> {
        let processes = moments::each_process(session, step, |trace, workload, moments| {
            let mut devices = Vec::new();
            for &(dev, at) in moments {
                let holding = holding(dev, step.map(|_| at.seq), trace, workload)?;
                devices.extend(holding.map(|it| DeviceHolders::of(dev, &it, trace)));
            }
            Ok((devices, why_none(trace)))
        })?;
        let (devices, reasons): (Vec<_>, Vec<_>) = processes.into_iter().unzip();
        let mut devices: Vec<_> = devices.into_iter().flatten().collect();
        devices.sort_by_key(|device| !device.head.in_use_bytes);
        let not_measured = reasons.into_iter().next().filter(|_| devices.is_empty());
        Ok(Self { devices, not_measured, top })
    }
}

fn holding(
    dev: u32,
    near: Option<u64>,
    trace: &Trace,
    workload: &Workload,
) -> Result<Option<Holding>> {
    let mut tally = Tally::default();
    trace.each_block(|block| {
        if block.account() == Some(Account::Device(dev)) {
            tally.add(block, trace, workload);
        }
    })?;
    let Some(seq) = near else { return Ok(tally.holding(true, trace)) };
    let nearest =
        (0..trace.censuses.len()).min_by_key(|&at| trace.censuses[at].at.seq.abs_diff(seq));
    Ok(nearest.and_then(|census| tally.holding_at(census, trace)))
}

fn why_none(trace: &Trace) -> String {
    let note = trace.health.notes.iter().find(|(what, _)| what == "holders");
    match note {
        Some((_, why)) => format!("There was no census: {why}."),
        None if !trace.accounts.devices().any(|dev| frameworks::can_have_holders(trace, dev)) => {
            "There was no census: the program made no PyTorch tensor or CuPy array on a GPU.".into()
        }
        None if trace.coverage.holders => "No census saw a tensor.".into(),
        None => how_to_record(trace),
    }
}

impl DeviceHolders {
    fn of(dev: u32, holding: &Holding, trace: &Trace) -> Self {
        let rows = holding.holders.iter().map(|holder| Row {
            held: holder.held_by(),
            site: trace.sites.get(trace.sites.of(holder.stack)).label.clone(),
        });
        let holders: Vec<_> = rows.collect();
        let head = Head {
            process: Covered::of(trace),
            device: dev,
            time_ns: holding.at.t,
            step: trace.exact_step(holding.at.seq).filter(|_| holding.occasion != Occasion::Exit),
            in_use_bytes: holders.iter().map(|row| row.held.bytes).fold(0, u64::saturating_add),
            framework: frameworks::name_on(trace, dev),
        };
        let (occasion, whole) = (holding.occasion.word(), holding.is_whole);
        Self { head, occasion, whole, holders, when: when(holding, trace) }
    }
}
