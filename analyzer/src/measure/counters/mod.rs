//! Pairs the kernels of an Nsight Compute export with those of a run.

mod name;

use crate::input::ncu::{Counters, Figures};
use crate::symbols::demangle;

/// The figures for each of a run's demangled kernel names, where an export has them.
pub(crate) fn join(counters: &Counters, names: &[&str]) -> Vec<Option<Figures>> {
    let mut joined = vec![None; names.len()];
    for (name, kernel) in &counters.kernels {
        if let [only] = matching(name, names)[..] {
            joined[only] = Some(kernel.figures());
        }
    }
    joined
}

/// Which of a run's demangled kernel names the profiled kernel `wanted` is. Several fit only if
/// the export has the bare function name.
pub(crate) fn matching(wanted: &str, names: &[&str]) -> Vec<usize> {
    let wanted = demangle(wanted);
    let base = name::base(&wanted);
    let family: Vec<usize> = (0..names.len()).filter(|&at| name::base(names[at]) == base).collect();
    if !wanted.contains(['(', '<']) {
        return family;
    }
    let alike = |words: fn(&str) -> Vec<String>| -> Vec<usize> {
        family.iter().copied().filter(|&at| words(names[at]) == words(&wanted)).collect()
    };
    [alike(name::words), alike(name::words_before_parameters)]
        .into_iter()
        .find(|found| found.len() == 1)
        .unwrap_or_default()
}
