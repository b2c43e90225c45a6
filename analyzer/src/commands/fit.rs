//! `memtrace-analyze fit`

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};

use super::input::Reading;
use super::output::{Output, inputs_of};
use super::question::Asking;
use super::tell;
use crate::report::views::pools::fit::Runs;

const PLACEHOLDER: &str = "{}";

#[derive(clap::Args)]
pub(super) struct Args {
    /// Two or more runs of one program, each with its batch size, sequence length or the like
    #[arg(value_name = "SIZE=LOG", value_parser = sized_log, num_args = 2.., required_unless_present = "sizes")]
    runs: Vec<(u64, PathBuf)>,
    /// Record CMD at each of these sizes, with the size in place of {}
    #[arg(long = "try", value_name = "SIZE,...", value_delimiter = ',', value_parser = size, requires = "command")]
    sizes: Vec<u64>,
    /// Where --try keeps its logs
    #[arg(long, value_name = "DIR", default_value = "memtrace-fit")]
    logs: PathBuf,
    /// Also say whether this size fits
    #[arg(long, value_name = "N", value_parser = size)]
    size: Option<u64>,
    #[command(flatten)]
    asking: Asking,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    output: Output,
    /// The command for --try
    #[arg(value_name = "CMD", last = true, requires = "sizes")]
    command: Vec<String>,
}

fn size(text: &str) -> Result<u64, String> {
    let size = text.trim().parse::<u32>().ok().filter(|&size| size > 0);
    size.map(u64::from).ok_or_else(|| "a size is a whole number from 1".into())
}

fn sized_log(text: &str) -> Result<(u64, PathBuf), String> {
    let (number, log) =
        text.split_once('=').ok_or("give a size with each log, as in 4=run.ndjson")?;
    Ok((size(number)?, log.into()))
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let Args { runs, sizes, logs, size, asking, reading, output, command } = args;
    ensure!(runs.len() + sizes.len() >= 2, "fit needs runs at two sizes or more");
    ensure!(
        sizes.is_empty() || command.iter().any(|word| word.contains(PLACEHOLDER)),
        "the command has no {PLACEHOLDER} for the size"
    );
    let (question, mut all) = (asking.into(), Runs::default());
    let mut add = |size, log: &Path| {
        let (session, _) = reading.open(&[log.into()], output.progress())?;
        output.ensure_not_input(inputs_of(&session))?;
        let added = output.progress().watch(&session, || all.add(size, &session, &question));
        added.with_context(|| format!("cannot use {}", log.display()))
    };
    runs.iter().try_for_each(|(size, log)| add(*size, log).map(drop))?;
    for size in sizes {
        let log = logs.join(format!("{size}.ndjson"));
        let has_failed = !record(&command, size, &log)?;
        let failure = || format!("the command failed at size {size}");
        match add(size, &log) {
            Ok(has_died) => {
                ensure!(has_died || !has_failed, "{}, and not for want of memory", failure())
            }
            Err(error) if has_failed => return Err(error.context(failure())),
            Err(error) => return Err(error),
        }
    }
    output.print(&all.fit(&question, size)?)
}

/// Returns whether the command succeeded. Its output goes to stderr, apart from the answer.
fn record(command: &[String], size: u64, log: &Path) -> Result<bool> {
    tell(&format!("recording size {size} as {}", log.display()));
    let words = command.iter().map(|word| word.replace(PLACEHOLDER, &size.to_string()));
    let mut record = Command::new(std::env::current_exe()?);
    record.args(["record", "-o"]).arg(log).arg("--").args(words).stdout(std::io::stderr());
    Ok(record.status().context("cannot start `record`")?.success())
}
