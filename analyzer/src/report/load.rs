//! Reads a JSON report back.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::model::{Report, SCHEMA};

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
            let report: Self = serde_json::from_reader(file).context(HINT)?;
            ensure!(report.schema <= SCHEMA, "its schema is {}; upgrade memtrace", report.schema);
            ensure!(report.schema > 0 && !report.processes.is_empty(), HINT);
            Ok(report)
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }
}
