//! `memtrace-analyze analyzers [NAME]`

use std::process::ExitCode;

use anyhow::Result;

use super::output::Output;
use crate::findings::{Entry, analyzers};

#[derive(clap::Args)]
pub(super) struct Args {
    /// An analysis, or a kind of finding
    name: Option<String>,
    #[command(flatten)]
    output: Output,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    match args.name {
        Some(name) => args.output.print(&Entry::named(&name)?.describe()),
        None => args.output.print(&analyzers()),
    }
}
