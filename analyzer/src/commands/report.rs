//! `memtrace-analyze LOG...`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::input::{Choice, Input};
use super::output::{Format, Output, inputs_of};
use super::{GATE_FAILED, tell};
use crate::base::units::Bytes;
use crate::input::ncu::Counters;
use crate::render::html::{self, Charts};
use crate::render::text::Shown;
use crate::render::text::page::Page;
use crate::report::Report;
use crate::report::gate::{Condition, Gate};

/// A gate that fails on every info finding need not list them all.
const FAILURES_LISTED: usize = 20;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    input: Input,
    /// Find leaks between occurrences of this NVTX or ROCTX mark
    #[arg(long, value_name = "MARK", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    between: Option<String>,
    /// Look only between this occurrence, counted from 0, and the next
    #[arg(long, value_name = "N", requires = "between")]
    start_index: Option<usize>,
    /// Join an Nsight Compute export to the run's kernels
    #[arg(long, value_name = "FILE.csv")]
    counters: Vec<PathBuf>,
    #[command(flatten)]
    presentation: Presentation,
}

/// What is done with a finished report.
#[derive(clap::Args)]
pub(super) struct Presentation {
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    choice: Choice,
    /// Exit with 1 if a finding has this severity or a higher one, or is of this kind, or if
    /// this kind was not measured
    #[arg(long, value_name = "SEVERITY|KIND,...", value_delimiter = ',', value_parser = Condition::parse)]
    fail_on: Vec<Condition>,
    /// Exit with 1 if a process took more than this from the driver on one device
    #[arg(long, value_name = "SIZE")]
    max_peak: Option<Bytes>,
    /// Let an incomplete log, or only some of the ranks, pass --fail-on and --max-peak
    #[arg(long)]
    allow_incomplete: bool,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let Args { input, between, start_index, counters, presentation } = args;
    let progress = presentation.output.progress();
    let (session, mut settings) = input.open(progress)?;
    between.iter().try_for_each(|mark| settings.set("range_leak.mark", mark))?;
    start_index.iter().try_for_each(|n| settings.set("range_leak.start_index", &n.to_string()))?;
    let named = counters.iter().chain(&input.reading.tuning.config).map(PathBuf::as_path);
    presentation.output.ensure_not_input(inputs_of(&session).chain(named))?;
    let counters = Counters::read(&counters)?;
    let (mut report, charts) = progress.watch(&session, || match presentation.output.format() {
        Format::Html => html::build(&session, &settings),
        _ => Ok((Report::build(&session, &settings)?, Charts::default())),
    })?;
    report.add_counters(&counters);
    presentation.present(report, &charts)
}

impl Presentation {
    pub fn gate(&self) -> Gate {
        let Self { max_peak, allow_incomplete, .. } = *self;
        Gate { conditions: self.fail_on.clone(), max_peak, allow_incomplete }
    }

    /// The gate judges the whole report, whatever is shown of it.
    pub fn present(self, mut report: Report, charts: &Charts) -> Result<ExitCode> {
        let failures = self.gate().failures(&report);
        let Self { output, choice, .. } = self;
        let filter = choice.filter();
        filter.apply(&mut report);
        let shown = Shown { report: &report, filter: &filter };
        if output.format() == Format::Html {
            let page = html::page(&report, charts, &filter, &Page::plain(&shown))?;
            output.write(|out| out.write_all(page.as_bytes()))?;
        } else {
            output.print(&shown)?;
        }
        let listed = failures.iter().take(FAILURES_LISTED);
        listed.for_each(|failure| tell(&format!("gate failed: {}", failure.replace('\n', "\\n"))));
        Ok(if failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::from(GATE_FAILED) })
    }
}
