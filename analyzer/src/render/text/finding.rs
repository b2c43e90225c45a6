//! One finding as text.

use super::page::*;
use crate::findings::{Evidence, Finding, Kind};
use crate::report::{Report, wording};
use crate::symbols::{Frame, Origin};

const CALLED_FROM: &str = "called from";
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
            page.paragraph((DIM, "     | "), PLAIN, source);
        }
        if let Some(tensor) = wording::tensor(finding) {
            page.paragraph((PLAIN, "     "), PLAIN, &tensor);
        }
    }

    fn stack(&self, page: &mut Page) {
        let finding = self.finding;
        let called_from = finding.site.as_ref().and_then(|site| site.called_from.as_ref());
        let mut show = |lead: &str, frame: &Frame| {
            page.spans(&[(DIM, &format!("     {lead} {frame}"))]);
            let is_own_line = lead == CALLED_FROM && Some(frame) == called_from;
            let source = finding.called_from_source.iter().filter(|_| is_own_line);
            source.for_each(|source| page.paragraph((DIM, "       | "), PLAIN, source));
        };
        if self.depth.is_some() {
            finding.stack.iter().for_each(|frame| show("at", frame));
        } else if let Some(site) = &finding.site {
            let own = finding.stack.iter().filter(|frame| frame.origin == Origin::User);
            let is_site = |frame: &&Frame| Some(*frame) == site.frame.as_ref();
            let inner = own.clone().position(|frame| is_site(&frame)).map_or(0, |at| at + 1);
            let callers =
                own.skip(inner).filter(|frame| frame.function.as_deref() != Some("_start"));
            callers.take(CALLERS).for_each(|frame| show(CALLED_FROM, frame));
        }
        // An accumulation's other lines are in its evidence.
        let are_listed = matches!(finding.kind, Kind::Leak | Kind::GrowthTrend | Kind::MemorySpike);
        for related in finding.related.iter().filter(|_| !are_listed || self.depth.is_some()) {
            let mut frame = related.frame.as_ref();
            // A failure's cause is often in a package, or at the failing line but from another caller.
            let is_same = finding.site.as_ref().is_some_and(|site| site.frame.as_ref() == frame);
            let in_package = frame.is_some_and(|frame| frame.origin == Origin::Package);
            if finding.kind == Kind::OutOfMemory && (is_same || in_package) {
                let mut own = related.stack.iter().filter(|frame| frame.origin == Origin::User);
                frame = own.find(|it| !finding.stack.contains(it)).or(frame.filter(|_| !is_same));
            }
            frame.into_iter().for_each(|frame| show(&related.role, frame));
            let whole = related.stack.iter().filter(|_| self.depth.is_some());
            whole.for_each(|frame| show("  at", frame));
        }
    }
}
