//! The fix that fits a pile of blocks.

use memtrace_format::{ScopeSource, StackId};

use crate::replay::{Account, Trace};
use crate::symbols::{Frame, Language, Origin};

/// What is known of the blocks that pile up at a site.
pub(super) struct Pile {
    pub account: Account,
    pub stack: StackId,
    pub is_tensors: bool,
    /// How many of the site's stacks add to it.
    pub stacks: usize,
    made_by: Maker,
}

/// What the library frames inside the site say that a block is.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Maker {
    Backward,
    /// A module that has hooks, or one of the hooks.
    HookedModule,
    Module,
    Concatenation,
    CopyToDevice,
    PinnedTensor,
    Unknown,
}

/// What the other piles of the same device say about one.
#[derive(Clone, Copy, Default)]
pub(super) struct Company<'a> {
    /// The largest site that keeps an autograd graph.
    pub graph: Option<&'a str>,
    /// This pile is one of many from a forward pass, so it is part of that graph.
    pub is_in_graph: bool,
}

const KEPT_GRAPH: &str = "Keep `loss.item()` or `output.detach()` in place of the tensor, or run \
                          the forward pass under `torch.no_grad()`.";

impl Pile {
    pub fn new(
        account: Account,
        stack: StackId,
        in_pool: bool,
        stacks: usize,
        trace: &Trace,
    ) -> Self {
        let frames = trace.stacks.frames(stack);
        // With `cudaMallocAsync` or no caching, a tensor is a driver block.
        let in_allocator = |path: &str| path.contains("libc10_cuda") || path.contains("libc10_hip");
        let is_tensors =
            in_pool || frames.iter().any(|frame| frame.module.as_deref().is_some_and(in_allocator));
        Self { account, stack, is_tensors, stacks, made_by: Maker::of(stack, &frames, trace) }
    }

    pub fn is_from_forward(&self) -> bool {
        self.is_tensors && matches!(self.made_by, Maker::Module | Maker::HookedModule)
    }

    /// Several results of one line stay alive together.
    pub fn looks_like_a_graph(&self) -> bool {
        self.is_tensors && self.stacks > 1 && self.made_by != Maker::Backward
    }

    pub fn is_concatenated(&self) -> bool {
        self.made_by == Maker::Concatenation
    }

    pub fn leak(&self, company: Company, trace: &Trace) -> Vec<String> {
        if self.made_by == Maker::PinnedTensor {
            return vec![
                "Something keeps each step's pinned tensor. Drop it once it is copied, reuse one \
                 pinned buffer, or keep a pageable copy. PyTorch rounds each pinned tensor up to a \
                 power of two, and keeps freed ones for reuse."
                    .into(),
            ];
        } else if self.is_tensors {
            return self.kept_tensors(company, trace);
        } else if trace.stacks.has_python(self.stack) {
            return vec![
                "Drop the reference to each buffer once its step is done with it, or allocate one \
                 before the loop and reuse it."
                    .into(),
            ];
        }
        vec![format!(
            "Call {} on each block once its step is done with it, on every path, or allocate one \
             before the loop and reuse it.",
            free_function(trace, self.account)
        )]
    }

    fn kept_tensors(&self, company: Company, trace: &Trace) -> Vec<String> {
        let trains = trace.scopes.nodes().iter().any(|node| node.source == ScopeSource::Backward);
        let advice = match (self.made_by, company.graph) {
            (Maker::Backward, _) => "Something keeps each step's gradient. Keep \
                `grad.norm().item()` or `grad.cpu()` in its place, and pass `create_graph=True` \
                only where a higher derivative is needed."
                .into(),
            (_, Some(_)) if company.is_in_graph => format!(
                "Many lines of one forward pass leak together, so a result that is stored or summed \
                 keeps each step's autograd graph. {KEPT_GRAPH}"
            ),
            _ if self.looks_like_a_graph() => format!(
                "Several results of this line stay alive together, as an autograd graph's do. \
                 {KEPT_GRAPH}"
            ),
            (Maker::CopyToDevice, Some(graph)) => format!(
                "These are probably the inputs of the autograd graphs that are kept at {graph}. Fix \
                 that first, and they go too."
            ),
            _ if trains => "Something keeps each step's tensor: a list, a dict, or a stored loss \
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
        match self.made_by {
            Maker::Module | Maker::Unknown
                if !company.is_in_graph && !self.looks_like_a_graph() =>
            {
                vec![advice, view.into()]
            }
            Maker::HookedModule if company.is_in_graph => vec![advice, hook.into()],
            Maker::HookedModule => vec![hook.into(), advice],
            _ => vec![advice],
        }
    }

    /// With `follows_input`, the blocks of other sites get larger too.
    pub fn growth_trend(&self, follows_input: bool) -> Vec<String> {
        let advice = if follows_input {
            "Other lines' tensors get larger too, so the batches probably do. If that is not \
             intended, cap their size. If it is, run the largest first to learn whether it fits."
        } else if self.is_concatenated() {
            "`torch.cat` in a loop copies all that it has gathered at each step, and holds it twice \
             meanwhile. Collect the pieces in a list with `.detach().cpu()` and join them once, or \
             keep only the latest."
        } else if self.is_tensors {
            "Each step replaces this tensor by a larger one. Move finished data to the host with \
             `.cpu()`, or give the tensor a fixed size."
        } else {
            "Each step replaces this buffer by a larger one. Move finished data to the host, or \
             give the buffer a fixed size."
        };
        vec![advice.into()]
    }

    pub fn collector_delay(&self) -> Vec<String> {
        vec![
            "Break the reference cycle that holds these tensors: use `weakref` for the link back, \
             or clear the attribute at the end of the step."
                .into(),
            "Until then, call `gc.collect()` every step.".into(),
        ]
    }
}

impl Maker {
    fn of(stack: StackId, frames: &[Frame], trace: &Trace) -> Self {
        let inside = frames.iter().take_while(|frame| frame.origin == Origin::Library);
        let calls = |part: &str| inside.clone().any(|frame| name(frame).contains(part));
        // `Module._call_impl` goes through its `inner` only when there are hooks.
        let python: Vec<_> =
            frames.iter().filter(|frame| frame.language == Language::Python).map(name).collect();
        let module_call = python.iter().position(|&function| function == "_call_impl");
        let is_hooked = module_call.is_some_and(|at| python[..at].last() == Some(&"inner"));
        match () {
            _ if trace.sites.get(trace.sites.of(stack)).node.is_some() => Self::Backward,
            _ if calls("CachingHostAllocator") => Self::PinnedTensor,
            _ if calls("at::_ops::cat::") => Self::Concatenation,
            _ if is_hooked => Self::HookedModule,
            _ if module_call.is_some() => Self::Module,
            _ if calls("at::_ops::_to_copy::") => Self::CopyToDevice,
            _ => Self::Unknown,
        }
    }
}

fn name(frame: &Frame) -> &str {
    frame.function.as_deref().unwrap_or_default()
}

pub(super) fn free_function(trace: &Trace, account: Account) -> &'static str {
    let is_hip = trace.totals.devices.values().any(|device| device.api == "hip");
    match (is_hip, account) {
        (true, Account::Pinned) => "`hipHostFree`",
        (true, _) => "`hipFree`",
        (false, Account::Pinned) => "`cudaFreeHost`",
        (false, _) => "`cudaFree` or `cuMemFree`",
    }
}
