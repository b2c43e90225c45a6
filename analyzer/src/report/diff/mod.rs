//! What changed between two runs, by source line.

mod matching;

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{Hash, Hasher};
use std::path::Path;

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHasher};
use serde::Serialize;

use super::{Device, Filter, NotMeasured, Report, Summary};
use crate::base::units::change;
use crate::findings::{Finding, Kind, MemoryKind, Outcome, Settings, Severity};
use crate::measure::steps::{StepTotal, StepTotals, Wanted};
use crate::replay::{Amount, Session, Trace};
use crate::symbols::{Origin, Site, source_line};

/// Sites beyond this many, by bytes allocated, are compared without their source text.
const SOURCES: usize = 500;
const STEP_PEAKS: usize = 500;

#[derive(Serialize)]
pub(crate) struct Diff {
    pub old: Side,
    pub new: Side,
    /// These three are of each run's fullest device.
    pub peak_bytes: Change,
    pub peak_in_use_bytes: Change,
    /// `None` if either run is too short to show growth.
    pub growth_bytes: Option<Change>,
    /// The sites that changed, by how far they moved the peak.
    pub sites: Vec<SiteChange>,
    pub findings: FindingChanges,
}

#[derive(Serialize)]
pub(crate) struct Side {
    pub program: String,
    pub summary: Summary,
    /// The fullest.
    pub device: Option<Device>,
    /// That device's peak in use in each step, or in each group of steps, with its first.
    pub step_peaks: Vec<(u64, u64)>,
    pub not_measured: Vec<NotMeasured>,
}

#[derive(Clone, Copy, Default, Serialize)]
pub(crate) struct Change {
    pub old: u64,
    pub new: u64,
    pub change: i64,
}

#[derive(Serialize)]
pub(crate) struct SiteChange {
    /// `None` in the run that does not have it.
    pub old: Option<Site>,
    pub new: Option<Site>,
    pub source: Option<String>,
    pub memory: MemoryKind,
    pub bytes_at_peak: Change,
    pub grown_bytes: Change,
    pub allocated_bytes: Change,
    pub allocations: Change,
}

/// Hotspots are left out: `sites` says more.
#[derive(Default, Serialize)]
pub(crate) struct FindingChanges {
    pub new: Vec<Finding>,
    pub gone: Vec<Finding>,
    pub kept: Vec<Kept>,
}

#[derive(Serialize)]
pub(crate) struct Kept {
    pub old: Finding,
    pub new: Finding,
}

/// One of the two runs.
pub(crate) struct Profile {
    report: Report,
    sites: Vec<SiteRow>,
    step_peaks: Vec<(u64, u64)>,
}

/// A site, in the process and on the device where it holds most.
struct SiteRow {
    site: Site,
    source: Option<String>,
    memory: MemoryKind,
    at_peak: u64,
    grown: u64,
    allocated: Amount,
    /// A hash of the library functions that it allocates through.
    callees: u64,
}

impl Change {
    fn of(old: u64, new: u64) -> Self {
        Self { old, new, change: change(old, new) }
    }
}

impl SiteRow {
    fn file(&self) -> String {
        let frame = self.site.frame.as_ref();
        let path = frame.and_then(|frame| frame.file.as_deref().or(frame.module.as_deref()));
        path.and_then(|path| Path::new(path).file_name())
            .unwrap_or_default()
            .to_string_lossy()
            .into()
    }

    fn position(&self) -> Option<u64> {
        let frame = self.site.frame.as_ref()?;
        frame.line.map(u64::from).or(frame.offset)
    }

    fn block_size(&self) -> u64 {
        self.allocated.bytes / self.allocated.blocks.max(1)
    }

    fn all(trace: &Trace, session: &Session) -> Vec<Self> {
        let mut sites = Vec::from_iter(trace.by_site());
        sites.retain(|((account, _), _)| session.selection.shows_account(*account));
        sites.sort_by_key(|(_, usage)| !usage.allocated.bytes);
        let rows = sites.into_iter().enumerate().map(|(rank, ((account, site), usage))| {
            let (site, mut callees) = (trace.sites.get(site).clone(), FxHasher::default());
            let frames = trace.stacks.frames(usage.stack);
            let inner = frames.iter().take_while(|frame| frame.origin == Origin::Library);
            inner.for_each(|frame| frame.function.hash(&mut callees));
            let frame = site.frame.as_ref().filter(|_| rank < SOURCES);
            Self {
                source: frame.and_then(|frame| source_line(frame, &trace.header)),
                site,
                memory: MemoryKind::of(account),
                at_peak: usage.at_peak.bytes,
                grown: 0,
                allocated: usage.allocated,
                callees: callees.finish(),
            }
        });
        rows.collect()
    }
}

fn step_peaks(totals: &[StepTotal]) -> Vec<(u64, u64)> {
    let groups = totals.chunks(totals.len().div_ceil(STEP_PEAKS).max(1));
    groups.map(|all| (all[0].span.first, all.iter().map(|it| it.peak).fold(0, u64::max))).collect()
}

/// The findings under one heading, each with its older self if both runs have it.
#[derive(Serialize)]
pub(crate) struct FindingGroup<'a> {
    pub heading: &'static str,
    pub listed: Vec<(&'a Finding, Option<&'a Finding>)>,
    pub minor: Vec<(&'a Finding, Option<&'a Finding>)>,
}

impl FindingChanges {
    /// Those that are not empty.
    pub fn groups(&self) -> impl Iterator<Item = FindingGroup<'_>> {
        let all: [(_, Vec<_>); 3] = [
            ("New findings", self.new.iter().map(|finding| (finding, None)).collect()),
            ("Gone", self.gone.iter().map(|finding| (finding, None)).collect()),
            ("In both", self.kept.iter().map(|kept| (&kept.new, Some(&kept.old))).collect()),
        ];
        let matters = |(new, old): &(&Finding, Option<&Finding>)| {
            let is_serious = old.unwrap_or(new).severity.max(new.severity) > Severity::Info;
            is_serious || old.is_none() && new.is_actionable()
        };
        all.into_iter().filter(|(_, findings)| !findings.is_empty()).map(
            move |(heading, findings)| {
                let (listed, minor) = findings.into_iter().partition(matters);
                FindingGroup { heading, listed, minor }
            },
        )
    }
}

impl Profile {
    pub fn of(session: &Session, settings: &Settings) -> Result<Self> {
        let take = |mut steps: StepTotals, outcome: &Outcome, own: &Report| {
            let fullest = own
                .fullest_device()
                .map(|it| (it.process.clone(), step_peaks(&steps.take(it.device))));
            Ok((SiteRow::all(&outcome.trace, session), fullest))
        };
        let (report, taken) =
            Report::build_with(session, settings, || StepTotals::new(Wanted::All), take)?;
        let (rows, peaks): (Vec<_>, Vec<_>) = taken.into_iter().unzip();
        let main = report.fullest_device().map(|device| &device.process);
        let own = peaks.into_iter().flatten().find(|(process, _)| Some(process) == main);
        let step_peaks = own.map(|(_, peaks)| peaks).unwrap_or_default();
        let mut sites: Vec<_> = rows.into_iter().flatten().collect();
        sites.sort_by_cached_key(|row| (row.site.label.clone(), row.memory, !row.at_peak));
        sites.dedup_by(|a, b| (&a.site.label, a.memory) == (&b.site.label, b.memory));
        for finding in &report.findings {
            let (label, subject) = finding.place();
            let (Some(grown), Some(memory)) = (finding.grown_bytes, subject.memory) else {
                continue;
            };
            if let Ok(at) =
                sites.binary_search_by_key(&(label, memory), |row| (&row.site.label, row.memory))
            {
                sites[at].grown = sites[at].grown.max(grown);
            }
        }
        Ok(Self { report, sites, step_peaks })
    }

    fn side(&self) -> Side {
        let Report { summary, not_measured, .. } = &self.report;
        Side {
            program: self.report.main_process().map(|p| p.command()).unwrap_or_default(),
            summary: summary.clone(),
            device: self.report.fullest_device().cloned(),
            step_peaks: self.step_peaks.clone(),
            not_measured: not_measured.clone(),
        }
    }
}

impl Diff {
    pub fn between(old: Profile, new: Profile) -> Self {
        let pairs = matching::pair(&old.sites, &new.sites);
        let renamed = old.sites.iter().zip(&pairs).filter_map(|(row, pair)| {
            Some((row.site.label.as_str(), new.sites[(*pair)?].site.label.as_str()))
        });
        let unpaired = old.sites.iter().zip(&pairs).filter(|(_, pair)| pair.is_none());
        let labels =
            unpaired.map(|(row, _)| (row.site.label.as_str(), "(gone)")).chain(renamed).collect();
        let sides = [old.side(), new.side()];
        let figure = |of: fn(&Device) -> Option<u64>| {
            let [old, new] = [0, 1].map(|side| sides[side].device.as_ref().map_or(Some(0), of));
            Some(Change::of(old?, new?))
        };
        let peak_bytes = figure(|device| Some(device.peak_bytes)).unwrap_or_default();
        let peak_in_use_bytes = figure(|device| Some(device.peak_in_use_bytes)).unwrap_or_default();
        let growth_bytes = figure(|device| device.growth_bytes);
        let sites = site_changes(&old.sites, &new.sites, &pairs);
        let findings = finding_changes(old.report.findings, new.report.findings, &labels);
        let [old, new] = sides;
        Self { old, new, peak_bytes, peak_in_use_bytes, growth_bytes, sites, findings }
    }

    pub fn apply(&mut self, filter: &Filter) {
        let FindingChanges { new, gone, kept } = &mut self.findings;
        self.sites.truncate(filter.top.unwrap_or(usize::MAX));
        filter.choose(new);
        filter.choose(gone);
        kept.retain(|kept| filter.wants(&kept.new));
        kept.truncate(filter.top.unwrap_or(usize::MAX));
        let stacks = kept.iter_mut().flat_map(|kept| [&mut kept.old.stack, &mut kept.new.stack]);
        stacks.for_each(|stack| filter.shorten(stack));
    }
}

fn site_changes(old: &[SiteRow], new: &[SiteRow], pairs: &[Option<usize>]) -> Vec<SiteChange> {
    let taken: BTreeSet<_> = pairs.iter().flatten().copied().collect();
    let known = old.iter().zip(pairs).map(|(row, pair)| (Some(row), pair.map(|index| &new[index])));
    let added = new.iter().enumerate().filter(|(index, _)| !taken.contains(index));
    let changes = known.chain(added.map(|(_, row)| (None, Some(row)))).filter_map(|(old, new)| {
        let change = |of: fn(&SiteRow) -> u64| Change::of(old.map_or(0, of), new.map_or(0, of));
        let latest = new.or(old)?;
        Some(SiteChange {
            old: old.map(|row| row.site.clone()),
            new: new.map(|row| row.site.clone()),
            source: latest.source.clone(),
            memory: latest.memory,
            bytes_at_peak: change(|row| row.at_peak),
            grown_bytes: change(|row| row.grown),
            allocated_bytes: change(|row| row.allocated.bytes),
            allocations: change(|row| row.allocated.blocks),
        })
    });
    let size = |site: &SiteChange| {
        let changes =
            [site.bytes_at_peak, site.grown_bytes, site.allocated_bytes, site.allocations];
        changes.map(|change| change.change.unsigned_abs())
    };
    let mut changes: Vec<_> = changes.filter(|site| size(site) != [0; 4]).collect();
    changes.sort_by_key(|site| std::cmp::Reverse(size(site)));
    changes
}

/// `labels` gives each old site's label in the new run.
fn finding_changes(
    old: Vec<Finding>,
    new: Vec<Finding>,
    labels: &FxHashMap<&str, &str>,
) -> FindingChanges {
    let key = |finding: &Finding, is_old: bool| {
        let (label, subject) = finding.place();
        let label = labels.get(label).copied().filter(|_| is_old).unwrap_or(label);
        (finding.kind, label.to_owned(), subject.clone())
    };
    let is_compared = |finding: &Finding| finding.kind != Kind::Hotspot;
    let mut earlier = BTreeMap::<_, Vec<Finding>>::new();
    for finding in old.into_iter().filter(is_compared).rev() {
        earlier.entry(key(&finding, true)).or_default().push(finding);
    }
    let mut changes = FindingChanges::default();
    for finding in new.into_iter().filter(is_compared) {
        match earlier.get_mut(&key(&finding, false)).and_then(Vec::pop) {
            Some(old) => changes.kept.push(Kept { old, new: finding }),
            None => changes.new.push(finding),
        }
    }
    changes.gone = earlier.into_values().flatten().collect();
    changes.gone.sort_by(|a, b| a.urgency().cmp(&b.urgency()));
    changes
}
