//! Every analysis, in the order that they finish: later ones see what earlier ones found.

use anyhow::{Result, anyhow};

use super::config::{config, unknown};
use super::{Analyzer, Entry, Kind, device, fragmentation, hotspots, leaks, lifetimes, ranks};

const FAMILIES: &[&[Entry]] = &[
    leaks::ANALYSES,
    fragmentation::ANALYSES,
    hotspots::ANALYSES,
    lifetimes::ANALYSES,
    device::ANALYSES,
    &[ranks::ENTRY, SITES],
];

pub(crate) mod sites {
    super::config! {
        /// Frames whose file, module or function starts with one of these are never a site.
        skip_prefixes: Vec<String> = Vec::new(),
    }
}

pub(crate) const SITES: Entry =
    Entry::settings::<sites::Config>("sites", "Which frame of a stack a finding names.", &[]);

impl Entry {
    pub fn all() -> impl Iterator<Item = &'static Self> {
        FAMILIES.iter().copied().flatten()
    }

    /// By its name, an alias, or a kind that it finds.
    pub fn named(name: &str) -> Result<&'static Self> {
        let names = |entry: &Self| {
            let kinds: Vec<_> = entry.kinds.iter().map(|kind| kind.word()).collect();
            [&[entry.name], entry.aliases, &kinds].concat()
        };
        let exact = Self::all().find(|entry| entry.name == name);
        exact.or_else(|| Self::all().find(|entry| names(entry).contains(&name))).ok_or_else(|| {
            let mut known: Vec<_> = Self::all().flat_map(names).collect();
            known.sort_unstable();
            known.dedup();
            anyhow!(unknown("analyzer", name, &known))
        })
    }
}

/// The kinds that a word stands for: itself, or else all of the analysis that has this name.
pub(crate) fn kinds_named(word: &str) -> Result<Vec<Kind>> {
    Kind::among(Kind::ALL, word, &[]).map(|kind| vec![kind]).or_else(|no_kind| {
        let entry = Entry::named(word).ok().filter(|entry| !entry.kinds.is_empty());
        Ok(entry.ok_or_else(|| anyhow!(no_kind))?.kinds.to_vec())
    })
}

/// Every analysis, with its settings and their defaults.
pub fn analyzers() -> Vec<Analyzer> {
    Entry::all().map(Entry::describe).collect()
}
