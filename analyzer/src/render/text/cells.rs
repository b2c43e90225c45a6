//! The cells, tables and notes that the views share.

use memtrace_format::Nanos;

use super::page::{PLAIN, Page};
use crate::base::text::shortened;
use crate::base::units::{Bytes, Count, Duration, counted};
use crate::frameworks::Phase;
use crate::report::PhasePeak;
use crate::report::views::Covered;
use crate::report::views::device::Missing;

/// Rows of a table in text, unless `--top` is given. JSON has them all.
pub(super) const ROWS: usize = 10;

/// Text shows this many devices or processes. JSON has them all.
const MAX_SHOWN: usize = 4;

/// A figure that was not measured is a dash.
pub(super) fn cell<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map_or_else(|| "-".into(), show)
}

pub(super) fn time(nanoseconds: Option<Nanos>) -> String {
    cell(nanoseconds, |ns| Duration(ns).to_string())
}

/// A site's label in at most `width` columns. A package's inner folders go before its line does.
pub(super) fn short_label(label: &str, width: usize) -> String {
    match label.find('/').zip(label.rfind('/')) {
        Some((first, last)) if first < last && label.len() > width => {
            shortened(&format!("{}/…{}", &label[..first], &label[last..]), width)
        }
        _ => shortened(label, width),
    }
}

/// `, during training`, or nothing.
pub(super) fn during(phase: Option<Phase>) -> String {
    phase.map(|phase| format!(", during {phase}")).unwrap_or_default()
}

pub(super) fn phase_peaks(phases: &[PhasePeak]) -> Option<String> {
    let each = phases.iter().map(|it| format!("{} {}", it.phase, Bytes(it.peak_in_use_bytes)));
    (phases.len() > 1).then(|| format!("By phase: {}.", Vec::from_iter(each).join(", ")))
}

/// In powers of 1000, as links are rated.
pub(super) fn rate(bytes_per_second: Option<f64>) -> String {
    cell(bytes_per_second, |rate| match rate / 1e9 {
        giga @ 0.1.. => format!("{giga:.1} GB/s"),
        _ => format!("{:.1} MB/s", rate / 1e6),
    })
}

/// The rows that text shows, then a line for the rest.
pub(super) fn table<T>(
    page: &mut Page,
    headers: &[&str],
    rows: &[T],
    top: Option<usize>,
    row: impl Fn(&T) -> Vec<String>,
) {
    let shown = top.unwrap_or(ROWS);
    page.table(headers, rows.iter().take(shown).map(row));
    if rows.len() > shown {
        page.line(format!("  and {} more; --top N shows them", Count((rows.len() - shown) as u64)));
    }
}

/// Draws the first few of `all`, and says how to see the others.
pub(super) fn draw_some<T>(page: &mut Page, all: &[T], noun: &str, draw: impl Fn(&T, &mut Page)) {
    all.iter().take(MAX_SHOWN).for_each(|one| draw(one, page));
    if let Some(more @ 1..) = all.len().checked_sub(MAX_SHOWN) {
        page.blank();
        let more = counted(more as u64, &format!("more {noun}"));
        page.say(format!("{more}: choose with --rank or --device, or use --format json."));
    }
}

impl Missing {
    pub(super) fn draw(all: &[Self], page: &mut Page) {
        for Self { what, why, commands } in all {
            page.blank();
            page.paragraph((PLAIN, ""), PLAIN, &format!("No {what}: {why}"));
            commands.iter().for_each(|command| page.line(format!("  {command}")));
        }
    }
}

impl Covered {
    /// `subject` is what leaves out the folded part of the log, with its verb.
    pub(super) fn say_if_folded(&self, subject: &str, page: &mut Page) {
        if let Some(from) = self.detail_from_ns.map(Duration) {
            page.say(format!(
                "The log outgrew MEMTRACE_MAX_SIZE, so {subject} only the run from {from} on."
            ));
        }
    }

    /// `Device 0`, or where there are several rows `Device 0 of rank 3`.
    pub(super) fn device_name(&self, device: u32, is_alone: bool) -> String {
        match is_alone || self.id.pid == 0 {
            true => format!("Device {device}"),
            false => format!("Device {device} of {}", self.id),
        }
    }
}
