//! Thresholds and suppressions, from `--set` and `--config`.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Deserializer, de};

use super::config::Config;
use super::entry::{Entry, Overrides, configure};
use super::registry::{SITES, sites};
use super::{Finding, Kind, leaks, ranks};
use crate::base::text::decode;
use crate::measure::growth::GrowthWatch;
use crate::{frameworks, symbols};

const MAX_FILE_BYTES: u64 = 1 << 20;

/// What the analyses are told. The default suits most runs.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    overrides: BTreeMap<&'static str, Vec<(String, String)>>,
    suppressions: Vec<Suppression>,
}

/// Hides the findings that match every field that is given.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Suppression {
    #[serde(default, deserialize_with = "known_kind")]
    kind: Option<Kind>,
    /// Part of a function, file or module name anywhere in the stack, or `FILE:LINE`.
    frame: Option<String>,
    /// For the people who read the file.
    #[serde(rename = "reason")]
    _reason: Option<String>,
}

impl Settings {
    /// Sets `ANALYZER.KEY`. The error for an unknown name suggests the nearest known one.
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let (analyzer, key) = name.trim().split_once('.').with_context(|| {
            format!("`{name}` is not ANALYZER.KEY; `memtrace-analyze analyzers` lists them")
        })?;
        let entry = Entry::named(analyzer)?;
        entry.check(key, value)?;
        self.overrides.entry(entry.name).or_default().push((key.into(), value.into()));
        Ok(())
    }

    /// Adds a TOML file's settings and suppressions.
    pub fn load(&mut self, path: &Path) -> Result<()> {
        let loaded = read_text(path).and_then(|text| self.load_toml(&text));
        loaded.with_context(|| format!("cannot use the config file {}", path.display()))
    }

    fn load_toml(&mut self, text: &str) -> Result<()> {
        for (name, value) in text.parse::<toml::Table>()? {
            match value {
                value if name == "suppress" => {
                    let rules: Vec<Suppression> = value.try_into().context("in [[suppress]]")?;
                    rules.iter().try_for_each(Suppression::check)?;
                    self.suppressions.extend(rules);
                }
                toml::Value::Table(table) => {
                    Entry::named(&name)?;
                    for (key, value) in table {
                        self.set(&format!("{name}.{key}"), &as_text(&value)?)?;
                    }
                }
                value => self.set(&name, &as_text(&value)?)?,
            }
        }
        Ok(())
    }

    pub(crate) fn overrides(&self, entry: &Entry) -> &Overrides {
        self.overrides.get(entry.name).map_or(&[], Vec::as_slice)
    }

    /// The analyses with a changed setting that applies only to logs, and not to saved reports.
    pub(crate) fn needing_logs(&self) -> Vec<&'static str> {
        self.overrides.keys().copied().filter(|&name| name != ranks::ENTRY.name).collect()
    }

    pub(crate) fn config<C: Config>(&self, entry: &Entry) -> C {
        configure(self.overrides(entry))
    }

    pub(crate) fn symbol_options(&self, debug_dirs: &[PathBuf]) -> symbols::Options {
        let sites::Config { skip_prefixes } = self.config(&SITES);
        symbols::Options {
            debug_dirs: debug_dirs.to_vec(),
            skip_prefixes,
            ..frameworks::symbol_options()
        }
    }

    /// Judges growth as the `leak` analysis does.
    pub(crate) fn growth_watch(&self) -> GrowthWatch {
        GrowthWatch::new(self.config::<leaks::Config>(&leaks::ENTRY).min_steps)
    }

    pub(crate) fn suppresses(&self, finding: &Finding) -> bool {
        self.suppressions.iter().any(|rule| rule.matches(finding))
    }
}

impl Suppression {
    fn check(&self) -> Result<()> {
        ensure!(self.frame.as_deref() != Some(""), "a [[suppress]] has an empty `frame`");
        ensure!(
            self.kind.is_some() || self.frame.is_some(),
            "a [[suppress]] needs a `kind`, a `frame` or both"
        );
        Ok(())
    }

    fn matches(&self, finding: &Finding) -> bool {
        let in_stack = |pattern: &str| {
            let place =
                pattern.rsplit_once(':').and_then(|(file, n)| Some((file, n.parse().ok()?)));
            finding.stack.iter().any(|frame| match place {
                Some((file, line)) => {
                    frame.line == Some(line)
                        && frame.file.as_deref().is_some_and(|path| Path::new(path).ends_with(file))
                }
                None => {
                    let names = [&frame.function, &frame.file, &frame.module];
                    names.into_iter().flatten().any(|name| name.contains(pattern))
                        || frame.to_string().contains(pattern)
                }
            })
        };
        self.kind.is_none_or(|kind| kind == finding.kind)
            && self.frame.as_deref().is_none_or(in_stack)
    }
}

fn as_text(value: &toml::Value) -> Result<String> {
    match value {
        toml::Value::String(text) => Ok(text.clone()),
        toml::Value::Array(items) => {
            Ok(items.iter().map(as_text).collect::<Result<Vec<_>>>()?.join(","))
        }
        toml::Value::Table(_) => Err(anyhow!("a setting's value cannot be a table")),
        scalar => Ok(scalar.to_string()),
    }
}

fn known_kind<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Kind>, D::Error> {
    Kind::among(Kind::ALL, &String::deserialize(from)?, &[]).map(Some).map_err(de::Error::custom)
}

fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "it is larger than 1 MiB");
    Ok(decode(&bytes).into_owned())
}
