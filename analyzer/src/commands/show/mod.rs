//! `memtrace-analyze show VIEW LOG`

mod device;
mod memory;
mod pools;

use std::process::ExitCode;

use anyhow::Result;

#[derive(clap::Subcommand)]
pub(super) enum View {
    #[command(flatten)]
    Memory(memory::View),
    #[command(flatten)]
    Pools(pools::View),
    #[command(flatten)]
    Device(device::View),
}

pub(super) fn run(view: View) -> Result<ExitCode> {
    match view {
        View::Memory(view) => memory::run(view),
        View::Pools(view) => pools::run(view),
        View::Device(view) => device::run(view),
    }
}
