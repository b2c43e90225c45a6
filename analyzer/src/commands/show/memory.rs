//! Views of memory.

use std::process::ExitCode;

use anyhow::{Result, bail};

#[derive(clap::Subcommand)]
pub(in crate::commands) enum View {
    Peak,
}

pub(super) fn run(_: View) -> Result<ExitCode> {
    bail!("not built yet")
}
