//! Whether a program that died before any backward pass was going to make one.

use memtrace_format::ScopeSource;

use super::phase::Phase;
use crate::replay::Trace;
use crate::symbols::{Origin, source_mentions};

pub(super) fn means_to_train(trace: &Trace) -> bool {
    let mut scopes = trace.scopes.nodes().iter();
    if scopes.any(|it| it.source == ScopeSource::Backward || it.name.starts_with("Optimizer.")) {
        return true;
    }
    trace.refused.iter().any(|&stack| {
        let frames = trace.stacks.frames(stack);
        let mut own = frames.iter().filter(|frame| frame.origin == Origin::User);
        super::of_stack(trace, stack).phase(&frames) == Some(Phase::Training)
            || own.any(|frame| {
                source_mentions(frame, &trace.header, &[".backward(", "autograd.grad("])
            })
    })
}
