//! `memtrace-analyze merge REPORT.json...`

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};

use super::input::Tuning;
use super::report::Presentation;
use super::tell;
use crate::findings::Settings;
use crate::render::html::Charts;
use crate::report::Report;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Reports from `--format json`, made without --only, --top or --max-stack-depth
    #[arg(value_name = "REPORT.json", required = true)]
    reports: Vec<PathBuf>,
    #[command(flatten)]
    tuning: Tuning,
    #[command(flatten)]
    presentation: Presentation,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let settings = settings(&args.tuning)?;
    args.presentation
        .output
        .ensure_not_input(args.reports.iter().chain(&args.tuning.config).map(PathBuf::as_path))?;
    let mut reports =
        args.reports.iter().map(|path| Report::load(path)).collect::<Result<Vec<_>>>()?;
    // One report that is only shown keeps the verdict of the settings that it was made with.
    let is_unchanged = reports.len() == 1 && args.tuning.is_empty();
    let is_judged = !is_unchanged || args.presentation.gate().is_set();
    let mut seen = HashMap::new();
    for (path, report) in args.reports.iter().zip(&reports) {
        ensure!(
            !(report.filtered && is_judged),
            "{} was saved with --only or --top, and lacks findings that the grade and the gate need; save it without them, and give them to `merge`",
            path.display()
        );
        for process in &report.processes {
            if let Some(other) = seen.insert((&process.id, process.start_us), path) {
                let (pid, first, second) = (process.id.pid, other.display(), path.display());
                bail!("process {pid} is in both {first} and {second}, and would count twice");
            }
        }
    }
    let report = if is_unchanged { reports.remove(0) } else { Report::merge(reports, &settings) };
    args.presentation.present(report, &Charts::default())
}

/// A config file may have settings for the logs, so that one file serves the nodes and `merge`.
fn settings(tuning: &Tuning) -> Result<Settings> {
    const TOO_LATE: &str = "have no effect on saved reports; give them where the logs are analysed";
    let set = Tuning { config: None, ..tuning.clone() }.settings()?.needing_logs();
    ensure!(set.is_empty(), "--set: the settings of {} {TOO_LATE}", set.join(", "));
    let settings = tuning.settings()?;
    if let unused @ [_, ..] = &settings.needing_logs()[..] {
        tell(&format!("the config file's settings of {} {TOO_LATE}", unused.join(", ")));
    }
    Ok(settings)
}
