//! Rewrites a script as the program would have run it after a change.

mod checkpointing;
mod dtype;
mod last_step;
mod optimizer;

use anyhow::{Result, ensure};

use super::script::{NEVER, Need, Script};
use crate::frameworks::{Category, Change};
use crate::replay::Trace;

/// Returns the assumptions, or why the change cannot be forecast.
pub(super) fn apply(script: &mut Script, changes: &[Change], trace: &Trace) -> Result<Vec<String>> {
    let mut changes = changes.to_vec();
    changes.sort();
    let mut assumptions = Vec::from_iter(last_step::complete(script, trace));
    for change in changes {
        assumptions.push(match change {
            Change::Optimizer(optimizer) => optimizer::replace(script, optimizer, trace)?,
            Change::Dtype(dtype) => dtype::convert(script, dtype, trace)?,
            Change::Checkpointing => checkpointing::enable(script, trace)?,
            Change::FusedOptimizer => {
                let is_temporary = |it: &Need| it.category == Category::Temporaries;
                script.needs.retain(|need| !(is_temporary(need) && need.is_optimizers));
                "The optimizer makes no temporaries.".into()
            }
            Change::HalfBatch => {
                let needs = script.needs.iter_mut().filter(|need| follows_batch(need));
                needs.for_each(|need| need.request.size = need.size().div_ceil(2));
                "Inputs, activations, the KV cache and backward's temporaries halve.".into()
            }
            Change::NoGradients => {
                ensure!(trace.coverage.ops, "the log does not show when a tensor is last used");
                script.needs.iter_mut().for_each(drop_after_use);
                "Each activation is freed after its last use.".into()
            }
        });
    }
    Ok(assumptions)
}

fn follows_batch(need: &Need) -> bool {
    match need.category {
        Category::Activations | Category::Inputs | Category::KvCache => true,
        Category::Temporaries => !need.is_optimizers,
        _ => false,
    }
}

fn drop_after_use(need: &mut Need) {
    if need.category == Category::Activations {
        need.dies = need.dies.min(need.last_use.map_or(NEVER, |seq| (seq, 1)));
    }
}
