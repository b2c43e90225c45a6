//! The report as one self-contained page.

use anyhow::{Result, bail};

use super::diff::Diff;
use super::{Filter, Report};
use crate::findings::Settings;
use crate::replay::Study;

/// What the page draws beside the report.
#[derive(Default)]
pub(crate) struct Drawings;

pub(crate) fn build(study: &Study, settings: &Settings) -> Result<(Report, Drawings)> {
    Ok((Report::build(study, settings)?, Drawings))
}

/// `report` has been filtered. A merged report has the default drawings.
pub(crate) fn page(_report: &Report, _drawings: &Drawings, _filter: &Filter) -> Result<String> {
    bail!("not built yet")
}

pub(crate) fn diff_page(_diff: &Diff) -> Result<String> {
    bail!("not built yet")
}
