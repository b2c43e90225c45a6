//! `memtrace-analyze export --to FORMAT -o PATH LOG...`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use super::input::Input;
use super::output::{inputs_of, spare};
use super::progress::Progress;
use super::tell;
use crate::export::{self, Flame, Target};
use crate::report::html::Measure;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The format
    #[arg(long, value_enum, value_name = "FORMAT")]
    to: Target,
    /// The file to write, `-` for stdout, or for `parquet` a folder
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,
    /// The bytes that a flame graph shows [default: peak]
    #[arg(long, value_enum, value_name = "BYTES")]
    of: Option<Measure>,
    /// Keep the frames of PyTorch and the GPU libraries in a flame graph
    #[arg(long)]
    library_frames: bool,
    #[command(flatten)]
    input: Input,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let Args { to, output, of, library_frames, input } = args;
    ensure!(
        to == Target::Flamegraph || of.is_none() && !library_frames,
        "--of and --library-frames are for --to flamegraph"
    );
    let progress = Progress::towards(&output);
    let (study, settings) = input.open(progress)?;
    let files = to.files(&study, &output)?;
    for file in &files {
        spare(file, inputs_of(&study).chain(input.reading.tuning.config.as_deref()))?;
    }
    let flame = Flame { measure: of.unwrap_or_default(), library_frames };
    let notes = progress.watch(&study, || export::write(to, &study, &settings, flame, &files))?;
    notes.iter().for_each(|note| tell(note));
    Ok(ExitCode::SUCCESS)
}
