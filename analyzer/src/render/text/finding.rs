//! One finding as text.

use super::page::*;
use crate::base::text::shortened;
use crate::findings::{Evidence, Finding};
use crate::report::{Report, wording};
use crate::symbols::{Frame, Origin};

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
                match line {
                    Evidence::Row(row) => page.line(format!("{INDENT}{row}")),
                    Evidence::Sentence(words) => page.paragraph((PLAIN, INDENT), PLAIN, words),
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
        if let Some(saving) = wording::saving(self.report, finding) {
            page.spans(&[(PLAIN, INDENT), (GOOD, &saving)]);
        }
    }

    fn place(&self, page: &mut Page) {
        let finding = self.finding;
        let notes = wording::whereabouts(self.report, finding);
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
        if let Some(tensor) = wording::tensor(finding) {
            page.paragraph((PLAIN, "     "), PLAIN, &tensor);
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
}
