//! A diff as text.

use super::page::*;
use crate::base::text::shortened;
use crate::base::units::{Bytes, counted, percent, share, signed};
use crate::findings::MemoryKind;
use crate::report::diff::{Change, Diff, FindingGroup, Side, SiteChange};

const SITES: usize = 15;

impl Document for Diff {
    fn draw(&self, page: &mut Page) {
        page.spans(&[(BOLD, "Old: "), (PLAIN, &describe(&self.old))]);
        page.spans(&[(BOLD, "New: "), (PLAIN, &describe(&self.new))]);
        page.blank();
        let figures = [
            ("peak in use", Some(self.peak_in_use_bytes)),
            ("peak from the driver", Some(self.peak_bytes)),
            ("growth", self.growth_bytes),
        ];
        let rows = figures.into_iter().filter_map(|(name, change)| {
            let change @ Change { old, new, .. } = change?;
            let part = (old > 0 && new != old).then(|| percent(share(new.abs_diff(old), old)));
            Some(vec![
                name.into(),
                Bytes(old).to_string(),
                Bytes(new).to_string(),
                signed(change.change),
                part.unwrap_or_default(),
            ])
        });
        page.table(&["", ">old", ">new", ">change", ">"], rows);

        self.findings(page);
        if self.sites.is_empty() {
            page.blank();
            page.line("No site changed.");
            return;
        }
        page.heading("Sites that changed");
        let row = |site: &SiteChange| {
            vec![
                signed(site.bytes_at_peak.change),
                signed(site.grown_bytes.change),
                signed(site.allocated_bytes.change),
                place(site),
            ]
        };
        page.table(
            &[">at the peak", ">growth", ">allocated", "site"],
            self.sites.iter().take(SITES).map(row),
        );
        if let more @ 1.. = self.sites.len().saturating_sub(SITES) {
            page.line(format!("  and {more} more in --format json"));
        }
    }
}

impl Diff {
    fn findings(&self, page: &mut Page) {
        for FindingGroup { heading, listed, minor } in self.findings.groups() {
            page.heading(heading);
            for (finding, old) in listed {
                let lead = format!("  {} {}: ", finding.severity, finding.kind);
                page.paragraph((severity_style(finding.severity), &lead), PLAIN, &finding.title);
                finding
                    .site
                    .iter()
                    .for_each(|site| page.spans(&[(PLAIN, "    "), (PLACE, &site.label)]));
                if let Some(old) = old
                    .filter(|old| (old.severity, &old.title) != (finding.severity, &finding.title))
                {
                    page.paragraph((DIM, &format!("    was {}: ", old.severity)), DIM, &old.title);
                }
            }
            if !minor.is_empty() {
                page.line(format!("  {}", counted(minor.len() as u64, "minor finding")));
            }
        }
    }
}

fn describe(side: &Side) -> String {
    let mut facts = vec![shortened(&side.program, 60)];
    facts.extend(side.summary.steps.map(|steps| counted(steps, "step")));
    facts.push(side.summary.grade.map_or("no grade".into(), |grade| format!("grade {grade}")));
    facts.join(", ")
}

fn place(change: &SiteChange) -> String {
    let place = match (&change.old, &change.new) {
        (Some(old), Some(new)) if old.label != new.label => {
            format!("{} (was {})", new.label, old.label)
        }
        (Some(_), Some(new)) => new.label.clone(),
        (Some(old), None) => format!("{} (gone)", old.label),
        (None, new) => format!("{} (new)", new.as_ref().map_or("", |site| &site.label)),
    };
    if change.memory == MemoryKind::Device { place } else { format!("{place}, {}", change.memory) }
}
