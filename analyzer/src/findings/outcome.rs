//! Runs every analysis over one process, and proves the savings of what they find.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{DeviceFigures, Draft, Entry, Finding, Findings, Kind, Saving, Settings, Severity};
use super::{OwnBlocks, Unmeasured, WarningThreshold};
use crate::base::units::share;
use crate::frameworks::Workload;
use crate::input::log::ProcessLog;
use crate::measure::tensors::SiteTensors;
use crate::replay::savings::{self, Fix, Plan};
use crate::replay::{Account, Observer, Session, Trace};

/// How many of a device's best fixes are also replayed together.
const TOP_FIXES: usize = 5;

pub(crate) struct Outcome {
    pub trace: Trace,
    pub workload: Workload,
    pub tensors: SiteTensors,
    /// The most urgent first.
    pub findings: Vec<Finding>,
    /// For each finding.
    pub own_blocks: Vec<Option<OwnBlocks>>,
    pub suppressed: u64,
    pub not_measured: Vec<(String, String)>,
    pub unmeasured_kinds: BTreeMap<Kind, Unmeasured>,
    pub devices: BTreeMap<u32, DeviceFigures>,
    pub together: BTreeMap<u32, CombinedSaving>,
}

/// What a device's best fixes save when all are made. It is not their sum.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CombinedSaving {
    pub fixes: u64,
    pub peak_saving_bytes: u64,
}

/// `extra_observers` watch the same two passes, which saves their caller a replay of its own.
pub(crate) fn analyze(
    session: &Session,
    log: &ProcessLog,
    settings: &Settings,
    extra_observers: &mut [&mut dyn Observer],
) -> Result<Outcome> {
    let start = |entry: &Entry| Some(entry.start?(settings.overrides(entry), session, log));
    let mut analyses: Vec<_> = Entry::all().filter_map(start).collect();
    let (mut workload, mut tensors) = (Workload::default(), SiteTensors::default());
    let mut observers: Vec<&mut dyn Observer> = vec![&mut workload, &mut tensors];
    observers.extend(analyses.iter_mut().map(|analysis| &mut **analysis as &mut dyn Observer));
    observers.extend(extra_observers.iter_mut().map(|it| &mut **it as &mut dyn Observer));
    let trace = session.replay(log, &mut observers)?;

    let mut handed_in = Findings::default();
    for (kinds, need) in Entry::all().flat_map(|entry| entry.needs) {
        need.lack(&trace).into_iter().for_each(|why| handed_in.cannot_find(kinds, why));
    }
    analyses
        .into_iter()
        .try_for_each(|analysis| analysis.finish(&trace, &workload, &mut handed_in))?;
    handed_in.group_by_cause();
    handed_in.drafts.iter_mut().for_each(|draft| draft.explain_holders(&trace));
    let Findings { drafts, not_measured, unmeasured, devices, .. } = handed_in;
    let mut unmeasured_kinds = BTreeMap::new();
    for (kind, device, reason) in unmeasured {
        if device.is_none_or(|dev| session.selection.shows(dev)) {
            unmeasured_kinds.entry(kind).or_insert(reason);
        }
    }
    let shown =
        drafts.iter().filter(|draft| draft.device.is_none_or(|dev| session.selection.shows(dev)));
    let (suppressed, mut kept): (Vec<_>, Vec<_>) = shown
        .map(|draft| (draft, draft.describe(&trace, &tensors)))
        .partition(|(_, finding)| settings.suppresses(finding));

    measure_each(&trace, &mut kept)?;
    kept.sort_by(|(_, a), (_, b)| a.urgency().cmp(&b.urgency()));
    let together = measure_together(&trace, &mut kept)?;
    let own_blocks = kept.iter().map(|(draft, _)| OwnBlocks::of(draft, &trace)).collect();
    let findings = kept.into_iter().map(|(_, finding)| finding).collect();
    let suppressed = suppressed.len() as u64;
    Ok(Outcome {
        trace,
        workload,
        tensors,
        findings,
        own_blocks,
        suppressed,
        not_measured,
        unmeasured_kinds,
        devices,
        together,
    })
}

fn measure_each(trace: &Trace, findings: &mut [(&Draft, Finding)]) -> Result<()> {
    let sites = trace.by_site();
    // Only a site that is live at the peak can lower it. In a folded log, the peak that savings
    // lower is that of the detailed part.
    let may_help = |fix: &Fix| {
        let usage = sites.get(&(Account::Device(fix.device), fix.site));
        trace.fold.is_some() || usage.is_some_and(|usage| usage.at_peak.blocks > 0)
    };
    let plans = findings.iter().map(|(draft, _)| draft.plan());
    let plans: Vec<_> =
        plans.map(|plan| if plan.iter().any(may_help) { plan } else { Plan::new() }).collect();
    let measured = savings::measure(trace, &plans)?;
    for ((draft, finding), measured) in findings.iter_mut().zip(measured) {
        finding.peak_saving_bytes = match draft.saving {
            Saving::Known(bytes) => Some(bytes),
            Saving::NotMeasured => None,
            Saving::Replay(_) | Saving::ReplayAlone(_) => Some(measured),
        };
        if let (Some(WarningThreshold { bytes, share_of_peak }), Some(dev)) =
            (draft.warn_if, draft.device)
        {
            let peak = trace.accounts.in_use(Account::Device(dev)).peak;
            if measured >= bytes.0.max(1) && share(measured, peak) >= share_of_peak {
                finding.severity = finding.severity.max(Severity::Warning);
            }
        }
    }
    Ok(())
}

fn measure_together(
    trace: &Trace,
    ranked: &mut [(&Draft, Finding)],
) -> Result<BTreeMap<u32, CombinedSaving>> {
    let mut plans = BTreeMap::<u32, Vec<Plan>>::new();
    for (draft, finding) in ranked {
        let (Some(dev), Saving::Replay(_), None) = (draft.device, &draft.saving, draft.part_of)
        else {
            continue;
        };
        let peak = trace.accounts.in_use(Account::Device(dev)).peak;
        if finding.peak_saving_bytes > Some(peak / 100) || finding.severity > Severity::Info {
            let best = plans.entry(dev).or_default();
            finding.in_top_fixes = best.len() < TOP_FIXES;
            best.extend(finding.in_top_fixes.then(|| draft.plan()));
        }
    }
    plans.retain(|_, best| best.len() > 1);
    let joined: Vec<_> = plans.values().map(|best| best.concat()).collect();
    let savings = savings::measure(trace, &joined)?.into_iter().zip(plans.values());
    let together = savings.map(|(peak_saving_bytes, best)| CombinedSaving {
        fixes: best.len() as u64,
        peak_saving_bytes,
    });
    Ok(plans.keys().copied().zip(together).collect())
}
