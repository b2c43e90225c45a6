//! Views of pools.

use std::process::ExitCode;

use anyhow::{Result, bail};

#[derive(clap::Subcommand)]
pub(in crate::commands) enum View {
    Pools,
}

pub(super) fn run(_: View) -> Result<ExitCode> {
    bail!("not built yet")
}
