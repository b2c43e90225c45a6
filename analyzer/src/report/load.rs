//! Reads a JSON report back.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::model::{Report, SCHEMA};
use super::upgrade::upgrade;
use crate::base::text::decode;

const HINT: &str = "it is not a report from `memtrace-analyze LOG --format json`";

impl Report {
    /// Reads what `memtrace-analyze --format json` wrote.
    pub fn load(path: &Path) -> Result<Self> {
        let read = || {
            let json: Value = serde_json::from_str(&decode(&std::fs::read(path)?)).context(HINT)?;
            let is_old = json.get("unmeasured_kinds").is_none();
            let mut report: Self = serde_json::from_value(json).context(HINT)?;
            ensure!(report.schema <= SCHEMA, "its schema is {}; upgrade memtrace", report.schema);
            ensure!(report.schema > 0, HINT);
            ensure!(!report.processes.is_empty(), "no process of its run reached the GPU");
            if is_old {
                upgrade(&mut report);
            }
            Ok(report)
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }
}
