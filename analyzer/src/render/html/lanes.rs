//! The steps and the phases of a process, for the lanes under the chart.

use anyhow::Result;
use memtrace_format::Nanos;

use super::budget::Budget;
use crate::frameworks::Workload;
use crate::replay::{Point, Trace};

/// The first step of each span, and its start. A last pair ends the last span.
pub(super) fn steps(trace: &Trace, failure: Option<Point>, budget: Budget) -> Vec<(u64, Nanos)> {
    let steps = &trace.steps;
    let stride = steps.spans().len().div_ceil(budget.steps()).max(1);
    let starts = steps.spans().step_by(stride).map(|span| (span.first, span.start.t));
    let end = (steps.count() > 0).then_some((steps.last + 1, steps.end.t));
    // The step in which the program died has no end of its own.
    let is_unfinished = failure.is_some_and(|at| steps.of(at.seq) > steps.last);
    let unfinished = end.filter(|_| is_unfinished).map(|(next, _)| (next + 1, trace.end.t));
    starts.chain(end).chain(unfinished).collect()
}

/// Each with its start, which is the birth of its first block.
pub(super) fn phases(
    trace: &Trace,
    workload: &Workload,
    budget: Budget,
) -> Result<Vec<(Nanos, String)>> {
    let starts = workload.phases.starts();
    let (mut phases, mut begun) = (Vec::new(), 0);
    if starts.is_empty() {
        return Ok(phases);
    }
    // Of very many, only one is kept in each part of the run.
    let least = if starts.len() > budget.steps() {
        (trace.end.t - trace.origin().t) / budget.steps() as u64
    } else {
        0
    };
    trace.each_known_block(|block| {
        let count = starts[begun..].iter().take_while(|(seq, _)| *seq <= block.born.seq).count();
        let is_due = phases.last().is_none_or(|(t, _)| block.born.t >= t + least);
        if count > 0 && is_due {
            begun += count;
            phases.push((block.born.t, starts[begun - 1].1.to_string()));
        }
    })?;
    Ok(phases)
}
