//! `memtrace-analyze top LOG...`

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::input::Tuning;
use super::output::{Format, Output};
use crate::base::units::parse_duration;
use crate::render::tui;
use crate::replay::Selection;
use crate::report::live::Watcher;

/// The rows of each table in a frame that is printed.
const PRINTED_ROWS: usize = 10;
/// More than a terminal has lines.
const SCREEN_ROWS: usize = 200;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A log, or a folder of logs
    #[arg(value_name = "LOG", required = true)]
    logs: Vec<PathBuf>,
    /// How often to look for new events
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = parse_duration)]
    interval: u64,
    /// Print one frame, even in a terminal
    #[arg(long)]
    once: bool,
    /// Only this device
    #[arg(long, value_name = "N")]
    device: Option<u32>,
    /// Only this rank
    #[arg(long, value_name = "N")]
    rank: Option<u32>,
    /// Show the first N sites
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// Look here too for binaries and their debug files
    #[arg(long, value_name = "DIR")]
    debug_dir: Vec<PathBuf>,
    #[command(flatten)]
    tuning: Tuning,
    #[command(flatten)]
    output: Output,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let Args { logs, interval, once, device, rank, top, debug_dir, tuning, output } = args;
    ensure!(interval >= 10_000_000, "--interval must be at least 10ms");
    let selection = Selection { rank, device, ..Selection::default() };
    let mut watcher = Watcher::open(&logs, selection, tuning.settings()?, &debug_dir)?;
    let is_dumb = std::env::var_os("TERM").is_some_and(|term| term == "dumb");
    let is_screen = output.path().is_none() && io::stdout().is_terminal() && !is_dumb;
    if is_screen && !once && output.format() == Format::Text {
        tui::follow(watcher, Duration::from_nanos(interval), top.unwrap_or(SCREEN_ROWS))?;
        return Ok(ExitCode::SUCCESS);
    }
    let frame = watcher.frame(top.unwrap_or(PRINTED_ROWS))?;
    output.ensure_not_input(watcher.paths().chain(tuning.config.as_deref()))?;
    output.print(&frame)
}
