//! `memtrace-analyze what-if`

use std::process::ExitCode;

use anyhow::Result;

use super::input::Input;
use super::output::Output;
use crate::base::units::Bytes;
use crate::frameworks::forecast::Question;
use crate::frameworks::pytorch;
use crate::report::views::pools::WhatIf;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A whole value of PYTORCH_CUDA_ALLOC_CONF to try [default: the usual ones, ranked]
    #[arg(long, value_name = "CONF", value_parser = checked)]
    alloc_conf: Option<String>,
    /// The size of another card, such as 24G [default: the recorded one]
    #[arg(long, value_name = "SIZE")]
    capacity: Option<Bytes>,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    output: Output,
}

fn checked(conf: &str) -> Result<String> {
    pytorch::check_alloc_conf(conf).map(|()| conf.into())
}

pub(super) fn run(Args { alloc_conf, capacity, input, output }: Args) -> Result<ExitCode> {
    let question =
        Question { alloc_conf, capacity: capacity.map(|bytes| bytes.0), is_quick: false };
    output.show(&input, |session, _| WhatIf::new(session, &question))
}
