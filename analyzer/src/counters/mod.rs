//! Hardware counters and PC samples, from Nsight Compute's CSV exports.

mod cells;
mod kernel;
mod metric;
mod name;
mod number;
mod page;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::symbols::demangle;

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

    /// The figures for each of a run's demangled kernel names, where an export has them.
    pub fn join(&self, names: &[&str]) -> Vec<Option<Figures>> {
        let mut joined = vec![None; names.len()];
        for (name, kernel) in &self.kernels {
            if let [only] = matching(name, names)[..] {
                joined[only] = Some(kernel.figures());
            }
        }
        joined
    }

    /// Adds an export of any page. Pages of one report complete each other.
    fn add(&mut self, export: &[u8]) -> Result<()> {
        if export.starts_with(b"NVR\0") {
            bail!("this is a report, not its export: run ncu --import FILE --csv --page raw");
        }
        let profiles = page::read(&cells::decode(export))?;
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

/// Which of a run's demangled kernel names the profiled kernel `wanted` is. Several fit only if
/// the export has the bare function name.
pub(crate) fn matching(wanted: &str, names: &[&str]) -> Vec<usize> {
    let wanted = demangle(wanted);
    let base = name::base(&wanted);
    let family: Vec<usize> = (0..names.len()).filter(|&at| name::base(names[at]) == base).collect();
    if !wanted.contains(['(', '<']) {
        return family;
    }
    let alike = |words: fn(&str) -> Vec<String>| -> Vec<usize> {
        family.iter().copied().filter(|&at| words(names[at]) == words(&wanted)).collect()
    };
    [alike(name::words), alike(name::words_before_parameters)]
        .into_iter()
        .find(|found| found.len() == 1)
        .unwrap_or_default()
}
