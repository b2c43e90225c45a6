//! `memtrace-analyze top`

use std::process::ExitCode;

use anyhow::{Result, bail};

#[derive(clap::Args)]
pub(super) struct Args {}

pub(super) fn run(_: Args) -> Result<ExitCode> {
    bail!("not built yet")
}
