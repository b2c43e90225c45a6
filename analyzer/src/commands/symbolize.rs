//! `memtrace-analyze symbolize LOG -o COPY`

use std::fs::Permissions;
use std::io::{BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use super::output::{file_at, inputs_of, spare};
use super::progress::Progress;
use super::tell;
use crate::export::draft_in;
use crate::read::ProcessLog;
use crate::replay::{Selection, Study};
use crate::symbols::{Options, Stacks};
use crate::units::counted;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A log (plain, .gz or .zst), `-`, or a folder of logs
    #[arg(value_name = "LOG", required = true)]
    logs: Vec<PathBuf>,
    /// The copy, which holds the whole run. A name that ends in .gz or .zst is compressed
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Look here too for binaries and their debug files
    #[arg(long, value_name = "DIR")]
    debug_dir: Vec<PathBuf>,
}

pub(super) fn run(Args { logs, output, debug_dir }: Args) -> Result<ExitCode> {
    let options = Options { debug_dirs: debug_dir, ..Options::default() };
    let progress = Progress::towards(&output);
    let study =
        progress.watch_opening(&logs, || Study::open(&logs, Selection::default(), options))?;
    spare(&output, inputs_of(&study))?;
    let is_file =
        output != Path::new("-") && output.metadata().ok().is_none_or(|old| old.is_file());
    ensure!(is_file, "{} is not a file to write the copy to", output.display());

    let mut notes = Vec::new();
    let mut symbols = 0;
    let copy_run = |out: &mut dyn Write| {
        study.run.processes.iter().chain(&study.run.samplers).try_for_each(|log| {
            let stacks = stacks_of(&study, log)?;
            let stored = stacks.symbols_to_store();
            symbols += stored.len() as u64;
            notes.extend(stacks.notes());
            log.copy_to(out, &stored)
        })
    };
    progress
        .watch(&study, || write_whole(&output, shared_mode(&study), copy_run))
        .with_context(|| format!("cannot write {}", output.display()))?;

    notes.sort();
    notes.dedup();
    notes.iter().for_each(|(what, why)| tell(&format!("could not store {what}: {why}")));
    let logs = counted(study.run.processes.len() as u64, "log");
    tell(&format!("wrote {logs} and {} to {}", counted(symbols, "new symbol"), output.display()));
    Ok(ExitCode::SUCCESS)
}

fn stacks_of(study: &Study, log: &ProcessLog) -> Result<Stacks> {
    let mut stacks = Stacks::new(study.symbolizer.clone(), &log.header);
    log.read(&study.progress, |_, record| stacks.define(record))?;
    Ok(stacks)
}

/// What every file of the run allows. A pipe has no mode to keep.
fn shared_mode(study: &Study) -> Option<u32> {
    let files = inputs_of(study).filter_map(file_at);
    files.map(|file| file.permissions().mode() & 0o777).reduce(|a, b| a & b)
}

/// The file appears only once it is whole, so that half a copy is never taken for a killed run.
fn write_whole(
    path: &Path,
    mode: Option<u32>,
    fill: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    let file = draft_in(folder, mode.map(Permissions::from_mode))?;
    let mut out = BufWriter::new(file.as_file());
    match path.extension().and_then(|extension| extension.to_str()) {
        Some("gz") => {
            let mut out = flate2::write::GzEncoder::new(&mut out, flate2::Compression::fast());
            fill(&mut out)?;
            out.finish()?;
        }
        Some("zst") => {
            let mut out = zstd::Encoder::new(&mut out, zstd::DEFAULT_COMPRESSION_LEVEL)?;
            out.include_checksum(true)?;
            fill(&mut out)?;
            out.finish()?;
        }
        _ => fill(&mut out)?,
    }
    out.into_inner().map_err(|error| error.into_error())?;
    file.persist(path)?;
    Ok(())
}
