//! Runs, and the names of their files.

use std::ffi::{OsStr, OsString};
use std::hash::{BuildHasher, RandomState};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::Header;

/// Holds the id of a process tree. The first preloaded process sets it.
pub const ID_VARIABLE: &str = "MEMTRACE_RUN";

/// Holds the folder where the tree started, which a relative `MEMTRACE_OUTPUT` is counted from.
pub const FOLDER_VARIABLE: &str = "MEMTRACE_RUN_FOLDER";

pub const DEFAULT_OUTPUT: &str = "run.ndjson";

const SET_ASIDE: &str = "-old";

impl Header {
    /// The value of a variable or setting that it lists.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.env.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }
}

pub fn new_id() -> String {
    format!("{:016x}", RandomState::new().hash_one((SystemTime::now(), std::process::id())))
}

/// Fills in `%p`, `%r`, `%h` and `%%`. A process with no rank counts as rank 0.
pub fn expand(pattern: &OsStr, pid: u32, rank: Option<u32>, host: &str) -> PathBuf {
    let (mut rest, mut path) = (pattern.as_bytes(), Vec::new());
    while let Some(&byte) = rest.first() {
        let value = match rest {
            [b'%', b'p', ..] => Some(pid.to_string()),
            [b'%', b'r', ..] => Some(rank.unwrap_or(0).to_string()),
            [b'%', b'h', ..] => Some(host.replace('/', "_")),
            [b'%', b'%', ..] => Some("%".into()),
            _ => None,
        };
        path.extend_from_slice(value.as_ref().map_or(&[byte][..], |value| value.as_bytes()));
        rest = &rest[if value.is_some() { 2 } else { 1 }..];
    }
    OsString::from_vec(path).into()
}

fn with_stem_suffix(first: &Path, suffix: &str) -> PathBuf {
    let mut name = first.file_stem().unwrap_or_default().to_owned();
    name.push(suffix);
    if let Some(extension) = first.extension() {
        name.push(".");
        name.push(extension);
    }
    first.with_file_name(name)
}

/// Another file of the run whose first is `first`: `run.rank3.ndjson` beside `run.ndjson`.
pub fn beside(first: &Path, label: &str) -> PathBuf {
    with_stem_suffix(first, &format!(".{label}"))
}

/// Where the `number`th earlier run goes: `run-old2.ndjson` for `run.ndjson`.
pub fn set_aside(first: &Path, number: u32) -> PathBuf {
    with_stem_suffix(first, &format!("{SET_ASIDE}{number}"))
}

/// What `other`'s name has between `first`'s stem and extension.
pub fn stem_suffix<'a>(first: &Path, other: &'a Path) -> Option<&'a str> {
    let rest = other.file_name()?.as_bytes().strip_prefix(first.file_stem()?.as_bytes())?;
    let suffix = match first.extension() {
        Some(extension) => rest.strip_suffix(extension.as_bytes())?.strip_suffix(b".")?,
        None => rest,
    };
    str::from_utf8(suffix).ok()
}

/// The number of the earlier run of `first` that `other` is a file of.
pub fn set_aside_number(first: &Path, other: &Path) -> Option<u32> {
    stem_suffix(first, other)?.strip_prefix(SET_ASIDE)?.split('.').next()?.parse().ok()
}

/// Whether a file's name is one that a later run gave it.
pub fn is_set_aside(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    name.split('.').any(|part| part.rsplit_once(SET_ASIDE).is_some_and(|(_, n)| is_number(n)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn placeholders_are_filled_in_once() {
        let path = expand("%h/a%%p-%r-%p%x%".as_ref(), 7, Some(3), "node%p");
        assert_eq!(path, Path::new("node%p/a%p-3-7%x%"));
    }

    #[test]
    fn names_keep_the_extension_last() {
        for (first, sibling) in [
            ("logs/run.ndjson", "logs/run-old2.rank3.ndjson"),
            ("a.b.log", "a.b-old2.rank3.log"),
            ("trace", "trace-old2.rank3"),
        ] {
            let (first, sibling) = (Path::new(first), Path::new(sibling));
            assert_eq!(beside(&set_aside(first, 2), "rank3"), sibling);
            assert_eq!(set_aside_number(first, sibling), Some(2));
            assert_eq!(stem_suffix(first, &beside(first, "pid7")), Some(".pid7"));
            assert!(is_set_aside(sibling) && !is_set_aside(first));
        }
        assert!(!is_set_aside(Path::new("run-older.ndjson")));
    }
}
