//! The options that say what to read and how to judge it.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::progress::Progress;
use super::tell;
use crate::base::units::counted;
use crate::findings::registry::kinds_named;
use crate::findings::{Kind, Settings};
use crate::frameworks;
use crate::replay::{Selection, Session, When};
use crate::report::Filter;

#[derive(clap::Args, Clone, Debug)]
pub(super) struct Input {
    /// A log (plain, .gz or .zst), `-`, a folder of logs, or a PyTorch snapshot
    #[arg(value_name = "LOG", required = true)]
    pub logs: Vec<PathBuf>,
    #[command(flatten)]
    pub reading: Reading,
}

impl Input {
    pub fn open(&self, progress: Progress) -> Result<(Session, Settings)> {
        self.reading.open(&self.logs, progress)
    }
}

/// `Input` without its paths, for a command that names them in its own way.
#[derive(clap::Args, Clone, Debug)]
pub(super) struct Reading {
    /// Only this device
    #[arg(long, value_name = "N")]
    pub device: Option<u32>,
    /// Only this rank
    #[arg(long, value_name = "N")]
    pub rank: Option<u32>,
    /// Begin at a step (step:1200), or a time after the start (90m) or before the end (-10m)
    #[arg(long, value_name = "WHEN", allow_hyphen_values = true)]
    pub from: Option<When>,
    /// End with a step, or at a time
    #[arg(long, value_name = "WHEN", allow_hyphen_values = true)]
    pub until: Option<When>,
    /// Look here too for binaries and their debug files
    #[arg(long, value_name = "DIR")]
    pub debug_dir: Vec<PathBuf>,
    #[command(flatten)]
    pub tuning: Tuning,
}

impl Reading {
    pub fn open(&self, logs: &[PathBuf], progress: Progress) -> Result<(Session, Settings)> {
        let settings = self.tuning.settings()?;
        let Self { device, rank, from, until, .. } = *self;
        let symbols = settings.symbol_options(&self.debug_dir);
        let selection = Selection { rank, device, from, until };
        let session = progress
            .watch_opening(logs, || Session::open(logs, frameworks::FORMATS, selection, symbols))?;
        if let Some(first) = session.run.left_out.first() {
            let count = counted(session.run.left_out.len() as u64, "log");
            tell(&format!(
                "left out {count} of earlier runs, such as {}; name a log to include it",
                first.display()
            ));
        }
        Ok((session, settings))
    }
}

#[derive(clap::Args, Clone, Debug)]
pub(super) struct Tuning {
    /// Change a setting; `analyzers` lists them
    #[arg(long, value_name = "ANALYZER.KEY=VALUE")]
    pub set: Vec<String>,
    /// Read settings and suppressions from a TOML file
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
}

impl Tuning {
    pub fn is_empty(&self) -> bool {
        self.set.is_empty() && self.config.is_none()
    }

    pub fn settings(&self) -> Result<Settings> {
        let mut settings = Settings::default();
        self.config.iter().try_for_each(|path| settings.load(path))?;
        for assignment in &self.set {
            let pair = assignment.split_once('=');
            let (name, value) =
                pair.with_context(|| format!("--set {assignment} has no `=VALUE`"))?;
            settings.set(name, value)?;
        }
        Ok(settings)
    }
}

/// How much of a list and of a stack to show.
#[derive(clap::Args, Clone, Debug)]
pub(super) struct Limits {
    /// Show the first N
    #[arg(long, value_name = "N")]
    pub top: Option<usize>,
    /// Show up to N frames of each stack, with library frames
    #[arg(long, value_name = "N")]
    pub max_stack_depth: Option<usize>,
}

impl Limits {
    pub fn filter(&self) -> Filter {
        Filter { kinds: Vec::new(), top: self.top, max_stack_depth: self.max_stack_depth }
    }
}

/// Which findings to show.
#[derive(clap::Args, Clone, Debug)]
pub(super) struct Choice {
    /// Show only these kinds of finding, or all the kinds of these analyses
    #[arg(long, value_name = "KIND,...", value_delimiter = ',', value_parser = kinds)]
    only: Vec<Kinds>,
    #[command(flatten)]
    limits: Limits,
}

impl Choice {
    pub fn filter(self) -> Filter {
        Filter {
            kinds: self.only.into_iter().flat_map(|it| it.0).collect(),
            ..self.limits.filter()
        }
    }
}

/// What one word of `--only` stands for.
#[derive(Clone, Debug)]
struct Kinds(Vec<Kind>);

fn kinds(word: &str) -> Result<Kinds> {
    kinds_named(word).map(Kinds)
}
