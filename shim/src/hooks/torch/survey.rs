//! Which PyTorch this is, and which of our hooks it lacks.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use super::grad_mode;
use crate::lane::{self, Lane};
use crate::loader::{Memory, Object};
use crate::resolve::Function;
use crate::sync::PerProcess;

/// The mangled names that one function has had.
type Names = &'static [&'static CStr];

pub(super) struct Feature {
    /// It takes one function from each of these lists.
    pub needs: &'static [&'static [Names]],
    pub what: &'static str,
    pub without: &'static str,
}

static DONE: PerProcess<AtomicBool> = PerProcess::new();

#[inline]
pub(super) fn log_once(features: &[Feature]) {
    if !DONE.load(Ordering::Relaxed) && !DONE.swap(true, Ordering::Relaxed) {
        log(features);
    }
}

#[cold]
fn log(features: &[Feature]) {
    let is_there = |name: &&'static CStr| Function::new(name).address().is_some();
    lane::with(|lane| {
        if let Some(version) = version() {
            lane.fact("torch_version", &version);
        }
        if grad_mode::is_known() {
            lane.fact("grad_mode", "recorded");
        }
        for Feature { needs, what, without } in features {
            if !needs.iter().all(|hooks| hooks.concat().iter().any(is_there)) {
                note_missing(lane, what, without);
            }
        }
    });
}

pub(super) fn note_missing(lane: &mut Lane, what: &str, result: &str) {
    lane.note(what, &format!("memtrace has no hook for this build of PyTorch, so {result}"));
}

/// PyTorch exports no version, but its package and libtorch each keep one above `lib/`.
pub(super) fn version() -> Option<String> {
    let library = Object::with_file_name(Memory::checked(), "libc10.so").first()?.path();
    let root = Path::new(OsStr::from_bytes(&library)).with_file_name("..");
    let read = |name| std::fs::read_to_string(root.join(name)).ok();
    let from_package = read("version.py").and_then(|source| {
        let value = source.lines().find_map(|line| line.strip_prefix("__version__ = "))?;
        Some(value.trim_matches(['\'', '"']).to_owned())
    });
    from_package.or_else(|| Some(read("build-version")?.trim().to_owned()))
}
