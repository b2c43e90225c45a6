//! Views of kernels, copies and hardware counters.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;

use crate::commands::input::{Input, Limits, Reading};
use crate::commands::output::{Output, inputs_of};
use crate::input::ncu::Counters;
use crate::report::views::device::{Hotspots, Profiled, Transfers, Which};

#[derive(clap::Subcommand)]
pub(in crate::commands) enum View {
    /// Kernels by time and calls, with occupancy and launch stacks; the busiest allocation sites
    Hotspots {
        #[command(flatten)]
        run: RunArgs,
        /// Join an Nsight Compute export to the run's kernels
        #[arg(long, value_name = "FILE.csv")]
        counters: Vec<PathBuf>,
    },
    /// Copies by direction, sort of memory and pair of devices
    Transfers(RunArgs),
    /// Why each kernel's warps stall, from Nsight Compute
    Stalls(CounterArgs),
    /// The hottest lines and instructions, from Nsight Compute
    Samples(CounterArgs),
    /// Throughput, cache hit rates and efficiency, from Nsight Compute
    Counters(CounterArgs),
}

#[derive(clap::Args)]
pub(in crate::commands) struct RunArgs {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    output: Output,
}

#[derive(clap::Args)]
pub(in crate::commands) struct CounterArgs {
    /// Nsight Compute's CSV exports, a run's logs, or both
    #[arg(value_name = "FILE", required_unless_present = "counters")]
    files: Vec<PathBuf>,
    /// An Nsight Compute export, whatever its name
    #[arg(long, value_name = "FILE.csv")]
    counters: Vec<PathBuf>,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    output: Output,
}

pub(super) fn run(view: View) -> Result<ExitCode> {
    match view {
        View::Hotspots { run: RunArgs { input, limits, output }, counters } => {
            output.ensure_not_input(counters.iter().map(PathBuf::as_path))?;
            let counters = Counters::read(&counters)?;
            output.show(&input, |session, _| Hotspots::build(session, &counters, &limits.filter()))
        }
        View::Transfers(RunArgs { input, limits, output }) => {
            output.show(&input, |session, _| Transfers::build(session, &limits.filter()))
        }
        View::Stalls(args) => profiled(Which::Stalls, args),
        View::Samples(args) => profiled(Which::Samples, args),
        View::Counters(args) => profiled(Which::Counters, args),
    }
}

fn profiled(which: Which, args: CounterArgs) -> Result<ExitCode> {
    let CounterArgs { files, counters, reading, limits, output } = args;
    let (mut exports, logs): (Vec<_>, Vec<_>) = files.into_iter().partition(|file| is_export(file));
    exports.extend(counters);
    output.ensure_not_input(exports.iter().map(PathBuf::as_path))?;
    let (counters, filter) = (Counters::read(&exports)?, limits.filter());
    if logs.is_empty() {
        return output.print(&Profiled::build(which, &counters, None, &filter)?);
    }
    let (session, _) = reading.open(&logs, output.progress())?;
    output.ensure_not_input(inputs_of(&session))?;
    output.print(
        &output
            .progress()
            .watch(&session, || Profiled::build(which, &counters, Some(&session), &filter))?,
    )
}

/// By its name, or by starting as no log, compressed file or snapshot does. A pipe is not peeked at.
fn is_export(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    let mut first = [0];
    ["csv", "tsv", "ncu-rep"].iter().any(|known| extension.eq_ignore_ascii_case(known))
        || (path.is_file()
            && std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut first)).is_ok()
            && (first[0].is_ascii_alphabetic() || b"\"=".contains(&first[0])))
}
