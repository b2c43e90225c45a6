//! The sentences about findings that depend on the rest of the report. Text and the page share
//! them.

use super::{Filter, Report};
use crate::base::units::{Bytes, percent, share};
use crate::findings::{CombinedSaving, Finding, Severity};
use crate::measure::tensors::Description;

/// These many findings are shown in full, unless `--top` or `--only` chooses.
const URGENT_FINDINGS: usize = 10;
const INFO_FINDINGS: usize = 3;
/// An optional saving is shown from this part of the peak: a twentieth.
const WORTH_SHOWING: u64 = 20;

/// The findings of the first screen: the warnings, and then the savings that are worth a look.
pub(crate) fn leading<'a>(report: &'a Report, filter: &Filter) -> &'a [Finding] {
    let all = &report.findings[..];
    let urgent = all.iter().take_while(|finding| finding.severity > Severity::Info).count();
    let least = report.fullest_device().map_or(0, |it| it.peak_in_use_bytes / WORTH_SHOWING);
    let savers = all[urgent..].iter().take(INFO_FINDINGS);
    let savers = savers.take_while(|it| it.peak_saving_bytes > Some(least) && it.part_of.is_none());
    match urgent {
        _ if are_chosen(report, filter) => all,
        ..=URGENT_FINDINGS => &all[..urgent + savers.count()],
        _ => &all[..URGENT_FINDINGS],
    }
}

/// Whether the reader has asked for just these findings.
pub(crate) fn are_chosen(report: &Report, filter: &Filter) -> bool {
    report.filtered || !filter.kinds.is_empty() || filter.top.is_some()
}

/// Its module, scope, ranks and device, as far as each tells something.
pub(crate) fn whereabouts(report: &Report, finding: &Finding) -> Vec<String> {
    let mut notes =
        Vec::from_iter(finding.module_class.as_ref().map(|class| format!("module {class}")));
    notes.extend(
        (!finding.scopes.is_empty() && finding.scopes != ["backward"])
            .then(|| format!("scope {}", finding.scopes.join(" > "))),
    );
    if report.processes.len() > 1 {
        notes.push(match finding.ranks.as_slice() {
            [] | [_] => finding.process.to_string(),
            ranks => format!("ranks {}", ranges(ranks)),
        });
    }
    let devices = &report.devices;
    if finding.ranks.len() < 2 && devices.iter().any(|row| Some(row.device) != finding.device) {
        notes.extend(finding.device.map(|device| format!("device {device}")));
    }
    notes
}

/// What its tensors are, where that says more than its site does.
pub(crate) fn tensor(finding: &Finding) -> Option<String> {
    finding.tensor.as_ref().filter(|it| it.is_worth_showing()).map(Description::to_string)
}

/// What its fix saves, if anything.
pub(crate) fn saving(report: &Report, finding: &Finding) -> Option<String> {
    let saving = finding.peak_saving_bytes.filter(|&bytes| bytes > 0)?;
    let mut rows = report.devices.iter();
    let row = rows.find(|row| row.process == finding.process && Some(row.device) == finding.device);
    let (what, whole) = match finding.kind.saves_reserved_memory() {
        true => ("the peak of reserved memory", row.map(|row| row.peak_bytes)),
        false => ("the peak", row.map(|row| row.peak_in_use_bytes)),
    };
    let part = whole.filter(|&whole| saving <= whole);
    let part = part.map(|whole| format!(" ({})", percent(share(saving, whole))));
    Some(format!("Lowers {what} by {}{}.", Bytes(saving), part.unwrap_or_default()))
}

/// What the best fixes save together, if all are among `numbered`: those that the reader sees.
pub(crate) fn combined_saving(report: &Report, numbered: &[Finding]) -> Option<String> {
    let CombinedSaving { fixes, peak_saving_bytes } =
        report.summary.top_fixes.filter(|it| it.peak_saving_bytes > 0)?;
    let numbers = numbered.iter().zip(1..).filter(|(finding, _)| finding.in_top_fixes);
    let numbers: Vec<_> = numbers.map(|(_, number): (_, u32)| number.to_string()).collect();
    let (last, others) = numbers.split_last().filter(|_| numbers.len() as u64 == fixes)?;
    let which = format!("Fixes {} and {last}", others.join(", "));
    Some(format!("{which} together lower the peak by {}.", Bytes(peak_saving_bytes)))
}

/// `0-3, 7`, from sorted numbers.
fn ranges(numbers: &[u32]) -> String {
    let run = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    numbers.chunk_by(|a, b| a + 1 == *b).map(run).collect::<Vec<_>>().join(", ")
}
