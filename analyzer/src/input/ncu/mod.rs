//! Hardware counters and PC samples, from Nsight Compute's CSV exports.

mod cells;
mod kernel;
mod metric;
mod number;
mod page;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::base::text::decode;

pub(crate) use kernel::{Figures, KernelCounters, Spot, Stall};
pub(crate) use metric::explain_stall;

/// Every kernel of the exports read so far.
#[derive(Default)]
pub(crate) struct Counters {
    /// By the name that the export gives.
    pub kernels: BTreeMap<String, KernelCounters>,
}

impl Counters {
    /// `-` is standard input.
    pub fn read(exports: &[PathBuf]) -> Result<Self> {
        let mut counters = Self::default();
        for path in exports {
            let file = if path == Path::new("-") { Path::new("/dev/stdin") } else { path };
            let added =
                std::fs::read(file).map_err(Into::into).and_then(|bytes| counters.add(&bytes));
            added.with_context(|| format!("cannot read {}", path.display()))?;
        }
        Ok(counters)
    }

    /// Adds an export of any page. Pages of one report complete each other.
    fn add(&mut self, export: &[u8]) -> Result<()> {
        if export.starts_with(b"NVR\0") {
            bail!("this is a report, not its export: run ncu --import FILE --csv --page raw");
        }
        let profiles = page::read(&decode(export))?;
        if profiles.is_empty() {
            bail!(
                "the export has no kernel with metrics (for lines, use --print-source cuda,sass)"
            );
        }
        for profile in profiles {
            self.kernels.entry(profile.kernel.clone()).or_default().add(&profile);
        }
        Ok(())
    }

    /// All the kernels as one.
    pub fn overall(&self) -> Figures {
        KernelCounters::together(self.kernels.values()).figures()
    }
}
