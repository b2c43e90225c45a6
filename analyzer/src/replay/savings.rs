//! How far the peak would fall if the run were replayed with a fix.
//!
//! A fix makes part of some blocks' lives unnecessary: its *waste*. The new peak is the highest
//! `live - waste` over the run, so a second peak that takes over is found too.

use std::cmp::Reverse;
use std::ops::Range;

use anyhow::Result;
use memtrace_format::collections::FewMap;
use rustc_hash::FxHashMap;

use super::deadlines::DeadlineQueue;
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
    /// Free the blocks that were live at either moment as soon as their own step was done with them.
    /// An inferred use more than `longest_use` records after a birth is taken for a stale pointer.
    StopLeaking { kept: [u64; 2], longest_use: u64 },
    /// Let no block grow past this size.
    CapSize(u64),
    /// These bytes would not be on the device over these moments.
    Remove(Vec<Waste>),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Waste {
    pub moments: Range<u64>,
    pub bytes: u64,
}

impl Remedy {
    pub fn waste(&self, block: &Block, trace: &Trace) -> Option<Waste> {
        let (born, died) = (block.born.seq, block.died.seq);
        let (first, last) = (block.first_use().map(|at| at.seq), block.last_use().map(|at| at.seq));
        let after_use = last.unwrap_or(born) + 1..died;
        let moments = match *self {
            Self::AllocateLater if is_seen(block) && block.has(Flag::Early) => born..first?,
            Self::FreeSooner if is_seen(block) && block.has(Flag::Late) => {
                // The caller holds a module's input until the call returns.
                let call = trace.passes.at(after_use.start).filter(|pass| born < pass.first);
                call.map_or(0, |pass| pass.last + 1).max(after_use.start)..died
            }
            Self::DropUnused if is_seen(block) && first.is_none() => born..died,
            Self::BreakCycles if block.has(Flag::Collected) || !block.is_freed() => after_use,
            Self::StopLeaking { kept, longest_use }
                if kept.iter().any(|&at| block.is_live_at(at)) =>
            {
                // A use after the next step is ignored: it may only be the joining of a list of
                // results at the end of the run.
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

/// A graph replays fixed addresses, so its blocks' lives cannot be shortened. A fold drops uses,
/// and so does sleep.
pub(crate) fn is_seen(block: &Block) -> bool {
    let unseen = [Flag::InGraph, Flag::BornInCapture, Flag::BornInFold, Flag::Slept, Flag::Woken];
    !unseen.into_iter().any(|flag| block.has(flag))
}

/// Fixes on one device that are made together. No two may spare the same bytes at once.
pub(crate) type Plan<'a> = Vec<Fix<'a>>;

/// The fall in its device's peak of demand under each plan.
pub(crate) fn measure(trace: &Trace, plans: &[Plan]) -> Result<Vec<u64>> {
    let mut passes = FewMap::<u32, SavingsPass>::default();
    let mut remedies = FxHashMap::<(Account, SiteId), Vec<(u32, &Remedy)>>::default();
    let mut places = Vec::new();
    for plan in plans {
        let place =
            plan.first().map(|fix| (fix.device, passes.get_or_default(fix.device).add_plan()));
        for (fix, (device, index)) in plan.iter().zip(place.into_iter().cycle()) {
            if let Remedy::Remove(wastes) = fix.remedy {
                let listed = &mut passes.get_or_default(device).listed;
                listed.extend(wastes.iter().map(|waste| (index, waste)));
            } else {
                let site = (Account::Device(device), fix.site);
                remedies.entry(site).or_default().push((index, fix.remedy));
            }
        }
        places.push(place);
    }
    if places.iter().all(Option::is_none) {
        return Ok(vec![0; plans.len()]);
    }
    for pass in passes.values_mut() {
        pass.listed.sort_unstable_by_key(|(_, waste)| Reverse(waste.moments.start));
        pass.moment = trace.start.seq;
    }
    let (sites, rows) = trace.site_index();
    let remedies_at = |site| remedies.get(&sites[site]).map_or(&[][..], Vec::as_slice);
    let by_row: Vec<_> = rows.into_iter().map(remedies_at).collect();
    trace.each_block(|block| {
        let Some(Account::Device(device)) = block.account() else { return };
        let Some(pass) = passes.get_mut(&device) else { return };
        pass.add_block(block);
        for (plan, remedy) in by_row[trace.usages.row_of(block)] {
            if let Some(waste) = remedy.waste(block, trace) {
                pass.schedule(*plan, &waste);
            }
        }
    })?;
    for pass in passes.values_mut() {
        pass.advance(u64::MAX);
        pass.end_moment();
    }
    let saving = |(device, plan): (u32, u32)| passes[&device].saving(plan);
    Ok(places.into_iter().map(|place| place.map_or(0, saving)).collect())
}

/// A change in a plan's wasted bytes, or with no plan, in the live bytes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Change {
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
struct SavingsPass<'a> {
    /// Wastes that were given outright and have not begun, with the soonest last.
    listed: Vec<(u32, &'a Waste)>,
    changes: DeadlineQueue<Change>,
    /// The moment whose changes are being applied. All those up to the trace's start are one.
    moment: u64,
    live: i64,
    /// Each moment that had more live bytes than any since, so in falling order of bytes. They give
    /// the highest live bytes since any moment, so a plan is visited only when it changes.
    highs: Vec<(u64, i64)>,
    plans: Vec<PlanState>,
}

impl SavingsPass<'_> {
    fn add_plan(&mut self) -> u32 {
        self.plans.push(PlanState::default());
        self.plans.len() as u32 - 1
    }

    #[inline]
    fn add_block(&mut self, block: &Block) {
        let bytes = block.size as i64;
        self.advance(block.born.seq);
        self.apply(block.born.seq, Change { plan: None, bytes });
        if block.is_freed() {
            self.changes.push(block.died.seq, Change { plan: None, bytes: bytes.wrapping_neg() });
        }
    }

    fn schedule(&mut self, plan: u32, Waste { moments, bytes }: &Waste) {
        if moments.is_empty() {
            return;
        }
        let (plan, bytes) = (Some(plan), *bytes as i64);
        if moments.end != u64::MAX {
            self.changes.push(moments.end, Change { plan, bytes: bytes.wrapping_neg() });
        }
        self.changes.push(moments.start, Change { plan, bytes });
    }

    /// Applies the changes up to and including `until`.
    #[inline]
    fn advance(&mut self, until: u64) {
        while let Some((plan, waste)) = self.listed.pop_if(|(_, it)| it.moments.start <= until) {
            self.schedule(plan, waste);
        }
        while let Some((moment, change)) = self.changes.pop_by(until) {
            self.apply(moment, change);
        }
    }

    #[inline]
    fn apply(&mut self, moment: u64, Change { plan, bytes }: Change) {
        if moment > self.moment {
            self.end_moment();
            self.moment = moment;
        }
        let Some(plan) = plan else { return self.live = self.live.wrapping_add(bytes) };
        let waste = self.plans[plan as usize].waste.wrapping_add(bytes);
        let peak = self.peak_under(plan);
        self.plans[plan as usize] = PlanState { waste, since: self.moment, peak };
    }

    #[inline]
    fn end_moment(&mut self) {
        while self.highs.pop_if(|(_, live)| *live <= self.live).is_some() {}
        self.highs.push((self.moment, self.live));
    }

    fn peak_under(&self, plan: u32) -> i64 {
        let PlanState { waste, since, peak } = self.plans[plan as usize];
        let high = self.highs.get(self.highs.partition_point(|(moment, _)| *moment < since));
        high.map_or(peak, |(_, live)| peak.max(live.wrapping_sub(waste)))
    }

    fn saving(&self, plan: u32) -> u64 {
        let peak = self.highs.first().map_or(0, |(_, live)| *live);
        peak.saturating_sub(self.peak_under(plan)).max(0) as u64
    }
}
