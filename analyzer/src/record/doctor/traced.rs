//! Runs a program under the shim.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

/// Starting a context can take many seconds on a large machine.
const PATIENCE: Duration = Duration::from_secs(120);

pub(super) struct Tracer<'a> {
    pub shim: &'a Path,
    pub folder: &'a Path,
}

pub(super) struct Traced {
    pub log: PathBuf,
    pub stdout: String,
    pub stderr: String,
}

impl Tracer<'_> {
    /// Fails unless the program succeeds. Of the user's settings only `MEMTRACE_IO` is kept.
    pub fn run(&self, mut command: Command, name: &str) -> Result<Traced> {
        let [log, stdout, stderr] =
            ["ndjson", "out", "err"].map(|end| self.folder.join(name).with_extension(end));
        for (variable, _) in std::env::vars_os() {
            if variable.as_encoded_bytes().starts_with(b"MEMTRACE_") && variable != "MEMTRACE_IO" {
                command.env_remove(variable);
            }
        }
        let child = command
            .env("LD_PRELOAD", self.shim)
            // A bare name, since the shim would expand a `%` in the folder's.
            .env("MEMTRACE_OUTPUT", log.file_name().unwrap_or_default())
            .envs([("MEMTRACE_GPU_TIME", "1"), ("MEMTRACE_QUIET", "1")])
            .current_dir(self.folder)
            .stdin(Stdio::null())
            .stdout(File::create(&stdout)?)
            .stderr(File::create(&stderr)?)
            .spawn()
            .context("it did not start")?;
        let status = wait(child)?;
        let text = |path| String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into();
        let traced = Traced { log, stdout: text(stdout), stderr: text(stderr) };
        let last_words = traced.stderr.lines().rfind(|line| !line.trim().is_empty());
        ensure!(status.success(), "it ended with {status}. {}", last_words.unwrap_or_default());
        Ok(traced)
    }
}

fn wait(mut child: Child) -> Result<ExitStatus> {
    let start = Instant::now();
    while start.elapsed() < PATIENCE {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    child.kill()?;
    bail!("it was still running after {} s", PATIENCE.as_secs())
}
