//! The analyses. Each is one file with its rule, settings, wording and tests, and one row in its
//! family's `ANALYSES`.

mod accumulation;
mod command;
pub(crate) mod config;
pub(crate) mod device;
mod draft;
mod entry;
mod evidence;
mod finding;
pub(crate) mod fragmentation;
pub(crate) mod holders;
mod hotspots;
mod kind;
mod leaks;
mod lifetimes;
mod needs;
mod outcome;
mod own_blocks;
pub(crate) mod ranks;
pub(crate) mod registry;
mod settings;
#[cfg(test)]
pub(crate) mod testing;

use self::needs::Need;
use crate::frameworks::Workload;
use crate::input::log::ProcessLog;
use crate::replay::{Observer, Session, Trace};
pub use config::Setting;
pub(crate) use config::config;
pub(crate) use draft::{DeviceFigures, Draft, Findings, Saving, WarningThreshold};
pub use evidence::Evidence;
pub use finding::{Finding, LeverForecast, MemoryKind, Related, Severity, Subject};
pub use kind::Kind;

pub use entry::Analyzer;
pub(crate) use entry::Entry;
pub(crate) use leaks::accumulations;
pub use needs::Unmeasured;
pub use outcome::CombinedSaving;
pub(crate) use outcome::{Outcome, analyze};
pub(crate) use own_blocks::OwnBlocks;
pub use registry::analyzers;
pub use settings::Settings;

/// Watches one process, then hands in its findings. It prints nothing.
pub(crate) trait Analysis: Observer + Sized + 'static {
    /// What `--set NAME.KEY=VALUE` calls it.
    const NAME: &'static str;
    const ABOUT: &'static str;
    const KINDS: &'static [Kind];
    const ALIASES: &'static [&'static str] = &[];

    type Config: config::Config;

    fn new(config: Self::Config, session: &Session, log: &ProcessLog) -> Self;

    fn finish(
        self,
        trace: &Trace,
        workload: &Workload,
        findings: &mut Findings,
    ) -> anyhow::Result<()>;
}
