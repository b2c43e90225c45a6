//! The analyses. Each is one file with its rule, settings, wording and tests, and one row in its
//! family's `ANALYSES`.

pub(crate) mod config;
pub(crate) mod device;
mod draft;
mod finding;
pub(crate) mod fragmentation;
mod graph_pool;
mod hotspots;
mod leaks;
mod lifetimes;
mod needs;
mod outcome;
pub(crate) mod ranks;
pub(crate) mod registry;
mod settings;
#[cfg(test)]
pub(crate) mod testing;

pub use config::Setting;
pub(crate) use config::config;
pub(crate) use draft::{DeviceFigures, Draft, Findings, Saving, Worth};
pub use finding::{Finding, Related, Severity};
pub(crate) use leaks::rising_from;
use needs::Need;
pub use needs::Unmeasured;
pub use outcome::Together;
pub(crate) use outcome::{Outcome, analyze};
pub(crate) use registry::Entry;
pub use registry::{Analyzer, analyzers};
pub use settings::Settings;

use crate::read::ProcessLog;
use crate::replay::{Observer, Study, Trace};

/// Watches one process, then hands in its findings. It prints nothing.
pub(crate) trait Analysis: Observer + Sized + 'static {
    /// What `--set NAME.KEY=VALUE` calls it.
    const NAME: &'static str;
    const ABOUT: &'static str;
    const KINDS: &'static [&'static str] = &[Self::NAME];
    const ALIASES: &'static [&'static str] = &[];

    type Config: config::Config;

    fn new(config: Self::Config, study: &Study, log: &ProcessLog) -> Self;

    fn finish(self, trace: &Trace, findings: &mut Findings) -> anyhow::Result<()>;
}
