//! `memtrace-analyze doctor`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::output::Output;
use super::{GATE_FAILED, shim_path};
use crate::record::doctor::{self, Plan, workload};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The GPU to use
    #[arg(long, value_name = "N", default_value_t = 0)]
    device: u16,
    /// Where your logs will go [default: the folder of MEMTRACE_OUTPUT, else the current one]
    #[arg(long, value_name = "DIR")]
    folder: Option<PathBuf>,
    /// The interpreter that your programs use
    #[arg(long, value_name = "PROGRAM", default_value = "python3")]
    python: PathBuf,
    /// Be the traced program
    #[arg(long, hide = true)]
    workload: bool,
    #[command(flatten)]
    output: Output,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let Args { device, folder, python, workload, output } = args;
    if workload {
        println!("{}", serde_json::to_string(&workload::run(device))?);
        return Ok(ExitCode::SUCCESS);
    }
    let of_output = || Some(PathBuf::from(std::env::var_os("MEMTRACE_OUTPUT")?).parent()?.into());
    let folder = folder.or_else(of_output).filter(|folder| !folder.as_os_str().is_empty());
    let folder = folder.unwrap_or_else(|| ".".into());
    let diagnosis = doctor::examine(&Plan { shim: shim_path::find(), device, folder, python })?;
    output.print(&diagnosis)?;
    Ok(if diagnosis.works { ExitCode::SUCCESS } else { ExitCode::from(GATE_FAILED) })
}
