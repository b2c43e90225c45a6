//! Tells a log by its first line.

use anyhow::{Result, bail};
use encoding_rs::{Encoding, UTF_8};
use memtrace_format::{FORMAT, Field, Header, Record, VERSION};
use serde_json::Value;

use super::window::{is_blank, line_end};

const NO_LOG: &str = "it is not a memtrace log or a framework's snapshot. A log is UTF-8 text, plain \
    or in gzip or zstd, with one JSON record a line, and its first line is a memtrace header";
const REPORT: &str = "it is a memtrace report, not a log: `memtrace-analyze merge` reads those";

/// The length of the byte-order mark that these bytes start with.
pub(super) fn mark_length(start: &[u8]) -> usize {
    Encoding::for_bom(start).map_or(0, |(_, length)| length)
}

/// The header of the log that starts with these bytes.
pub(super) fn header(start: &[u8]) -> Result<Header> {
    if let Some((encoding, _)) = Encoding::for_bom(start).filter(|(it, _)| *it != UTF_8) {
        bail!("it is {}, and a log is UTF-8: use `iconv -f UTF-16 -t UTF-8`", encoding.name());
    }
    let text = &start[mark_length(start)..];
    let Some(first) = text.iter().position(|&byte| !is_blank(byte)) else { bail!("it is empty") };
    let text = &text[first..];
    let line = &text[..line_end(text).unwrap_or(text.len())];
    let object = serde_json::from_slice::<Value>(line).unwrap_or_default();
    if object["format"] != FORMAT {
        let has = |key: &str| memchr::memmem::find(start, key.as_bytes()).is_some();
        bail!(if has("\"schema\"") && has("\"summary\"") { REPORT } else { NO_LOG });
    }
    // Checked before the other fields, which a newer version may have changed.
    match u64::from_json(&object["version"]) {
        Some(version) if version > VERSION.into() => bail!(
            "it has version {version} of the log format, and this memtrace-analyze reads up to \
             version {VERSION}: upgrade it"
        ),
        Some(1..) => {}
        _ => bail!("its first line has no valid format version"),
    }
    match Record::parse_json(line) {
        Ok(Some(Record::Header(header))) => Ok(*header),
        Ok(_) => bail!("its first line is not a header"),
        Err(cause) => bail!("its first line is damaged: {cause}"),
    }
}
