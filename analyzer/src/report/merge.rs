//! One report from several. Processes and machines are joined by the same code, so analysing each
//! machine apart and merging gives what analysing all at once does.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::model::*;
use super::not_measured::NO_EVENTS;
use super::unproved::{MissingRanks, OTHER_RANKS, unmeasured_kinds};
use crate::findings::ranks::{self, Rank};
use crate::findings::{Finding, Settings, Severity};

const RECOMMENDATIONS: usize = 10;
const ALL_MEMORY: &str = "GPU memory";

impl Report {
    /// Joins reports of different processes. A finding that ranks share appears once.
    ///
    /// Of `settings`, the suppressions and `rank_outlier`'s apply. The result has no score if a
    /// report is `filtered`.
    pub fn merge(reports: impl IntoIterator<Item = Self>, settings: &Settings) -> Self {
        let mut all = Self { schema: SCHEMA, ..Self::default() };
        for (index, mut report) in reports.into_iter().enumerate() {
            report.suppress(settings);
            all.filtered |= report.filtered;
            all.chosen_rank =
                report.chosen_rank.filter(|&it| index == 0 || all.chosen_rank == Some(it));
            all.processes.extend(report.processes);
            all.devices.extend(report.devices);
            all.findings.extend(report.findings);
            all.kernels.extend(report.kernels);
            all.not_measured.extend(report.not_measured);
        }
        let start =
            |it: &Process| (it.id.rank.is_none(), it.id.rank, it.id.host.clone(), it.start_us);
        all.processes.sort_by_cached_key(|process| (start(process), process.id.pid));
        all.devices.sort_by(|a, b| (&a.process, a.device).cmp(&(&b.process, b.device)));
        all.kernels = merge_kernels(all.kernels);

        all.findings.retain(|finding| finding.kind != ranks::KIND);
        all.findings = merge_ranks(all.findings);
        let outliers = rank_outliers(&all.devices, &all.findings, settings);
        all.findings.extend(outliers.into_iter().filter(|finding| !settings.suppresses(finding)));
        all.findings.sort_by(|a, b| a.urgency().cmp(&b.urgency()));

        all.not_measured.retain(|gap| gap.what != ALL_MEMORY && gap.what != OTHER_RANKS);
        if !all.has_events() {
            all.not_measured.push(NotMeasured { what: ALL_MEMORY.into(), why: NO_EVENTS.into() });
        }
        all.not_measured.sort_by(|a, b| (&a.what, &a.why).cmp(&(&b.what, &b.why)));
        all.not_measured.dedup_by(|a, b| (&a.what, &a.why) == (&b.what, &b.why));
        let missing = MissingRanks::of(&all);
        // First, since the text lists only so many.
        all.not_measured.splice(..0, missing.note());
        all.unmeasured_kinds = unmeasured_kinds(&all);
        all.summary = all.summarise(missing.count());
        all.recommendations = recommend(&all.findings);
        all
    }

    /// Hides findings as if the logs had been analysed with these suppressions.
    fn suppress(&mut self, settings: &Settings) {
        // An outlier is found again, and hidden then.
        let is_hidden = |it: &mut Finding| it.kind != ranks::KIND && settings.suppresses(it);
        for hidden in self.findings.extract_if(.., is_hidden).collect::<Vec<_>>() {
            if let Some(process) = self.processes.iter_mut().find(|it| it.id == hidden.process) {
                let count = hidden.ranks.len().max(1) as u64;
                process.suppressed = process.suppressed.saturating_add(count);
            }
            // What the other fixes save together cannot be measured without the log.
            let rows = self.devices.iter_mut().filter(|it| hidden.is_in(&it.process));
            rows.filter(|_| hidden.in_top_fixes).for_each(|device| device.top_fixes = None);
        }
    }

    fn has_events(&self) -> bool {
        let is_active =
            |p: &Process| p.launches > Some(0) || p.pinned.is_some() || p.managed.is_some();
        !self.devices.is_empty()
            || !self.findings.is_empty()
            || self.processes.iter().any(is_active)
    }

    fn summarise(&self, missing_ranks: u64) -> Summary {
        let (processes, devices) = (self.processes.iter(), self.devices.iter());
        let complete =
            missing_ranks == 0 && processes.clone().all(|p| p.state == State::Finished && p.whole);
        // A snapshot with no history is one moment, in which nothing can be seen to go wrong.
        let has_history = processes.clone().any(|p| p.until_ns > p.from_ns);
        let is_seen = processes.clone().all(|p| !p.mostly_opaque);
        let score = (complete && has_history && is_seen && self.has_events() && !self.filtered)
            .then(|| score(&self.findings));
        let utilisations: Vec<_> = devices.clone().filter_map(|d| d.utilisation).collect();
        let fixable = devices.clone().filter(|device| device.top_fixes.is_some());
        Summary {
            processes: self.processes.len() as u64,
            allocations: total(devices.clone().map(|d| d.allocations)),
            frees: total(devices.clone().map(|d| d.frees)),
            launches: processes.clone().filter_map(|p| p.launches).reduce(u64::saturating_add),
            copies: processes.clone().filter_map(|p| p.copies).reduce(u64::saturating_add),
            steps: processes.clone().filter_map(|p| p.steps).max(),
            complete,
            missing_ranks,
            running: processes.clone().any(|p| p.state == State::Running),
            skipped_lines: total(processes.clone().map(|p| p.skipped_lines)),
            score,
            grade: score.map(grade),
            duration_ns: processes
                .clone()
                .map(|p| p.until_ns.saturating_sub(p.from_ns))
                .max()
                .unwrap_or(0),
            peak_bytes: devices.clone().map(|d| d.peak_bytes).max().unwrap_or(0),
            peak_device_bytes: devices.filter_map(|d| d.peak_device_bytes).max(),
            utilisation: (!utilisations.is_empty())
                .then(|| utilisations.iter().sum::<f64>() / utilisations.len() as f64),
            top_fixes: fixable.max_by_key(|d| d.peak_in_use_bytes).and_then(|d| d.top_fixes),
            suppressed: total(processes.map(|p| p.suppressed)),
        }
    }
}

fn total(values: impl Iterator<Item = u64>) -> u64 {
    values.fold(0, u64::saturating_add)
}

/// Info costs nothing, so that a healthy program scores 100. One warning drops the grade to B.
pub(super) fn score(findings: &[Finding]) -> u32 {
    findings.iter().fold(100, |score: u32, finding| match finding.severity {
        Severity::Critical => score.saturating_sub(30),
        Severity::Warning => score.saturating_sub(15),
        Severity::Info => score,
    })
}

fn grade(score: u32) -> char {
    match score {
        90.. => 'A',
        80.. => 'B',
        70.. => 'C',
        60.. => 'D',
        _ => 'F',
    }
}

pub(super) fn recommend(findings: &[Finding]) -> Vec<Recommendation> {
    let worthwhile = findings
        .iter()
        .filter(|finding| finding.is_actionable() && !finding.suggestions.is_empty());
    let recommendation = |(finding, priority): (&Finding, u32)| Recommendation {
        priority,
        severity: finding.severity,
        kind: finding.kind,
        site: finding.site.as_ref().map(|site| site.label.clone()),
        title: finding.title.clone(),
        suggestion: finding.suggestions[0].clone(),
        peak_saving_bytes: finding.peak_saving_bytes,
    };
    worthwhile.take(RECOMMENDATIONS).zip(1..).map(recommendation).collect()
}

fn merge_kernels(kernels: Vec<Kernel>) -> Vec<Kernel> {
    let mut by_name = BTreeMap::<String, Kernel>::new();
    for kernel in kernels {
        let known = by_name.entry(kernel.name.clone()).or_default();
        *known = Kernel {
            launches: known.launches.saturating_add(kernel.launches),
            gpu_time_ns: known
                .gpu_time_ns
                .into_iter()
                .chain(kernel.gpu_time_ns)
                .reduce(u64::saturating_add),
            counters: known.counters.take().or(kernel.counters),
            name: kernel.name,
        };
    }
    let mut kernels: Vec<_> = by_name.into_values().collect();
    kernels.sort_by_key(|kernel| std::cmp::Reverse((kernel.gpu_time_ns, kernel.launches)));
    kernels
}

/// Keeps the worst of the findings that are the same in different ranks.
fn merge_ranks(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort_by(|a, b| a.urgency().cmp(&b.urgency()));
    let mut groups = FxHashMap::<_, Vec<usize>>::default();
    let mut ranks: Vec<Option<Vec<u32>>> = findings.iter().map(|f| Some(f.ranks.clone())).collect();
    for (index, finding) in findings.iter().enumerate().filter(|(_, f)| !f.ranks.is_empty()) {
        let group = groups.entry((&finding.kind, finding.place())).or_default();
        // Two findings of one rank, as on two of its devices, stay two.
        let is_other = |kept: &&usize| {
            ranks[**kept].iter().flatten().all(|rank| !finding.ranks.contains(rank))
        };
        match group.iter().find(is_other).copied() {
            Some(kept) => {
                ranks[index] = None;
                ranks[kept].get_or_insert_default().extend(&finding.ranks);
            }
            None => group.push(index),
        }
    }
    let kept = findings.into_iter().zip(ranks).filter_map(|(finding, ranks)| {
        let mut ranks = ranks?;
        ranks.sort_unstable();
        Some(Finding { ranks, ..finding })
    });
    kept.collect()
}

fn rank_outliers(devices: &[Device], findings: &[Finding], settings: &Settings) -> Vec<Finding> {
    let mut fullest = BTreeMap::<u32, &Device>::new();
    for (rank, device) in devices.iter().filter_map(|device| Some((device.process.rank?, device))) {
        let known = fullest.entry(rank).or_insert(device);
        if device.peak_in_use_bytes > known.peak_in_use_bytes {
            *known = device;
        }
    }
    let rank = |(&rank, device): (&u32, &&Device)| Rank {
        rank,
        peak: device.peak_in_use_bytes,
        growth: device.growth_bytes.unwrap_or(0),
    };
    let ranks: Vec<_> = fullest.iter().map(rank).collect();
    let devices: Vec<_> = fullest.into_values().collect();
    let usual = devices.iter().min_by_key(|device| device.peak_in_use_bytes);
    let locate = |(index, finding): (usize, Finding)| {
        let device = devices[index];
        let holder = usual.and_then(|usual| largest_excess(device, usual));
        let site = holder.map(|holder| holder.site.clone());
        let at_site = |other: &&Finding| {
            other.site.as_ref().map(|s| &s.label) == site.as_ref().map(|s| &s.label)
        };
        // A rank that stands out because it leaks has that finding already.
        let is_cause = |other: &&Finding| {
            other.is_in(&device.process)
                && other.kind.piles_up()
                && (other.severity > Severity::Info || other.part_of.is_some())
        };
        let cause = findings.iter().find(is_cause).filter(|_| finding.severity > Severity::Info);
        Finding {
            part_of: cause.map(|cause| cause.part_of.unwrap_or(cause.kind)),
            severity: if cause.is_some() { Severity::Info } else { finding.severity },
            process: device.process.clone(),
            device: Some(device.device),
            source: holder.and_then(|holder| holder.source.clone()),
            stack: findings
                .iter()
                .find(at_site)
                .map(|other| other.stack.clone())
                .unwrap_or_default(),
            site,
            ..finding
        }
    };
    ranks::outliers(&ranks, &settings.config(&ranks::ENTRY)).into_iter().map(locate).collect()
}

/// The holder on `device` that is furthest above the same site on `usual`.
fn largest_excess<'a>(device: &'a Device, usual: &Device) -> Option<&'a Holder> {
    device.holders.iter().max_by_key(|holder| {
        let twin = usual.holders.iter().find(|twin| twin.site.label == holder.site.label);
        holder.bytes.saturating_sub(twin.map_or(0, |twin| twin.bytes))
    })
}
