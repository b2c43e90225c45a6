//! `memtrace-analyze completions SHELL`

use std::process::ExitCode;

use anyhow::Result;
use clap::CommandFactory;

use super::Cli;
use super::output::Output;

#[derive(clap::Args)]
pub(super) struct Args {
    shell: clap_complete::Shell,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "memtrace-analyze", &mut script);
    Output::default().write(|out| out.write_all(&script))
}
