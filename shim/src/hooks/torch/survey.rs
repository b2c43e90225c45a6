//! Which PyTorch this is, and which of our hooks it lacks.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{backward, scopes, tensors};
use crate::lane::{self, Lane};
use crate::loader::{Memory, Object};
use crate::resolve::Function;
use crate::sync::PerProcess;

static DONE: PerProcess<AtomicBool> = PerProcess::new();

#[inline]
pub(super) fn log_once() {
    if !DONE.load(Ordering::Relaxed) && !DONE.swap(true, Ordering::Relaxed) {
        log();
    }
}

#[cold]
fn log() {
    let has =
        |names: &[&'static CStr]| names.iter().any(|name| Function::new(name).address().is_some());
    let hooks = [
        (has(tensors::USAGE), "tensors", "the report is down to driver level"),
        (has(tensors::FAILURE), "out-of-memory errors", "only the driver's refusals are seen"),
        (
            has(scopes::ENTER) && has(scopes::END),
            "optimizer steps and record_function scopes",
            "steps are inferred from allocations",
        ),
        (
            has(backward::EXECUTE) || has(backward::EXECUTE_WITH_FLAG),
            "the line that called backward()",
            "its allocations show only their autograd node",
        ),
    ];
    lane::with(|lane| {
        if let Some(version) = version() {
            lane.fact("torch_version", &version);
        }
        for (_, what, result) in hooks.iter().filter(|(present, ..)| !present) {
            note_missing(lane, what, result);
        }
    });
}

pub(super) fn note_missing(lane: &mut Lane, what: &str, result: &str) {
    lane.note(what, &format!("memtrace has no hook for this build of PyTorch, so {result}"));
}

/// PyTorch exports no version, but its package and libtorch each keep one above `lib/`.
fn version() -> Option<String> {
    let library = Object::with_file_name(Memory::checked(), "libc10.so").first()?.path();
    let root = Path::new(OsStr::from_bytes(&library)).with_file_name("..");
    let read = |name| std::fs::read_to_string(root.join(name)).ok();
    let from_package = read("version.py").and_then(|source| {
        let value = source.lines().find_map(|line| line.strip_prefix("__version__ = "))?;
        Some(value.trim_matches(['\'', '"']).to_owned())
    });
    from_package.or_else(|| Some(read("build-version")?.trim().to_owned()))
}
