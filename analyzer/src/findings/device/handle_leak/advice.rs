//! What to do about handles that pile up, in the terms of the API that made them.

use std::collections::BTreeSet;

use memtrace_format::HandleKind;

use crate::frameworks::{self, Situation};
use crate::measure::handles::Pile;
use crate::replay::Trace;
use crate::symbols::{Frame, Marks, Origin, package};

/// Python packages that give the API's own calls, and no objects that own the handles.
const BINDINGS: [&str; 3] = ["cuda", "nvidia", "hip"];

/// How the line that stands for a finding treats its handles.
pub(super) struct Habit {
    pub destroys_most: bool,
    /// Each is a module with different code.
    pub is_new_code: bool,
}

pub(super) fn noun(kind: HandleKind) -> &'static str {
    match kind {
        HandleKind::Stream => "stream",
        HandleKind::Pool => "memory pool",
        HandleKind::GraphExec => "executable graph",
        HandleKind::Graph => "graph",
        HandleKind::Module => "module",
        HandleKind::Library => "library",
        HandleKind::Event => "event",
    }
}

/// `a, b and c`
pub(super) fn listed(items: &[String]) -> String {
    match items {
        [others @ .., last] if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        _ => items.concat(),
    }
}

/// The best first.
pub(super) fn fixes(cause: &[Pile], habit: Habit, trace: &Trace) -> Vec<String> {
    let (main, stacks) = (&cause[0], &trace.stacks);
    let (frames, noun) = (stacks.frames(main.stack), noun(main.kind));
    let framework = frameworks::of_stack(trace, main.stack);
    let in_framework = called(&frames).any(|frame| framework.owns(frame));
    let is_wrapped =
        in_framework || called(&frames).filter_map(package).any(|name| !BINDINGS.contains(&name));
    let site = stacks.user_frame(main.stack);
    if let Some(site) = site.as_ref().filter(|site| site.origin == Origin::Package) {
        let owner = package(site).map_or("a library".into(), |name| format!("`{name}`"));
        let call = stacks.called_from(main.stack).map(|line| format!(" at {line}"));
        return vec![format!(
            "Each {noun} is created inside {owner}, for your call{}. Release what that call returns, or make the call once and reuse its result. If you keep nothing of it, the leak is for its authors to fix.",
            call.unwrap_or_default()
        )];
    }
    if habit.is_new_code && is_wrapped {
        return vec!["Each call compiles and loads new code. Pass what varies as an argument and not as a compile-time constant, or round it to a few values.".into()];
    }
    if let Some(library) = stacks.tags(main.stack).library {
        return vec![format!(
            "{library} creates each {noun} for a handle, plan or communicator that is made here. Make that once and reuse it, or destroy each when its work is done."
        )];
    }
    if is_wrapped {
        let is_compiled = stacks.has_mark(main.stack, Marks::GRAPH_POOL);
        let kept = Situation::KeptHandles { kind: main.kind, is_compiled };
        return vec![match in_framework {
            true => frameworks::of_line(trace, main.stack).fix(kept),
            false => kept.general_fix(),
        }];
    }
    let calls: BTreeSet<_> = cause.iter().map(|it| (it.kind, destroy_call(it, trace))).collect();
    let calls = listed(&calls.into_iter().map(|(_, call)| call).collect::<Vec<_>>());
    if habit.destroys_most {
        return vec![format!(
            "Some turns skip the clean-up, as an early `return`, a `continue` or an exception would. Call {calls} on that path too."
        )];
    }
    let destroy = match main.outlives_run() || main.ends_with_context() {
        true => format!("Call {calls} on each one when its work is done."),
        false => format!("Call {calls} on each one when its work is done, not after the loop."),
    };
    let reuse = match main.kind {
        _ if habit.is_new_code => "Pass what varies as an argument, so that one module serves.",
        HandleKind::Module | HandleKind::Library => {
            "Load the code once before the loop, and keep its kernels."
        }
        HandleKind::Graph | HandleKind::GraphExec => {
            "Build and instantiate the graph once before the loop, and launch it in each turn."
        }
        _ => "Create them once before the loop, and reuse them.",
    };
    vec![destroy, reuse.into()]
}

/// The frames inside the creating line.
fn called(frames: &[Frame]) -> impl Iterator<Item = &Frame> {
    frames.iter().take_while(|frame| frame.origin == Origin::Library)
}

fn destroy_call(pile: &Pile, trace: &Trace) -> String {
    let call = match pile.kind {
        HandleKind::Stream => "StreamDestroy",
        HandleKind::Pool => "MemPoolDestroy",
        HandleKind::GraphExec => "GraphExecDestroy",
        HandleKind::Graph => "GraphDestroy",
        HandleKind::Module => "ModuleUnload",
        HandleKind::Library => "LibraryUnload",
        HandleKind::Event => "EventDestroy",
    };
    let frames = trace.stacks.frames(pile.stack);
    let in_runtime = |frame: &Frame| {
        let name = frame.function.as_deref().filter(|_| frame.module.is_some());
        frame.module.as_deref().is_some_and(|path| path.contains("libcudart"))
            || name.is_some_and(|name| name.starts_with("cuda") || name.contains("cudart"))
    };
    // A static runtime in a stripped program looks like the program's own code.
    let is_named = frames.first().is_some_and(|it| it.module.is_some() && it.function.is_some());
    match trace.totals.devices.get(&pile.dev) {
        Some(device) if device.api == "hip" => format!("`hip{call}`"),
        // The runtime has no modules.
        _ if pile.kind == HandleKind::Module => format!("`cu{call}`"),
        _ if called(&frames).any(in_runtime) => format!("`cuda{call}`"),
        _ if is_named => format!("`cu{call}`"),
        _ => format!("`cuda{call}` (or `cu{call}`)"),
    }
}
