//! `memtrace-analyze what-if`

use std::process::ExitCode;

use anyhow::Result;

use super::input::Input;
use super::output::Output;
use super::question::Asking;
use crate::report::views::pools::WhatIf;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    asking: Asking,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    output: Output,
}

pub(super) fn run(Args { asking, input, output }: Args) -> Result<ExitCode> {
    output.show(&input, |session, _| WhatIf::new(session, &asking.into()))
}
