//! How far the peak would fall if the run were replayed with a fix.
//!
//! A fix makes part of some blocks' lives unnecessary: its *waste*. The new peak is the highest
//! `live - waste` over the run, so a second peak that takes over is found too.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::ops::Range;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::{Account, Block, Flag, Trace};
use crate::symbols::SiteId;

/// A change to the blocks of one site on one device.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fix<'a> {
    pub device: u32,
    pub site: SiteId,
    pub remedy: &'a Remedy,
}

#[derive(Clone, Debug)]
pub(crate) enum Remedy {
    /// Allocate each early block just before its first use.
    AllocateLater,
    /// Free each late block just after its last use.
    FreeSooner,
    /// Do not allocate the blocks that are never used.
    DropUnused,
    /// Free each block that the cycle collector freed, or would have, just after its last use.
    BreakCycles,
    /// Free the blocks that were live at this moment as soon as their own step was done with them.
    /// An inferred use more than `longest_use` records after a birth is taken for a stale pointer.
    StopLeaking { live_at: u64, longest_use: u64 },
    /// Let no block grow past this size.
    CapSize(u64),
    /// These bytes would not be on the device over these moments.
    Spare(Vec<Waste>),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Waste {
    pub moments: Range<u64>,
    pub bytes: u64,
}

impl Remedy {
    fn waste(&self, block: &Block, trace: &Trace) -> Option<Waste> {
        let (born, died) = (block.born.seq, block.died.seq);
        let (first, last) = (block.first_use().map(|at| at.seq), block.last_use().map(|at| at.seq));
        let after_use = last.unwrap_or(born) + 1..died;
        let moments = match *self {
            Self::AllocateLater if is_seen(block) && block.has(Flag::Early) => born..first?,
            Self::FreeSooner if is_seen(block) && block.has(Flag::Late) => after_use,
            Self::DropUnused if is_seen(block) && first.is_none() => born..died,
            Self::BreakCycles if block.has(Flag::Collected) || !block.is_freed() => after_use,
            Self::StopLeaking { live_at, longest_use } if block.is_live_at(live_at) => {
                // A list that is joined at the end of the run is used again there.
                let steps = &trace.steps;
                let soon = last.is_none_or(|last| steps.of(last) <= steps.of(born) + 1);
                let latest = born.saturating_add(longest_use).max(first.unwrap_or(born));
                match soon {
                    true if block.has(Flag::LastUseInferred) => {
                        after_use.start.min(latest + 1)..died
                    }
                    true => after_use,
                    false => first? + 1..died,
                }
            }
            Self::CapSize(cap) => {
                return Some(Waste { moments: born..died, bytes: block.size.checked_sub(cap)? });
            }
            _ => return None,
        };
        Some(Waste { moments, bytes: block.size })
    }
}

/// A graph replays fixed addresses, so its blocks' lives cannot be shortened; and a fold drops uses.
pub(crate) fn is_seen(block: &Block) -> bool {
    ![Flag::InGraph, Flag::BornInCapture, Flag::BornInFold].into_iter().any(|flag| block.has(flag))
}

/// Fixes on one device that are made together. No two may spare the same bytes at once.
pub(crate) type Plan<'a> = Vec<Fix<'a>>;

/// The fall in its device's peak of demand under each plan.
pub(crate) fn measure(trace: &Trace, plans: &[Plan]) -> Result<Vec<u64>> {
    let mut sweeps = BTreeMap::<u32, Sweep>::new();
    let mut remedies = FxHashMap::<(u32, SiteId), Vec<(usize, &Remedy)>>::default();
    let mut places = Vec::new();
    for plan in plans {
        let place =
            plan.first().map(|fix| (fix.device, sweeps.entry(fix.device).or_default().add_plan()));
        for (fix, (device, index)) in plan.iter().zip(place.into_iter().cycle()) {
            match fix.remedy {
                Remedy::Spare(wastes) => {
                    let sweep = sweeps.entry(device).or_default();
                    wastes.iter().for_each(|waste| sweep.schedule(Some(index), waste));
                }
                remedy => remedies.entry((device, fix.site)).or_default().push((index, remedy)),
            }
        }
        places.push(place);
    }
    if sweeps.is_empty() {
        return Ok(vec![0; plans.len()]);
    }
    trace.each_block(|block| {
        let Some(Account::Device(device)) = block.account() else { return };
        let Some(sweep) = sweeps.get_mut(&device) else { return };
        sweep.advance(block.born.seq, trace.start.seq);
        sweep.schedule(None, &Waste { moments: block.born.seq..block.died.seq, bytes: block.size });
        for (plan, remedy) in remedies.get(&(device, trace.site_of(block))).into_iter().flatten() {
            if let Some(waste) = remedy.waste(block, trace) {
                sweep.schedule(Some(*plan), &waste);
            }
        }
    })?;
    sweeps.values_mut().for_each(|sweep| sweep.advance(u64::MAX, trace.start.seq));
    let saving = |(device, plan): (u32, usize)| sweeps[&device].saving(plan);
    Ok(places.into_iter().map(|place| place.map_or(0, saving)).collect())
}

/// At a moment, bytes join or leave what is live, or a plan's waste.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Change {
    moment: u64,
    plan: Option<u32>,
    bytes: i64,
}

#[derive(Clone, Copy, Default)]
struct PlanState {
    waste: i64,
    /// When `waste` last changed, and the highest `live - waste` before then.
    since: u64,
    peak: i64,
}

#[derive(Default)]
struct Sweep {
    changes: BinaryHeap<Reverse<Change>>,
    live: i64,
    /// The moments whose live bytes have not been matched since, so in falling order of bytes. They
    /// give the highest live bytes since any moment, and a plan is visited only when it changes.
    highs: Vec<(u64, i64)>,
    plans: Vec<PlanState>,
}

impl Sweep {
    fn add_plan(&mut self) -> usize {
        self.plans.push(PlanState::default());
        self.plans.len() - 1
    }

    fn schedule(&mut self, plan: Option<usize>, Waste { moments, bytes }: &Waste) {
        if moments.is_empty() {
            return;
        }
        let (plan, bytes) = (plan.map(|plan| plan as u32), *bytes as i64);
        self.changes.push(Reverse(Change { moment: moments.start, plan, bytes }));
        if moments.end != u64::MAX {
            let bytes = bytes.wrapping_neg();
            self.changes.push(Reverse(Change { moment: moments.end, plan, bytes }));
        }
    }

    /// Applies the changes before `until`. Those up to `start` are one moment.
    fn advance(&mut self, until: u64, start: u64) {
        let next = |sweep: &Self| sweep.changes.peek().map(|change| change.0.moment.max(start));
        while let Some(moment) = next(self).filter(|&moment| moment < until) {
            while next(self) == Some(moment) {
                let Some(Reverse(Change { plan, bytes, .. })) = self.changes.pop() else { break };
                let Some(plan) = plan.map(|plan| plan as usize) else {
                    self.live = self.live.wrapping_add(bytes);
                    continue;
                };
                let waste = self.plans[plan].waste.wrapping_add(bytes);
                self.plans[plan] = PlanState { waste, since: moment, peak: self.peak_under(plan) };
            }
            while self.highs.pop_if(|(_, live)| *live <= self.live).is_some() {}
            self.highs.push((moment, self.live));
        }
    }

    fn peak_under(&self, plan: usize) -> i64 {
        let PlanState { waste, since, peak } = self.plans[plan];
        let high = self.highs.get(self.highs.partition_point(|(moment, _)| *moment < since));
        high.map_or(peak, |(_, live)| peak.max(live.wrapping_sub(waste)))
    }

    fn saving(&self, plan: usize) -> u64 {
        let peak = self.highs.first().map_or(0, |(_, live)| *live);
        peak.saturating_sub(self.peak_under(plan)).max(0) as u64
    }
}
