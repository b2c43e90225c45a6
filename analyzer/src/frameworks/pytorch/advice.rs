//! Fixes in PyTorch's own terms.

use crate::frameworks::advice::{KeptTensors, Maker, Situation};

const KEPT_GRAPH: &str = "Keep `loss.item()` or `output.detach()` in place of the tensor, or run \
                          the forward pass under `torch.no_grad()`.";

const PINNED: &str = "Something keeps each step's pinned tensor. Drop it once it is copied, reuse one \
    pinned buffer, or keep a pageable copy. PyTorch rounds each pinned tensor up to a power of two, \
    and keeps freed ones for reuse.";

pub(super) fn fix(situation: Situation) -> String {
    use Situation::*;
    match situation {
        KeptBuffer => situation.general_fix(),
        GrowingTensor(Maker::Concatenation) => "`torch.cat` in a loop copies all that it has gathered at each step, and holds it twice meanwhile. Collect the pieces in a list with `.detach().cpu()` and join them once, or keep only the latest.".into(),
        GrowingTensor(_) => "Each step replaces this tensor by a larger one. Move finished data to the host with `.cpu()`, or give the tensor a fixed size.".into(),
        PageableCopies { to_host: false } => "If this runs every step, pin the source (`pin_memory=True` on the DataLoader) and pass `non_blocking=True`.".into(),
        PageableCopies { to_host: true } => "If this runs every step, copy into a reused `torch.empty(..., pin_memory=True)`.".into(),
        TinyCopies { to_host: true } => "Each `.item()` or `.cpu()` waits for the device. Stack the values there, and fetch them once.".into(),
        TinyCopies { to_host: false } => "Build one tensor on the host and move it once, or create constants on the device before the loop.".into(),
        StrayContext { home } => format!("Call `torch.cuda.set_device({home})` before this line, and give `torch.load` a `map_location`. Or show each rank only its own card, with CUDA_VISIBLE_DEVICES or HIP_VISIBLE_DEVICES."),
        Race { earlier, later } => format!("Record an event on {earlier} after the earlier access, and make {later} wait for it (`wait_stream` in PyTorch). Or put both on one stream."),
        RaceOnReuse => "Call `tensor.record_stream(stream)` on a tensor that a stream other than its own uses, and `stream.wait_stream(...)` before a side stream first uses a new one.".into(),
        CacheInCapture => "The pool cannot release its cache during a graph capture. Call `torch.cuda.empty_cache()` just before the capture.".into(),
        IdleCache(bytes) => format!("The pool releases its cache only for its own requests. Call `torch.cuda.empty_cache()` before this line, or make this call earlier: {bytes} lay idle."),
        GraphPools => "Let graphs that never run at once share a pool (`torch.cuda.graph(g, pool=first.pool())`), capture the largest first, or delete those that are no longer replayed.".into(),
        PoolLimit(bytes) => format!("The driver was never asked: the pool stopped at {bytes} reserved. Raise or remove `set_per_process_memory_fraction` or `per_process_memory_fraction`."),
        NeedlessFlush => "Remove that `empty_cache()`: it gives no memory to this process's tensors.".into(),
        FlushEachStep => "The pool's cache is emptied here and refilled in the next step. If this is `empty_cache()`, remove it: it gives no memory to this process's tensors.".into(),
    }
}

pub(super) fn leak_fixes(kept: &KeptTensors) -> Vec<String> {
    if kept.made_by == Maker::PinnedTensor {
        return vec![PINNED.into()];
    }
    let advice = match (kept.made_by, kept.graph) {
        (Maker::Backward, _) => "Something keeps each step's gradient. Keep \
                `grad.norm().item()` or `grad.cpu()` in its place, and pass `create_graph=True` \
                only where a higher derivative is needed."
            .into(),
        (_, Some(_)) if kept.is_in_graph => format!(
            "Many lines of one forward pass leak together, so a result that is stored or summed \
                 keeps each step's autograd graph. {KEPT_GRAPH}"
        ),
        _ if kept.looks_like_a_graph => format!(
            "Several results of this line stay alive together, as an autograd graph's do. \
                 {KEPT_GRAPH}"
        ),
        (Maker::CopyToDevice, Some(graph)) => format!(
            "These are probably the inputs of the autograd graphs that are kept at {graph}. Fix \
                 that first, and they go too."
        ),
        _ if kept.trains => "Something keeps each step's tensor: a list, a dict, or a stored loss \
                whose graph refers to it. Keep `.item()` or `.detach().cpu()` in its place, or \
                bound the container."
            .into(),
        _ => "Something keeps each step's tensor, such as a list or a dict of results. Keep \
                `.cpu()` or `.item()` in its place, or bound the container. Run the model under \
                `torch.no_grad()` too, or a result keeps all that led to it."
            .into(),
    };
    let hook = "This module has hooks. If a forward hook stores its output, store \
                    `output.detach().cpu()`, clear the store each step, or `remove()` the hook.";
    let view = "A slice such as `x[0]` keeps the whole of `x`: `.clone()` it.";
    match kept.made_by {
        Maker::Module | Maker::Unknown if !kept.is_in_graph && !kept.looks_like_a_graph => {
            vec![advice, view.into()]
        }
        Maker::HookedModule if kept.is_in_graph => vec![advice, hook.into()],
        Maker::HookedModule => vec![hook.into(), advice],
        _ => vec![advice],
    }
}
