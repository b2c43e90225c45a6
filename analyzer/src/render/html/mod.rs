//! The report as one self-contained page: its data as JSON, and the files of `page/` to draw it.

mod activity;
mod assemble;
mod budget;
mod charts;
mod data;
mod frames;
mod lanes;
mod layers;
mod lives;
mod memory;
mod own_findings;

use anyhow::Result;

use self::budget::Budget;
use self::charts::ChartCollector;
use crate::findings::Settings;
use crate::replay::Session;
use crate::report::diff::Diff;
use crate::report::{Filter, Process, Report};

pub(crate) use charts::Charts;

pub(crate) fn build(session: &Session, settings: &Settings) -> Result<(Report, Charts)> {
    let budget = Budget::for_one_of(session.processes().count());
    let extra_observer = || ChartCollector::new(budget);
    let take =
        |collector: ChartCollector, outcome: &_, own: &_| collector.finish(session, outcome, own);
    let (report, processes) = Report::build_with(session, settings, extra_observer, take)?;
    let charts = Charts::choose(processes, &report);
    Ok((report, charts))
}

/// `report` has been filtered. A merged report has the default charts. `text` is for a
/// viewer that runs no scripts.
pub(crate) fn page(
    report: &Report,
    charts: &Charts,
    filter: &Filter,
    text: &str,
) -> Result<String> {
    let program = report.processes.first().map(Process::command).unwrap_or_default();
    assemble::document(&program, &data::Data::new(report, charts, filter), text)
}

pub(crate) fn diff_page(diff: &Diff, text: &str) -> Result<String> {
    assemble::document("Two runs compared", &data::of_diff(diff)?, text)
}
