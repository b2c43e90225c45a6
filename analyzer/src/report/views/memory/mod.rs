//! The peak with its tensors and layers, their holders, the steps and the scopes.

mod contents;
pub(crate) mod holders;
pub(crate) mod layers;
mod moments;
pub(crate) mod peak;
pub(crate) mod scopes;
pub(crate) mod steps;
pub(crate) mod tensors;

pub(crate) use contents::Head;
pub(crate) use holders::HoldersView;
pub(crate) use layers::LayersView;
pub(crate) use peak::PeakView;
pub(crate) use scopes::ScopesView;
pub(crate) use steps::StepsView;
pub(crate) use tensors::TensorsView;

/// Why a step that was asked for is in none of the processes, which have steps `first..=last`.
fn no_such_step(step: u64, ranges: impl Iterator<Item = (u64, u64)>) -> anyhow::Error {
    match ranges.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))) {
        Some((first, last)) => {
            anyhow::anyhow!("there is no step {step}: the log has steps {first} to {last}")
        }
        None => anyhow::anyhow!("there is no step {step}: {NO_STEPS}"),
    }
}

pub(crate) const NO_STEPS: &str = "no loop was found. Steps come from `optimizer.step()`, \
    `memtrace.step()`, a repeated NVTX range, or an allocation that recurs at least 4 times";
