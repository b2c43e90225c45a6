//! Whether a block's idle life is something that the user can change.

use crate::findings::Kind;
use crate::frameworks::{self, Category, Maker, Topic, Workload};
use crate::replay::{Block, LayerIndex, Trace};
use crate::symbols::Origin;

pub(super) enum Fix {
    /// The rule's own: the block is in a variable of the user's.
    Plain,
    /// A library made it, and has a way to spare it.
    Library(String),
    /// The block is there by design.
    None,
}

pub(super) fn fix(kind: Kind, block: &Block, trace: &Trace, workload: &Workload) -> Fix {
    let last_use = block.last_use().unwrap_or(block.born).seq;
    // The step that failed would have gone on to use what each step before it did.
    let failure = trace.first_refusal(last_use, block.died.seq);
    let is_cut_short =
        failure.is_some_and(|at| trace.last_whole_step(at).is_none_or(|start| last_use >= start));
    let library = |topic| {
        let advice = frameworks::advice(trace, block.stack(), topic);
        advice.filter(|_| kind == Kind::LateDeallocation).map_or(Fix::None, Fix::Library)
    };
    let site = trace.sites.get(trace.site_of(block));
    let is_retired = || {
        let rebuild = workload.phases.last_rebuild(block.died.seq.saturating_sub(1));
        rebuild.is_some_and(|at| last_use < at)
    };
    match workload.categories.of(block, trace) {
        _ if is_cut_short && kind != Kind::DeadWrite => Fix::None,
        // An operator chooses the block for its own result.
        _ if kind == Kind::RedundantAllocation && block.layer() != LayerIndex::NONE => Fix::None,
        Category::Outside if !trace.stacks.has_python(block.stack()) => Fix::Plain,
        _ if frameworks::maker(trace, block.stack()) == Maker::Loader => {
            library(Topic::LoadedCheckpoint)
        }
        Category::Parameters if is_retired() => library(Topic::RetiredModel),
        Category::Activations | Category::Inputs | Category::Other | Category::Outside
            if site.is_users()
                && !workload.is_saved_for_backward(block)
                && is_in_reach(block, trace) =>
        {
            Fix::Plain
        }
        _ => Fix::None,
    }
}

/// What passes between the layers of a library's module is in no variable of the user's.
fn is_in_reach(block: &Block, trace: &Trace) -> bool {
    let is_result =
        || trace.passes.at(block.born.seq).is_none_or(|pass| pass.last == block.born.seq);
    let is_freed_by_user = || {
        let innermost = trace.stacks.python_frames(block.free_stack()).next();
        innermost.is_some_and(|frame| frame.origin == Origin::User)
    };
    block.layer() == LayerIndex::NONE || is_result() || is_freed_by_user()
}
