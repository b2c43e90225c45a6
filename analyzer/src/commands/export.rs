//! `memtrace-analyze export --to FORMAT -o PATH LOG...`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use super::input::Input;
use super::output::{ensure_not_input, inputs_of};
use super::progress::Progress;
use super::tell;
use crate::frameworks::pytorch::snapshot;
use crate::render::export::{self, Flame, Target};
use crate::report::flame::Measure;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The format
    #[arg(long, value_enum, value_name = "FORMAT")]
    to: To,
    /// The file to write, `-` for stdout, or for `parquet` a folder
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,
    /// The bytes that a flame graph shows [default: peak]
    #[arg(long, value_enum, value_name = "BYTES")]
    of: Option<Of>,
    /// Keep the frames of PyTorch and the GPU libraries in a flame graph
    #[arg(long)]
    library_frames: bool,
    #[command(flatten)]
    input: Input,
}

#[derive(clap::ValueEnum, Clone, Copy, PartialEq)]
enum To {
    /// A JSON trace for ui.perfetto.dev, compressed if PATH ends in .gz
    Perfetto,
    /// An SVG, or folded stacks if PATH ends in .folded
    Flamegraph,
    /// A pickle for PyTorch's memory viewer, one for each process
    TorchSnapshot,
    /// A folder of tables: blocks, launches, copies and stacks
    Parquet,
}

#[derive(clap::ValueEnum, Clone, Copy)]
enum Of {
    /// Live at each device's peak
    Peak,
    /// Held by the sites that leak or grow
    Leaks,
    /// Live at the end
    Live,
    /// All that was ever allocated
    Allocated,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let Args { to, output, of, library_frames, input } = args;
    ensure!(
        to == To::Flamegraph || of.is_none() && !library_frames,
        "--of and --library-frames are for --to flamegraph"
    );
    let to = match to {
        To::Perfetto => Target::Perfetto,
        To::Flamegraph => Target::Flamegraph,
        To::TorchSnapshot => Target::Snapshot,
        To::Parquet => Target::Parquet,
    };
    let measure = match of {
        None | Some(Of::Peak) => Measure::Peak,
        Some(Of::Leaks) => Measure::Leaks,
        Some(Of::Live) => Measure::Live,
        Some(Of::Allocated) => Measure::Allocated,
    };
    let progress = Progress::towards(&output);
    let (session, settings) = input.open(progress)?;
    let files = to.files(&session, &output)?;
    for file in &files {
        ensure_not_input(file, inputs_of(&session).chain(input.reading.tuning.config.as_deref()))?;
    }
    let flame = Flame { measure, library_frames };
    let notes = progress.watch(&session, || {
        export::write(to, &session, &settings, flame, snapshot::write, &files)
    })?;
    notes.iter().for_each(|note| tell(note));
    Ok(ExitCode::SUCCESS)
}
