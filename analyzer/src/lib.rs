//! Finds leaks, fragmentation, wasteful lifetimes and hotspots in a memtrace log.
//!
//! ```
//! use memtrace_analyze::{Settings, Severity, analyze, analyzers};
//!
//! let lifetimes = analyzers().into_iter().find(|analyzer| analyzer.name == "lifetimes").unwrap();
//! assert!(lifetimes.settings.iter().any(|setting| setting.name == "idle_threshold"));
//!
//! let mut settings = Settings::default();
//! settings.set("lifetimes.idle_threshold", "500")?;
//! settings.set("leak.warning_bytes", "8M")?;
//!
//! let report = analyze(&["../tests/samples/version-1.ndjson"], &settings)?;
//! let worst = &report.findings[0];
//! assert_eq!(worst.kind, "leak");
//! assert!(worst.severity >= Severity::Warning);
//! println!("{report}");
//! # anyhow::Ok(())
//! ```

mod base;
mod commands;
mod findings;
mod frameworks;
mod input;
mod measure;
mod record;
mod render;
mod replay;
mod report;
mod symbols;

use std::path::Path;

pub use base::ProcessId;
#[doc(hidden)]
pub use commands::main;
pub use findings::{
    Analyzer, CombinedSaving, Evidence, Finding, Kind, LeverForecast, MemoryKind, Related,
};
pub use findings::{Setting, Settings, Severity, Subject, Unmeasured, analyzers};
pub use frameworks::{Category, HeldBy, Phase};
pub use measure::tensors::Description;
pub use replay::StepSource;
pub use report::{CategoryShare, OwnLine, PhasePeak, Report, State, Summary, Timeline};
pub use report::{Device, Holder, HostMemory, Kernel, NotMeasured, Pool, Process, Recommendation};
pub use symbols::{Frame, Language, Origin, Site};

/// Analyses logs, folders of logs or snapshots, with the other files of their runs.
pub fn analyze(paths: &[impl AsRef<Path>], settings: &Settings) -> anyhow::Result<Report> {
    let paths: Vec<_> = paths.iter().map(|path| path.as_ref().to_owned()).collect();
    let symbols = settings.symbol_options(&[]);
    let selection = replay::Selection::default();
    Report::build(
        &replay::Session::open(&paths, frameworks::FORMATS, selection, symbols)?,
        settings,
    )
}
