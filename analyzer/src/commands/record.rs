//! `memtrace-analyze record`

use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use memtrace_format::{Header, launcher, naming, run};

use super::{inherited, shim_path, tell};
use crate::base::units::parse_duration;
use crate::input::log;
use crate::record::sample::Sampler;

/// What a shell returns for a command that it cannot run, and for one that it cannot find.
const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The log [default: MEMTRACE_OUTPUT, else run.ndjson]
    #[arg(short, long, value_name = "LOG")]
    output: Option<OsString>,
    /// Also record which Python objects hold the tensors, as MEMTRACE_HOLDERS=1 does
    #[arg(long)]
    holders: bool,
    /// The time between samples. It lengthens as a run goes on
    #[arg(long, value_name = "TIME", default_value = "100ms", value_parser = interval)]
    interval: Duration,
    /// Where the host's sysfs is mounted, for AMD's cards
    #[arg(long, value_name = "DIR", default_value = "/sys")]
    sysfs: PathBuf,
    /// The command and its arguments
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

fn interval(text: &str) -> Result<Duration, String> {
    let interval = Duration::from_nanos(parse_duration(text)?);
    let is_sensible = (Duration::from_millis(1)..=Duration::from_secs(3600)).contains(&interval);
    is_sensible.then_some(interval).ok_or_else(|| "it must be from 1ms to 1h".into())
}

/// Returns only if the command cannot start: otherwise this process becomes it.
pub(super) fn run(args: Args) -> Result<ExitCode> {
    let preload = preload(&shim_path::find()?, std::env::var_os("LD_PRELOAD").unwrap_or_default())?;
    let output = args.output.or_else(|| std::env::var_os("MEMTRACE_OUTPUT"));
    let output = output.filter(|output| !output.is_empty()).unwrap_or(run::DEFAULT_OUTPUT.into());
    let folder = std::env::current_dir().context("cannot find the current folder")?;
    let (id, pid, host) = (run::new_id(), std::process::id(), host_name());
    let lookup = |name: &str| std::env::var(name).ok();
    let rank = launcher::rank(&lookup);
    let log = folder.join(run::expand(&output, pid, rank, &host));
    ensure!(!log.is_dir(), "{} is a folder; name a file in it", log.display());
    let parent = log.parent().unwrap_or(&folder);
    std::fs::create_dir_all(parent)
        .with_context(|| format!("cannot create {}", parent.display()))?;

    let start_us = SystemTime::UNIX_EPOCH.elapsed()?.as_micros() as u64;
    let env = launcher::describe(&lookup);
    move_earlier_run(
        &log,
        &Header { host: host.clone(), rank, start_us, env, ..Header::default() },
    )?;

    // In containers that share a folder, every `record` may have the same pid.
    let name = |suffix: String| run::beside(&log, &format!("samples-{pid}{suffix}"));
    let file = Some(name(String::new())).filter(|file| !file.exists() && rank.is_none());
    let file = file.unwrap_or_else(|| name(format!("-{id}")));
    let Args { interval, sysfs, command, holders, .. } = args;
    let sampler = Sampler { file: file.clone(), run: id.clone(), host, rank, interval, sysfs };
    sampler.start().iter().for_each(|note| tell(note));

    let error = inherited::pass_on(&mut Command::new(&command[0]))
        .args(&command[1..])
        .env("LD_PRELOAD", preload)
        .env("MEMTRACE_OUTPUT", output)
        .envs(holders.then_some(("MEMTRACE_HOLDERS", "1")))
        .env(run::ID_VARIABLE, id)
        .env(run::FOLDER_VARIABLE, folder)
        .exec();
    // Beside other logs, the samples stay to show that none of those is the latest run.
    if !log::has_logs_beside(&file) {
        _ = std::fs::remove_file(file);
    }
    tell(&format!("cannot run {}: {error}", command[0].display()));
    Ok(ExitCode::from(if error.kind() == ErrorKind::NotFound { NOT_FOUND } else { CANNOT_RUN }))
}

/// The shim would do this too, but only if the command reaches the GPU.
fn move_earlier_run(log: &Path, me: &Header) -> Result<()> {
    let has_ended_here = |other: &Header| other.host == me.host && log::has_ended(other);
    let moved = naming::vacate(log, me, has_ended_here)
        .with_context(|| format!("cannot move the earlier {} aside", log.display()))?;
    let is_quiet = std::env::var_os("MEMTRACE_QUIET").is_some_and(|value| value == "1");
    if let Some(name) = moved.as_deref().and_then(Path::file_name).filter(|_| !is_quiet) {
        tell(&format!("the earlier log is now {}", name.display()));
    }
    Ok(())
}

/// The shim goes last, since a sanitizer's runtime insists on being first.
fn preload(shim: &Path, existing: OsString) -> Result<OsString> {
    let separates = |byte: &u8| b" :".contains(byte);
    ensure!(
        !shim.as_os_str().as_bytes().iter().any(separates),
        "LD_PRELOAD cannot hold a path with a space or a colon: move {}",
        shim.display()
    );
    // A second copy, of whatever version, would record every call twice.
    let is_other = |entry: &&[u8]| {
        !entry.is_empty() && Path::new(OsStr::from_bytes(entry)).file_name() != shim.file_name()
    };
    let mut entries: Vec<&[u8]> = existing.as_bytes().split(separates).filter(is_other).collect();
    entries.push(shim.as_os_str().as_bytes());
    Ok(OsStr::from_bytes(&entries.join(&b':')).to_owned())
}

fn host_name() -> String {
    let name = std::fs::read_to_string("/proc/sys/kernel/hostname");
    name.unwrap_or_default().trim().to_owned()
}
