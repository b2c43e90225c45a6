//! Tells a log by its first line, and says what anything else is.

use anyhow::{Result, bail};
use memtrace_format::{FORMAT, Field, Header, Record, VERSION};
use serde_json::Value;

use super::window::{is_blank, line_end};

pub(super) const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// The header of the log that starts with these bytes.
pub(super) fn header(start: &[u8]) -> Result<Header> {
    if start.starts_with(b"\xff\xfe") || start.starts_with(b"\xfe\xff") {
        bail!("it is UTF-16, and a log is UTF-8: convert it with `iconv -f UTF-16 -t UTF-8`");
    }
    let text = start.strip_prefix(BYTE_ORDER_MARK).unwrap_or(start);
    let Some(first) = text.iter().position(|&byte| !is_blank(byte)) else {
        bail!(if text.is_empty() { "it is empty" } else { "it is empty but for blank space" });
    };
    let text = &text[first..];
    let line = &text[..line_end(text).unwrap_or(text.len())];
    match serde_json::from_slice::<Value>(line) {
        Ok(object) => from_json(&object, line),
        Err(_) => bail!(describe_other(start, line)),
    }
}

fn from_json(object: &Value, line: &[u8]) -> Result<Header> {
    if object["format"] != FORMAT {
        bail!(describe_json(object));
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

const REPORT: &str = "it is a memtrace report, not a log: `memtrace-analyze merge` reads those";
const OTHER_JSON: &str = "it is JSON, but not a memtrace log: it starts with no memtrace header";

fn describe_json(object: &Value) -> &'static str {
    if Record::SCHEMA.iter().any(|(tag, _)| object["e"] == *tag) {
        "it is part of a memtrace log, without the header that is a log's first line"
    } else if object["schema"].is_number() && object["findings"].is_array() {
        REPORT
    } else {
        OTHER_JSON
    }
}

fn describe_other(start: &[u8], line: &[u8]) -> &'static str {
    let start = &start[..start.len().min(1024)];
    let holds = |text: &str| memchr::memmem::find(start, text.as_bytes()).is_some();
    let is_json = matches!(line[0], b'{' | b'[');
    if is_json && holds("\"header\"") && holds("\"memtrace\"") {
        if line.trim_ascii_end().len() == 1 {
            "its records are spread over several lines, and a log has one a line: use `jq -c`"
        } else {
            "its first line, the header, is damaged or cut short"
        }
    } else if is_json && holds("\"schema\"") && holds("\"summary\"") {
        REPORT
    } else if start.starts_with(b"PK\x03\x04") || start.get(257..262) == Some(b"ustar") {
        "it is an archive, not a memtrace log: unpack it first"
    } else if start.starts_with(b"\xfd7zXZ") || start.starts_with(b"BZh") {
        "it is compressed with xz or bzip2, and only gzip and zstd are read: decompress it first"
    } else if start.starts_with(b"\x7fELF") {
        "it is a program, not a memtrace log: trace it with `memtrace-analyze record -- PROGRAM`"
    } else if start.iter().any(|&byte| byte < b' ' && !byte.is_ascii_whitespace()) {
        "it is a binary file, not a memtrace log or a PyTorch snapshot"
    } else if is_json {
        OTHER_JSON
    } else {
        "it is text, but not a memtrace log: its first line is not JSON"
    }
}
