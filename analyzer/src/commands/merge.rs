//! `memtrace-analyze merge REPORT.json...`

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};

use super::input::Tuning;
use super::report::Presentation;
use crate::report::Report;
use crate::report::html::Drawings;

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
    let settings = args.tuning.settings()?;
    args.presentation
        .output
        .spare(args.reports.iter().chain(&args.tuning.config).map(PathBuf::as_path))?;
    let reports = args.reports.iter().map(|path| Report::load(path)).collect::<Result<Vec<_>>>()?;
    let mut seen = HashMap::new();
    for (path, report) in args.reports.iter().zip(&reports) {
        for process in &report.processes {
            if let Some(other) = seen.insert((&process.host, process.pid, process.start_us), path) {
                let (pid, first, second) = (process.pid, other.display(), path.display());
                bail!("process {pid} is in both {first} and {second}, and would count twice");
            }
        }
    }
    args.presentation.present(Report::merge(reports, &settings), &Drawings::default())
}
