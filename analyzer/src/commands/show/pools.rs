//! Views of pools.

use std::process::ExitCode;

use anyhow::Result;

use crate::commands::input::Input;
use crate::commands::output::Output;
use crate::report::views::pools::Pools;

#[derive(clap::Subcommand)]
pub(in crate::commands) enum View {
    /// Each pool's hits, misses, fragmentation over time and score
    Pools {
        #[command(flatten)]
        input: Input,
        #[command(flatten)]
        output: Output,
    },
}

pub(super) fn run(View::Pools { input, output }: View) -> Result<ExitCode> {
    output.show(&input, Pools::new)
}
