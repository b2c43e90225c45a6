//! The command line. A command declares its options, calls the library and prints a document.

mod analyzers;
mod completions;
mod diff;
mod doctor;
mod export;
mod fit;
mod inherited;
mod input;
mod merge;
mod output;
mod progress;
mod question;
mod record;
mod report;
mod shim_path;
mod show;
mod symbolize;
mod top;
mod what_if;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::base::text::printable;

const GATE_FAILED: u8 = 1;
const BAD_INPUT: u8 = 2;

/// Finds leaks, fragmentation, wasteful lifetimes and hotspots in a program's use of GPU memory.
#[derive(Parser)]
#[command(
    name = "memtrace-analyze",
    version,
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    arg_required_else_help = true,
    after_help = "Record a run, then read it:\n  \
                  LD_PRELOAD=$(memtrace-analyze shim-path) python train.py\n  \
                  memtrace-analyze run.ndjson\n\n\
                  Exit status: 0 analysed, 1 a gate failed, 2 bad usage or unreadable input."
)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    report: report::Args,
}

#[derive(Subcommand)]
enum Command {
    /// Show one view in full
    #[command(subcommand)]
    Show(show::View),
    /// Run a command under the shim, and sample the device from outside
    Record(record::Args),
    /// Show what changed between two runs, by source line
    Diff(diff::Args),
    /// Replay a PyTorch run under other allocator settings, on another card, or after a change
    WhatIf(what_if::Args),
    /// Find the largest batch or other size that fits, from runs at smaller ones
    Fit(fit::Args),
    /// Follow a running job in the terminal
    Top(top::Args),
    /// Write a run in another tool's format
    Export(export::Args),
    /// Join JSON reports that were made on several machines
    Merge(merge::Args),
    /// Copy a log with its symbols inside, so that it can be read on another machine
    Symbolize(symbolize::Args),
    /// List the analyses, or one's settings
    Analyzers(analyzers::Args),
    /// Check that recording works on this machine's GPU
    Doctor(doctor::Args),
    /// Print the path of libmemtrace.so
    ShimPath(shim_path::Args),
    /// Print a completion script for a shell
    Completions(completions::Args),
}

/// Runs `memtrace-analyze` on this process's arguments.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let result = match cli.command {
        None => report::run(cli.report),
        Some(Command::Show(view)) => show::run(view),
        Some(Command::Record(args)) => record::run(args),
        Some(Command::Diff(args)) => diff::run(args),
        Some(Command::WhatIf(args)) => what_if::run(args),
        Some(Command::Fit(args)) => fit::run(args),
        Some(Command::Top(args)) => top::run(args),
        Some(Command::Export(args)) => export::run(args),
        Some(Command::Merge(args)) => merge::run(args),
        Some(Command::Symbolize(args)) => symbolize::run(args),
        Some(Command::Analyzers(args)) => analyzers::run(args),
        Some(Command::Doctor(args)) => doctor::run(args),
        Some(Command::ShimPath(args)) => shim_path::run(args),
        Some(Command::Completions(args)) => completions::run(args),
    };
    result.unwrap_or_else(|error| {
        tell(&format!("{error:#}"));
        ExitCode::from(BAD_INPUT)
    })
}

/// Says something on stderr. It may quote a log, so it is made printable.
fn tell(message: &str) {
    use std::io::Write;
    let lines: Vec<_> = message.trim_end().lines().map(printable).collect();
    _ = writeln!(std::io::stderr(), "memtrace-analyze: {}", lines.join("\n"));
}
