//! Reads a JSON report back.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::model::{Report, SCHEMA};
use super::upgrade::upgrade;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const HINT: &str = "it is not a report from `memtrace-analyze LOG --format json`";

impl Report {
    /// Reads what `memtrace-analyze --format json` wrote.
    pub fn load(path: &Path) -> Result<Self> {
        let read = || {
            let mut file = BufReader::new(File::open(path)?);
            if file.fill_buf()?.starts_with(BYTE_ORDER_MARK) {
                file.consume(BYTE_ORDER_MARK.len());
            }
            let json: Value = serde_json::from_reader(file).context(HINT)?;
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
