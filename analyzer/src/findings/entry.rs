//! One analysis as a row of a table: its name, its settings, and how to start it.

use anyhow::{Result, anyhow};
use serde::Serialize;

use super::config::{Config, Setting, unknown};
use super::{Analysis, Findings, Kind, Need};
use crate::frameworks::Workload;
use crate::input::log::ProcessLog;
use crate::replay::{Observer, Session, Trace};

/// Keys and values that have been checked, in the order that they were given.
pub(crate) type Overrides = [(String, String)];
/// Kinds of finding, and something that they cannot be found without.
type Needs = [(&'static [Kind], Need)];
type Start = fn(&Overrides, &Session, &ProcessLog) -> Box<dyn Running>;

#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub name: &'static str,
    about: &'static str,
    pub kinds: &'static [Kind],
    pub(super) aliases: &'static [&'static str],
    pub(super) needs: &'static Needs,
    describe: fn() -> Vec<Setting>,
    check: fn(&str, &str) -> Option<Result<(), String>>,
    /// `None` for settings that no replay reads.
    pub start: Option<Start>,
}

/// An analysis of one process, with its type erased.
pub(crate) trait Running: Observer {
    fn finish(
        self: Box<Self>,
        trace: &Trace,
        workload: &Workload,
        findings: &mut Findings,
    ) -> Result<()>;
}

impl<A: Analysis> Running for A {
    fn finish(
        self: Box<Self>,
        trace: &Trace,
        workload: &Workload,
        findings: &mut Findings,
    ) -> Result<()> {
        Analysis::finish(*self, trace, workload, findings)
    }
}

impl Entry {
    pub const fn of<A: Analysis>() -> Self {
        let start: Start =
            |overrides, session, log| Box::new(A::new(configure(overrides), session, log));
        let settings = Self::settings::<A::Config>(A::NAME, A::ABOUT, A::KINDS);
        Self { aliases: A::ALIASES, start: Some(start), ..settings }
    }

    pub const fn settings<C: Config>(
        name: &'static str,
        about: &'static str,
        kinds: &'static [Kind],
    ) -> Self {
        let check = |key: &str, value: &str| C::default().set(key, value);
        Self {
            name,
            about,
            kinds,
            aliases: &[],
            needs: &[],
            describe: C::describe,
            check,
            start: None,
        }
    }

    pub(super) const fn needing(self, needs: &'static Needs) -> Self {
        Self { needs, ..self }
    }

    pub fn check(&self, key: &str, value: &str) -> Result<()> {
        let checked = (self.check)(key, value).ok_or_else(|| {
            let keys: Vec<_> = (self.describe)().iter().map(|setting| setting.name).collect();
            anyhow!(unknown(&format!("setting of `{}`", self.name), key, &keys))
        })?;
        checked.map_err(|why| anyhow!("{}.{key}: {why}", self.name))
    }

    pub fn describe(&self) -> Analyzer {
        let Self { name, about, kinds, aliases, .. } = *self;
        Analyzer { name, about, kinds, aliases, settings: (self.describe)() }
    }
}

pub(crate) fn configure<C: Config>(overrides: &Overrides) -> C {
    let mut config = C::default();
    for (key, value) in overrides {
        config.set(key, value);
    }
    config
}

/// An analysis, as `memtrace-analyze analyzers` lists it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Analyzer {
    pub name: &'static str,
    pub about: &'static str,
    /// The kinds of finding that it makes. Each works as its name too.
    pub kinds: &'static [Kind],
    pub aliases: &'static [&'static str],
    pub settings: Vec<Setting>,
}
