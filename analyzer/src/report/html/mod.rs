//! The report as one self-contained page: its data as JSON, and the files of `page/` to draw it.

mod activity;
mod assemble;
mod budget;
mod data;
mod drawings;
mod flame;
mod frames;
mod levels;
mod memory;

use anyhow::Result;

use super::diff::Diff;
use super::page::Page;
use super::{Filter, Process, Report, Shown};
use crate::findings::Settings;
use crate::replay::Study;
pub(crate) use activity::copy_name;
use budget::Budget;
use drawings::Draughtsman;
pub(crate) use drawings::Drawings;
pub(crate) use flame::{Measure, frame_label, leaks_at, maker};

pub(crate) fn build(study: &Study, settings: &Settings) -> Result<(Report, Drawings)> {
    let budget = Budget::for_one_of(study.processes().count());
    let guest = || Draughtsman::new(budget);
    let take = |guest: Draughtsman, trace: &_| guest.finish(study, trace);
    let (report, processes) = Report::build_with(study, settings, guest, take)?;
    let drawings = Drawings::choose(processes, &report);
    Ok((report, drawings))
}

/// `report` has been filtered. A merged report has the default drawings.
pub(crate) fn page(report: &Report, drawings: &Drawings, filter: &Filter) -> Result<String> {
    let program = report.processes.first().map(Process::command).unwrap_or_default();
    let text = Page::plain(&Shown { report, filter });
    assemble::document(&program, &data::Data::new(report, drawings, filter), &text)
}

pub(crate) fn diff_page(diff: &Diff) -> Result<String> {
    assemble::document("Two runs compared", &data::of_diff(diff)?, &Page::plain(diff))
}
