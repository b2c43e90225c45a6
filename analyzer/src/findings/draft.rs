//! What an analysis hands in, before stacks are named and savings are measured.

use std::collections::{BTreeMap, BTreeSet};

use memtrace_format::{Nanos, StackId};
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::Value;

use super::{Evidence, Finding, Kind, LeverForecast, Related, Severity, Subject, Unmeasured};
use crate::base::units::Bytes;
use crate::frameworks::Holding;
use crate::measure::growth::Growths;
use crate::measure::tensors::{Among, Description, Facts, SiteTensors};
use crate::replay::savings::{Fix, Plan, Remedy};
use crate::replay::{Account, ScopeId, Trace};
use crate::symbols::{Frame, Site, SiteId, source_line};

#[derive(Clone, Debug)]
pub(crate) struct Draft {
    pub kind: Kind,
    pub severity: Severity,
    pub confidence: f64,
    /// One line with the main figure. The report adds the site.
    pub title: String,
    pub device: Option<u32>,
    pub subject: Subject,
    pub bytes: Option<u64>,
    pub grown_bytes: Option<u64>,
    pub is_peak_holder: bool,
    pub count: u64,
    pub stack: StackId,
    /// With none, the user's frame in `stack` stands for the site.
    pub site: Option<SiteId>,
    /// Those with the same cause. The remedy is for their blocks too.
    pub other_sites: Vec<SiteId>,
    /// It is about those of their blocks that were live at this record.
    pub moment: Option<u64>,
    pub part_of: Option<Kind>,
    pub scope: ScopeId,
    /// A request that failed. Other drafts are about the tensors of their site.
    pub request: Option<Facts>,
    pub related: Vec<(&'static str, StackId)>,
    pub holding: Option<Holding>,
    pub evidence: Vec<Evidence>,
    /// A JSON object.
    pub metrics: Value,
    pub suggestions: Vec<String>,
    pub forecasts: Vec<LeverForecast>,
    pub saving: Saving,
    /// Becomes a warning if its saving is worth this much.
    pub warn_if: Option<WarningThreshold>,
}

#[derive(Clone, Debug)]
pub(crate) enum Saving {
    /// Worked out by the analysis; 0 where no fix lowers the peak.
    Known(u64),
    NotMeasured,
    /// To be measured by replaying the run with this done to the site's blocks.
    Replay(Remedy),
    /// The same, for a remedy that spares bytes which another finding's may spare too.
    ReplayAlone(Remedy),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct WarningThreshold {
    pub bytes: Bytes,
    pub share_of_peak: f64,
}

impl Draft {
    pub fn new(kind: Kind, title: String) -> Self {
        Self {
            kind,
            severity: Severity::Info,
            confidence: 1.0,
            title,
            device: None,
            subject: Subject::default(),
            bytes: None,
            grown_bytes: None,
            is_peak_holder: false,
            count: 0,
            stack: StackId::NONE,
            site: None,
            other_sites: Vec::new(),
            moment: None,
            part_of: None,
            scope: ScopeId::ROOT,
            request: None,
            related: Vec::new(),
            holding: None,
            evidence: Vec::new(),
            metrics: Value::Null,
            suggestions: Vec::new(),
            forecasts: Vec::new(),
            saving: Saving::Known(0),
            warn_if: None,
        }
    }

    /// Ties it to the site of an allocation's or a failed request's stack.
    pub fn at(self, trace: &Trace, account: Account, stack: StackId) -> Self {
        let site = Some(trace.sites.of(stack));
        // The line that happened to enlarge a pool is not to blame.
        let is_innocent = trace.sites.is_opaque_pool(stack) && self.kind != Kind::OutOfMemory;
        Self {
            device: account.device(),
            stack: if is_innocent { StackId::NONE } else { stack },
            site,
            ..self
        }
    }

    pub(super) fn sites(&self) -> impl Iterator<Item = SiteId> {
        self.site.iter().chain(&self.other_sites).copied()
    }

    /// Empty if its saving is not one to replay.
    pub(super) fn plan(&self) -> Plan<'_> {
        let (Saving::Replay(remedy) | Saving::ReplayAlone(remedy)) = &self.saving else {
            return Plan::new();
        };
        // A list of wastes covers all the sites at once.
        let count = if matches!(remedy, Remedy::Remove(_)) { 1 } else { usize::MAX };
        let fix = |site| Some(Fix { device: self.device?, site, remedy });
        self.sites().take(count).filter_map(fix).collect()
    }

    fn tensor(&self, trace: &Trace, tensors: &SiteTensors) -> Option<Description> {
        let among = match self.kind.piles_up() {
            true => Among::Kept,
            false if self.is_peak_holder => Among::AtPeak,
            false => Among::All,
        };
        match self.request {
            Some(request) => {
                Some(Description::of(request, trace)).filter(Description::tells_anything)
            }
            None => tensors.describe(self.device?, self.site?, among, trace),
        }
    }

    /// All but its saving.
    pub(super) fn describe(&self, trace: &Trace, tensors: &SiteTensors) -> Finding {
        let (stacks, header) = (&trace.stacks, &trace.header);
        let site = match self.site {
            Some(site) => Some(trace.sites.get(site).clone()),
            None => stacks.user_frame(self.stack).map(site_at),
        };
        let site = site.map(|site| Site { called_from: stacks.called_from(self.stack), ..site });
        let related = self
            .related
            .iter()
            .filter(|&&(_, stack)| stack != StackId::NONE && !trace.sites.is_opaque_pool(stack));
        let related = related.map(|&(role, stack)| Related {
            role: role.into(),
            frame: trace
                .sites
                .get(trace.sites.of(stack))
                .frame
                .clone()
                .or_else(|| stacks.user_frame(stack)),
            stack: stacks.frames(stack).to_vec(),
        });
        Finding {
            kind: self.kind,
            severity: self.severity,
            part_of: self.part_of,
            confidence: self.confidence,
            title: self.title.clone(),
            process: trace.process.clone(),
            ranks: header.rank.into_iter().collect(),
            device: self.device,
            subject: self.subject.clone(),
            bytes: self.bytes,
            grown_bytes: self.grown_bytes,
            is_peak_holder: self.is_peak_holder,
            count: self.count,
            peak_saving_bytes: None,
            in_top_fixes: false,
            source: site.as_ref().and_then(|site| source_line(site.frame.as_ref()?, header)),
            called_from_source: site
                .as_ref()
                .and_then(|it| source_line(it.called_from.as_ref()?, header)),
            site,
            scopes: trace.scopes.path(self.scope),
            module_class: stacks.tags(self.stack).module_class.as_deref().map(Into::into),
            tensor: self.tensor(trace, tensors),
            stack: stacks.frames(self.stack).to_vec(),
            related: related.collect(),
            held_by: self.holding.as_ref().map(Holding::held_by),
            evidence: self.evidence.clone(),
            metrics: self.subject.with_figures(&self.metrics),
            suggestions: self.suggestions.clone(),
            forecasts: self.forecasts.clone(),
        }
    }
}

fn site_at(frame: Frame) -> Site {
    Site { label: frame.to_string(), frame: Some(frame), ..Site::default() }
}

/// Figures that analyses add to a device's row in the report.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct DeviceFigures {
    /// Bytes gained by the sites that grow.
    pub growth_bytes: Option<u64>,
    /// Time in which the device ran this process's work.
    pub busy_ns: Option<Nanos>,
    /// From 0 to 1.
    pub utilisation: Option<f64>,
    /// The whole device's use, with other processes and all that no call reports.
    pub peak_device_bytes: Option<u64>,
}

/// All that the analyses of one process have handed in so far.
#[derive(Default)]
pub(crate) struct Findings {
    pub(super) drafts: Vec<Draft>,
    pub(super) not_measured: Vec<(String, String)>,
    /// Kinds that could not be looked for, on one device or on any.
    pub(super) unmeasured: Vec<(Kind, Option<u32>, Unmeasured)>,
    pub(super) devices: BTreeMap<u32, DeviceFigures>,
    /// Set by the `leak` analysis.
    pub(super) growths: Growths,
    /// The devices whose work ended in a failure.
    pub(super) stopped: BTreeSet<u32>,
    piling_sites: FxHashSet<(Option<u32>, SiteId)>,
}

impl Findings {
    pub fn push(&mut self, draft: Draft) {
        if draft.kind.piles_up() {
            self.note_piling(draft.device, draft.sites());
        }
        self.drafts.push(draft);
    }

    /// `what` is a noun phrase; `why` says how to get it, where there is a way.
    pub fn not_measured(&mut self, what: impl Into<String>, why: impl Into<String>) {
        self.not_measured.push((what.into(), why.into()));
    }

    /// Says that the absence of these kinds proves nothing, so that a gate on one of them fails.
    pub fn cannot_find(&mut self, kinds: &[Kind], why: &str) {
        self.unmeasured.extend(kinds.iter().map(|&kind| (kind, None, Unmeasured::because(why))));
    }

    pub fn device(&mut self, dev: u32) -> &mut DeviceFigures {
        self.devices.entry(dev).or_default()
    }

    pub fn note_piling(&mut self, device: Option<u32>, sites: impl Iterator<Item = SiteId>) {
        self.piling_sites.extend(sites.map(|site| (device, site)));
    }

    /// What piles up fragments the pool too. Where a device ran out of memory, all that shows how
    /// full it was is part of that finding.
    pub(super) fn group_by_cause(&mut self) {
        let warns = |draft: &&Draft| draft.severity > Severity::Info || draft.warn_if.is_some();
        let piles = self
            .drafts
            .iter()
            .filter(warns)
            .filter(|it| it.kind.piles_up() || it.kind == Kind::MemorySpike);
        let piles: FxHashMap<_, _> =
            piles.flat_map(|it| it.sites().map(|site| ((it.device, site), it.kind))).collect();
        for draft in &mut self.drafts {
            if draft.kind.saves_reserved_memory() {
                draft.part_of =
                    draft.site.and_then(|site| piles.get(&(draft.device, site)).copied());
            }
            let has_stopped = draft.device.is_some_and(|dev| self.stopped.contains(&dev));
            if has_stopped && draft.kind.is_a_symptom_of_failure() {
                draft.part_of = Some(Kind::OutOfMemory);
            }
            if draft.part_of.is_some() {
                (draft.severity, draft.warn_if) = (Severity::Info, None);
            }
        }
    }

    /// Some finding has explained why this site's blocks pile up.
    pub fn piles_up(&self, account: Account, site: SiteId) -> bool {
        self.piling_sites.contains(&(account.device(), site))
    }
}
