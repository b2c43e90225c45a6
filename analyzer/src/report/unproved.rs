//! What a report of several processes leaves unproved: ranks with no log, and kinds of finding
//! that could not be looked for.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::{NotMeasured, Process, Report};
use crate::findings::{Kind, Unmeasured, ranks};

pub(super) const OTHER_RANKS: &str = "other ranks";
const RANGES_LISTED: usize = 8;
/// A process is a helper if one with the same rank takes over this many times its memory.
const HELPER_RATIO: u64 = 10;

pub(super) struct MissingRanks {
    world_size: u32,
    ranges: Vec<Range<u32>>,
}

impl MissingRanks {
    pub fn of(report: &Report) -> Self {
        let sizes = report.processes.iter().filter_map(|process| process.world_size);
        let world_size = sizes.max().filter(|_| report.chosen_rank.is_none()).unwrap_or(0);
        let present: BTreeSet<_> = report.processes.iter().filter_map(|it| it.id.rank).collect();
        let (mut ranges, mut next) = (Vec::new(), 0);
        for rank in present.range(..world_size).copied().chain([world_size]) {
            ranges.extend((next < rank).then_some(next..rank));
            next = rank.saturating_add(1);
        }
        Self { world_size, ranges }
    }

    pub fn count(&self) -> u64 {
        self.ranges.iter().map(|range| range.len() as u64).sum()
    }

    /// `there is no log of ranks 1, 4-7, of 8`
    pub fn in_words(&self) -> Option<String> {
        let noun = match self.count() {
            0 => return None,
            1 => "rank",
            _ => "ranks",
        };
        let words = self.ranges.iter().take(RANGES_LISTED).map(|range| match range.len() {
            1 => range.start.to_string(),
            _ => format!("{}-{}", range.start, range.end - 1),
        });
        let more = (self.ranges.len() > RANGES_LISTED).then(|| "...".into());
        let list = words.chain(more).collect::<Vec<_>>().join(", ");
        Some(format!(
            "the launch had {} ranks, and this covers no log of {noun} {list}",
            self.world_size
        ))
    }

    pub fn note(&self) -> Option<NotMeasured> {
        let why = format!(
            "{}. `merge` joins the reports of several nodes. A rank leaves no log if it never reaches the GPU, or loses LD_PRELOAD",
            self.in_words()?
        );
        Some(NotMeasured { what: OTHER_RANKS.into(), why })
    }
}

/// A kind counts as measured if it was in every process but the helpers, such as a launcher that
/// only counts the devices. Each other kind gets the reason of the first process that lacks it.
pub(super) fn unmeasured_kinds(report: &Report) -> BTreeMap<Kind, Unmeasured> {
    let mut kinds = BTreeMap::new();
    let workers = without_helpers(report);
    for process in &workers {
        for (kind, reason) in &process.unmeasured_kinds {
            kinds.entry(*kind).or_insert_with(|| {
                let is_shared =
                    workers.iter().all(|it| it.unmeasured_kinds.get(kind) == Some(reason));
                let name = &process.id;
                let why = if is_shared {
                    reason.why.clone()
                } else {
                    format!("in {name}, {}", reason.why)
                };
                Unmeasured { why, ..*reason }
            });
        }
    }
    let ranks: BTreeSet<_> =
        report.devices.iter().filter_map(|device| device.process.rank).collect();
    if ranks.len() < ranks::MIN_RANKS {
        kinds.insert(ranks::KIND, Unmeasured::because("it needs several ranks"));
    }
    kinds
}

fn without_helpers(report: &Report) -> Vec<&Process> {
    let mut on_devices = BTreeMap::new();
    for device in &report.devices {
        raise(&mut on_devices, &device.process, device.peak_bytes);
    }
    let peak = |process: &Process| {
        let on_device = on_devices.get(&process.id).copied();
        on_device.max(process.managed.as_ref().map(|managed| managed.peak_bytes)).unwrap_or(0)
    };
    let mut by_rank = BTreeMap::new();
    report.processes.iter().for_each(|process| raise(&mut by_rank, process.id.rank, peak(process)));
    let highest = by_rank.values().copied().max().unwrap_or(0);
    let works = |process: &&Process| {
        // One with no rank, or with no memory, is compared with the whole run.
        let is_alone = process.id.rank.is_none() || peak(process) == 0;
        let peers = if is_alone { highest } else { by_rank[&process.id.rank] };
        peak(process).saturating_mul(HELPER_RATIO) >= peers
    };
    report.processes.iter().filter(works).collect()
}

fn raise<K: Ord>(highest: &mut BTreeMap<K, u64>, key: K, value: u64) {
    let known = highest.entry(key).or_default();
    *known = value.max(*known);
}
