//! The report as text. Its first screen says how high the peak was, who held it and what to fix.

use std::collections::BTreeMap;

use serde::Serialize;

use super::cells::short_label;
use super::finding::FindingText;
use super::overview::Overview;
use super::page::*;
use crate::base::text::shortened;
use crate::base::units::{Bytes, Duration, counted, percent};
use crate::findings::{Finding, Kind, Severity, Unmeasured};
use crate::replay::StepSource;
use crate::report::{Device, Filter, Process, Report, State, wording};
use crate::symbols::Site;

const DEVICES: usize = 8;
const HOTSPOTS: usize = 5;
const NOT_MEASURED: usize = 12;

/// A report that `filter` has been applied to.
#[derive(Serialize)]
#[serde(transparent)]
pub(crate) struct Shown<'a> {
    pub report: &'a Report,
    #[serde(skip)]
    pub filter: &'a Filter,
}

impl Document for Shown<'_> {
    fn draw(&self, page: &mut Page) {
        self.headline(page);
        self.peak(page);
        self.findings(page);
        self.totals(page);
        self.not_measured(page);
    }
}

impl std::fmt::Display for Report {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&Page::plain(&Shown { report: self, filter: &Filter::default() }))
    }
}

impl Shown<'_> {
    fn headline(&self, page: &mut Page) {
        let Report { summary, processes, .. } = self.report;
        let main = self.report.main_process();
        let program = main.map_or("No traced process".into(), Process::command);
        let mut facts =
            Vec::from_iter((processes.len() > 1).then(|| counted(summary.processes, "process")));
        facts.extend(summary.steps.map(
            |steps| match main.and_then(|process| process.first_step) {
                Some(first @ 2..) => format!("steps {first} to {}", first + steps - 1),
                _ => counted(steps, "step"),
            },
        ));
        facts.extend(match main {
            Some(process) if process.untimed => None,
            Some(process) if process.from_ns > 1 => Some(format!(
                "from {} to {}",
                Duration(process.from_ns),
                Duration(process.until_ns)
            )),
            _ => Some(Duration(summary.duration_ns).to_string()),
        });
        let (style, verdict) = match (summary.grade, summary.score) {
            (Some(grade), Some(100)) => (GOOD, format!("grade {grade} (100)")),
            (Some(grade), Some(score)) => (WARNING, format!("grade {grade} ({score})")),
            _ if summary.complete => (WARNING, "no grade: see \"Not measured\"".into()),
            _ if summary.running
                && processes.iter().all(|p| p.state != State::Unfinished && p.whole) =>
            {
                (WARNING, "still running".into())
            }
            _ => (BAD, "incomplete: see \"Not measured\"".into()),
        };
        let (program, facts) =
            (shortened(&program, 50), String::from_iter(facts.iter().map(|it| format!("{it}, "))));
        page.spans(&[(BOLD, &program), (PLAIN, ": "), (PLAIN, &facts), (style, &verdict)]);
    }

    fn device_name(&self, device: &Device) -> String {
        match self.report.processes.len() {
            1 => format!("device {}", device.device),
            _ => format!("{}, device {}", device.process, device.device),
        }
    }

    fn peak(&self, page: &mut Page) {
        let Some(device) = self.report.fullest_device() else { return };
        let has_times = self.report.main_process().is_none_or(|process| !process.untimed);
        Overview { device, name: self.device_name(device), has_times }.draw(page);
    }

    fn findings(&self, page: &mut Page) {
        let all = &self.report.findings;
        let is_chosen = wording::are_chosen(self.report, self.filter);
        let urgent = all.iter().take_while(|finding| finding.severity > Severity::Info).count();
        let shown = wording::leading(self.report, self.filter).len();
        page.blank();
        if urgent > 0 {
            page.heading("Fix first");
        } else if is_chosen && all.is_empty() {
            page.line("No finding matches.");
        } else if !is_chosen && !self.report.devices.is_empty() {
            let so_far = if self.report.summary.complete { "" } else { " in what was recorded" };
            page.spans(&[(GOOD, &format!("No warnings{so_far}."))]);
        }
        for (index, finding) in all[..shown].iter().enumerate() {
            if index == urgent && !is_chosen {
                page.heading("Optional savings");
            } else if index > 0 {
                page.blank();
            }
            let is_brief = index >= urgent && !is_chosen && self.filter.max_stack_depth.is_none();
            FindingText {
                report: self.report,
                finding,
                number: index + 1,
                is_brief,
                depth: self.filter.max_stack_depth,
            }
            .draw(page);
        }
        for kind in &self.filter.kinds {
            if let Some(Unmeasured { why, .. }) = self.report.unmeasured_kinds.get(kind) {
                page.blank();
                page.say(format!("{kind} was not measured: {why}."));
            }
        }
        if let Some(words) =
            wording::combined_saving(self.report, &all[..shown]).filter(|_| !is_chosen)
        {
            page.blank();
            page.say(words);
        }
        self.others(&all[shown..], page);
    }

    fn others(&self, others: &[Finding], page: &mut Page) {
        // The holders of the peak are listed above, and a package's lines are not the user's to change.
        let is_news = |it: &&Finding| {
            it.kind == Kind::Hotspot
                && !it.is_peak_holder
                && it.site.as_ref().is_none_or(Site::is_users)
        };
        let (kernels, sites): (Vec<_>, Vec<_>) =
            others.iter().filter(is_news).partition(|finding| finding.subject.kernel.is_some());
        let hotspots: Vec<_> = sites
            .iter()
            .take(HOTSPOTS - kernels.len().min(2))
            .chain(kernels.iter().take(2))
            .collect();
        if !hotspots.is_empty() {
            page.heading("Hotspots");
            let row = |finding: &&Finding| {
                let place = finding.site.as_ref().map_or("", |site| &site.label);
                vec![short_label(place, 48), finding.title.clone()]
            };
            page.table(&["", ""], hotspots.into_iter().map(row));
        }
        let mut counts = BTreeMap::<Kind, u64>::new();
        others
            .iter()
            .filter(|f| f.kind != Kind::Hotspot)
            .for_each(|f| *counts.entry(f.kind).or_default() += 1);
        if !counts.is_empty() {
            let total = counted(counts.values().sum(), "more finding");
            let kinds: Vec<_> =
                counts.iter().map(|(kind, count)| format!("{count} {kind}")).collect();
            page.blank();
            page.say(format!("{total}: {}. Show them with --only KIND.", kinds.join(", ")));
        }
        if self.report.summary.suppressed > 0 {
            page.blank();
            page.say(format!(
                "The config file suppressed {}.",
                counted(self.report.summary.suppressed, "finding")
            ));
        }
    }

    fn totals(&self, page: &mut Page) {
        let Report { summary, devices, processes, .. } = self.report;
        page.heading("Totals");
        let mut counts =
            vec![counted(summary.allocations, "driver allocation"), counted(summary.frees, "free")];
        let tensors = devices.iter().flat_map(|device| &device.pools).map(|pool| pool.allocations);
        counts.extend(tensors.reduce(u64::saturating_add).map(|count| counted(count, "tensor")));
        counts.extend(summary.launches.map(|count| counted(count, "launch")));
        counts.extend(summary.copies.map(|count| counted(count, "copy")));
        let mut lines = vec![counts.join(", ")];
        lines.extend(self.report.main_process().and_then(|process| match &process.step_source {
            StepSource::Annotation(name) => Some(format!("Steps follow the annotation `{name}`")),
            StepSource::Execution(name) => Some(format!("Steps follow the calls of `{name}`")),
            StepSource::Allocation(site) => {
                Some(format!("Steps are inferred from the allocation at {site}"))
            }
            _ => None,
        }));
        let pinned = processes.iter().filter_map(|p| Some(("Pinned host", p.pinned.as_ref()?)));
        let managed = processes.iter().filter_map(|p| Some(("Managed", p.managed.as_ref()?)));
        let highest =
            [pinned.max_by_key(|(_, m)| m.peak_bytes), managed.max_by_key(|(_, m)| m.peak_bytes)];
        lines.extend(highest.into_iter().flatten().map(|(name, memory)| {
            format!(
                "{name} memory: peak {}, {} at the end",
                Bytes(memory.peak_bytes),
                Bytes(memory.live_bytes)
            )
        }));
        lines.extend(
            summary.utilisation.map(|busy| format!("Device utilisation: {}", percent(busy))),
        );
        lines.extend(
            summary
                .peak_device_bytes
                .filter(|&bytes| bytes > summary.peak_bytes)
                .map(|bytes| format!("Peak of the whole card: {}", Bytes(bytes))),
        );
        if let measured @ 1.. = self.report.kernels.iter().filter(|k| k.counters.is_some()).count()
        {
            lines.push(format!(
                "Hardware counters for {}: see `show counters`",
                counted(measured as u64, "kernel")
            ));
        }
        lines.iter().for_each(|line| page.paragraph((PLAIN, "  "), PLAIN, line));

        if devices.len() > 1 {
            let mut fullest: Vec<_> = devices.iter().collect();
            fullest.sort_by_key(|device| !device.peak_in_use_bytes);
            let rows = fullest.iter().take(DEVICES).map(|device| {
                let figures = [device.peak_in_use_bytes, device.peak_bytes, device.live_bytes];
                [self.device_name(device)]
                    .into_iter()
                    .chain(figures.map(|b| Bytes(b).to_string()))
                    .collect()
            });
            page.table(&["", ">peak in use", ">peak from driver", ">from driver at the end"], rows);
            if let more @ 1.. = devices.len().saturating_sub(DEVICES) {
                page.line(format!("  and {more} with lower peaks"));
            }
        }
    }

    fn not_measured(&self, page: &mut Page) {
        let not_measured = &self.report.not_measured;
        if !not_measured.is_empty() {
            page.heading("Not measured");
        }
        for note in not_measured.iter().take(NOT_MEASURED) {
            page.paragraph((PLAIN, "  - "), PLAIN, &format!("{}: {}", note.what, note.why));
        }
        if let more @ 1.. = not_measured.len().saturating_sub(NOT_MEASURED) {
            page.line(format!("  and {more} more in --format json"));
        }
    }
}
