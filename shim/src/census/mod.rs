//! Finds the Python objects that hold tensors, for `MEMTRACE_HOLDERS=1`.
//!
//! A census is a walk of Python's references by `tp_traverse`, as the cycle collector's is. It runs
//! where PyTorch has just taken the GIL back after an operator: no lock of PyTorch's is held there,
//! every frame is alive, and an out-of-memory error passes through on its way to the script.
//!
//! It calls no Python code, and makes and keeps no reference. Autograd's graphs are not walked, since
//! the GIL does not protect them: the analyzer knows from the log which blocks a graph has.

mod api;
mod classes;
mod frames;
mod garbage;
mod hook;
mod members;
mod names;
mod pages;
mod paths;
mod roots;
mod rows;
mod schedule;
mod tensors;
mod walk;

use std::time::{Duration, Instant};

use memtrace_format::{Census, Occasion};

use self::api::Python;
use self::roots::Roots;
use self::schedule::SCHEDULE;
use self::walk::Walk;
use crate::{config, lane};

/// A walk that takes longer is cut short, which leaves time to name what it has found.
const LONGEST_WALK: Duration = Duration::from_millis(700);
/// Less than this that the short walk leaves unexplained may be a library's workspace.
const UNEXPLAINED_BYTES: u64 = 1 << 20;

/// A tensor of this many bytes was made, or freed if it is negative. `version` gives PyTorch's.
pub(crate) fn saw_change(bytes: i64, version: fn() -> Option<String>) {
    if hook::install(version) {
        SCHEDULE.saw_change(bytes);
    }
}

pub(crate) fn saw_failure(version: fn() -> Option<String>) {
    if hook::install(version) {
        SCHEDULE.saw_failure();
    }
}

/// For a framework that reports with the GIL held. `bytes` is `None` for a failure.
///
/// # Safety
/// The caller holds the GIL, and no lock that Python code could want.
pub(crate) unsafe fn saw_in_python(bytes: Option<i64>) {
    if config::get().holders && hook::is_possible() {
        bytes.map_or_else(|| SCHEDULE.saw_failure(), |bytes| SCHEDULE.saw_change(bytes));
        if bytes.is_none_or(|bytes| bytes > 0) {
            // SAFETY: as the caller says.
            unsafe { hook::take_any_due() };
        }
    }
}

/// The calling thread holds the GIL.
fn take(python: Python, occasion: Occasion) {
    let began = Instant::now();
    let mut walk = Walk::new(python, began + LONGEST_WALK);
    let roots = Roots::find(python);
    roots.remember_scripts();
    roots.walk_own(&mut walk);
    let unexplained = SCHEDULE.live_bytes().saturating_sub(walk.storage_bytes());
    let is_explained = unexplained <= UNEXPLAINED_BYTES;
    let goes_on = !is_explained && SCHEDULE.affords_whole_walk(occasion, unexplained);
    if goes_on {
        roots.walk_libraries(&mut walk);
        garbage::walk_the_rest(&mut walk);
    }
    let (rows, sampled) = rows::of(&walk, &roots.codes, config::get().max_size);
    let (objects, whole) = (walk.nodes.len() as u64, (goes_on || is_explained) && !walk.is_cut());
    drop(walk);
    let dur = began.elapsed().as_nanos() as u64;
    SCHEDULE.spent(dur, occasion, goes_on);

    let t = lane::now();
    lane::with_if_open(|lane| {
        lane.write(&Census { t, dur, occasion, objects, whole, sampled });
        rows.into_iter().for_each(|row| lane.write(&memtrace_format::Held { t, ..row }));
        // The job may be about to be killed.
        lane.flush();
    });
}
