//! One finding as text.

use super::Report;
use super::page::*;
use crate::findings::Finding;
use crate::symbols::{Frame, Origin};
use crate::units::{Bytes, percent, share};

const INDENT: &str = "   ";
/// The user's own frames that are shown above the site, unless `--max-stack-depth` is given.
const CALLERS: usize = 3;

pub(super) struct FindingText<'a> {
    pub report: &'a Report,
    pub finding: &'a Finding,
    pub number: usize,
    /// Only what it is, where, and the fix.
    pub is_brief: bool,
    /// Shows the stack as it is, with library frames.
    pub depth: Option<usize>,
}

impl FindingText<'_> {
    pub fn draw(&self, page: &mut Page) {
        let finding = self.finding;
        let lead = format!("{}. {} {}: ", self.number, finding.severity, finding.kind);
        page.paragraph((severity_style(finding.severity), &lead), BOLD, &finding.title);
        self.place(page);
        if !self.is_brief {
            self.stack(page);
            for line in &finding.evidence {
                match line.starts_with(' ') {
                    true => page.line(format!("{INDENT}{line}")),
                    false => page.paragraph((PLAIN, INDENT), PLAIN, line),
                }
            }
        }
        let shown = if self.is_brief { 1 } else { usize::MAX };
        for (index, suggestion) in finding.suggestions.iter().take(shown).enumerate() {
            page.paragraph(
                (BOLD, if index == 0 { "   Fix: " } else { "    Or: " }),
                PLAIN,
                suggestion,
            );
        }
        self.saving(page);
    }

    fn place(&self, page: &mut Page) {
        let finding = self.finding;
        let mut notes =
            Vec::from_iter(finding.module_class.as_ref().map(|class| format!("module {class}")));
        notes.extend(
            (!finding.scopes.is_empty() && finding.scopes != ["backward"])
                .then(|| format!("scope {}", finding.scopes.join(" > "))),
        );
        if self.report.processes.len() > 1 {
            notes.push(match finding.ranks.as_slice() {
                [] | [_] => process_name(finding.ranks.first().copied(), finding.pid),
                ranks => format!("ranks {}", ranges(ranks)),
            });
        }
        let devices = &self.report.devices;
        if finding.ranks.len() < 2 && devices.iter().any(|row| Some(row.device) != finding.device) {
            notes.extend(finding.device.map(|device| format!("device {device}")));
        }
        let label = finding.site.as_ref().map_or("", |site| &site.label);
        let notes =
            if notes.is_empty() { String::new() } else { format!("({})", notes.join(", ")) };
        if !label.is_empty() || !notes.is_empty() {
            let gap = if label.is_empty() { "" } else { " " };
            page.spans(&[(PLAIN, INDENT), (PLACE, label), (PLAIN, gap), (DIM, &notes)]);
        }
        if let Some(source) = &finding.source {
            page.spans(&[(DIM, "     | "), (PLAIN, &shortened(source, page.width.max(60) - 7))]);
        }
    }

    fn stack(&self, page: &mut Page) {
        let finding = self.finding;
        let mut show =
            |lead: &str, frame: &Frame| page.spans(&[(DIM, &format!("     {lead} {frame}"))]);
        if self.depth.is_some() {
            finding.stack.iter().for_each(|frame| show("at", frame));
        } else if let Some(site) = &finding.site {
            let own = finding.stack.iter().filter(|frame| frame.origin == Origin::User);
            let is_site = |frame: &&Frame| Some(*frame) == site.frame.as_ref();
            let inner = own.clone().position(|frame| is_site(&frame)).map_or(0, |at| at + 1);
            let callers =
                own.skip(inner).filter(|frame| frame.function.as_deref() != Some("_start"));
            callers.take(CALLERS).for_each(|frame| show("called from", frame));
        }
        for related in &finding.related {
            related.frame.iter().for_each(|frame| show(&related.role, frame));
            let whole = related.stack.iter().filter(|_| self.depth.is_some());
            whole.for_each(|frame| show("  at", frame));
        }
    }

    fn saving(&self, page: &mut Page) {
        let Finding { host, pid, device, peak_saving_bytes, .. } = self.finding;
        let Some(saving @ 1..) = *peak_saving_bytes else { return };
        let mut rows = self.report.devices.iter();
        let row = rows.find(|row| (&row.host, row.pid, Some(row.device)) == (host, *pid, *device));
        // Fixing a pool leaves its tensors as they are.
        let (what, whole) = match self.finding.kind.as_str() {
            "fragmentation" | "pool_inefficiency" => {
                ("the peak of reserved memory", row.map(|row| row.peak_bytes))
            }
            _ => ("the peak", row.map(|row| row.peak_in_use_bytes)),
        };
        let part = whole.filter(|&whole| saving <= whole);
        let part = part.map(|whole| format!(" ({})", percent(share(saving, whole))));
        let words = format!("Lowers {what} by {}{}.", Bytes(saving), part.unwrap_or_default());
        page.spans(&[(PLAIN, INDENT), (GOOD, &words)]);
    }
}

/// `0-3, 7`, from sorted numbers.
fn ranges(numbers: &[u32]) -> String {
    let run = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    numbers.chunk_by(|a, b| a + 1 == *b).map(run).collect::<Vec<_>>().join(", ")
}
