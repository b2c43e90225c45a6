//! `memtrace-analyze symbolize LOG -o COPY`

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};

use super::output::{ensure_not_input, file_at, inputs_of};
use super::progress::Progress;
use super::tell;
use crate::base::destination::Destination;
use crate::base::units::counted;
use crate::frameworks;
use crate::input::log::ProcessLog;
use crate::replay::{Selection, Session};
use crate::symbols::{Options, Stacks};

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
    let options = Options { debug_dirs: debug_dir, ..frameworks::symbol_options() };
    let progress = Progress::towards(&output);
    let session = progress.watch_opening(&logs, || {
        Session::open(&logs, frameworks::FORMATS, Selection::default(), options)
    })?;
    ensure_not_input(&output, inputs_of(&session))?;
    let is_file =
        output != Path::new("-") && output.metadata().ok().is_none_or(|old| old.is_file());
    ensure!(is_file, "{} is not a file to write the copy to", output.display());

    let mut notes = Vec::new();
    let mut symbols = 0;
    let copy_run = |out: &mut dyn Write| {
        session.run.processes.iter().chain(&session.run.samplers).try_for_each(|log| {
            let stacks = stacks_of(&session, log)?;
            let stored = stacks.symbols_to_store();
            symbols += stored.len() as u64;
            notes.extend(stacks.notes());
            log.copy_to(out, &stored)
        })
    };
    progress.watch(&session, || write_whole(&output, shared_mode(&session), copy_run))?;

    notes.sort();
    notes.dedup();
    notes.iter().for_each(|(what, why)| tell(&format!("could not store {what}: {why}")));
    let logs = counted(session.run.processes.len() as u64, "log");
    tell(&format!("wrote {logs} and {} to {}", counted(symbols, "new symbol"), output.display()));
    Ok(ExitCode::SUCCESS)
}

fn stacks_of(session: &Session, log: &ProcessLog) -> Result<Stacks> {
    let mut stacks = Stacks::new(session.symbolizer.clone(), &log.header);
    log.read(&session.progress, |_, record| stacks.define(record))?;
    Ok(stacks)
}

/// What every file of the run allows. A pipe has no mode to keep.
fn shared_mode(session: &Session) -> Option<u32> {
    let files = inputs_of(session).filter_map(file_at);
    files.map(|file| file.permissions().mode() & 0o777).reduce(|a, b| a & b)
}

/// The file appears only once it is whole, so that half a copy is never taken for a killed run.
fn write_whole(
    path: &Path,
    mode: Option<u32>,
    fill: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    let mut out = Destination::with_mode(path, mode)?;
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
    out.finish()
}
