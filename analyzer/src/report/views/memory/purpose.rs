//! What a stack says about why memory was allocated.

use memtrace_format::StackId;

use crate::symbols::{Frame, Language, Stacks};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    Workspace,
    /// Building, loading or moving a model.
    Weights,
    /// `DistributedDataParallel`'s buckets.
    GradientBuckets,
    Forward,
    Backward,
    Optimizer,
    /// A copy to the device or random numbers, outside all of the above.
    Data,
    Unknown,
}

impl Purpose {
    /// The innermost telling frame decides: a checkpointed forward runs inside backward.
    pub fn of(stack: StackId, stacks: &Stacks) -> Self {
        if stacks.traits(stack).workspace {
            return Self::Workspace;
        }
        let frames = stacks.frames(stack);
        let fallback = if frames.iter().any(makes_data) { Self::Data } else { Self::Unknown };
        frames.iter().find_map(told_by).unwrap_or(fallback)
    }
}

/// With `cudaMallocAsync` or no caching, each of PyTorch's tensors is a driver allocation.
pub(super) fn is_through_pytorch(stack: StackId, stacks: &Stacks) -> bool {
    let in_allocator = |path: &str| path.contains("libc10_cuda") || path.contains("libc10_hip");
    stacks.frames(stack).iter().any(|frame| frame.module.as_deref().is_some_and(in_allocator))
}

fn told_by(frame: &Frame) -> Option<Purpose> {
    let function = frame.function.as_deref()?;
    if frame.language == Language::Native {
        return match function {
            _ if function.contains("Reducer::initialize_buckets") => Some(Purpose::GradientBuckets),
            _ if function.contains("autograd::Engine::") => Some(Purpose::Backward),
            _ => None,
        };
    }
    let file = frame.file.as_deref().unwrap_or_default().replace('\\', "/");
    let in_torch = |part| file.rsplit_once("/torch/").is_some_and(|(_, f)| f.starts_with(part));
    match function {
        _ if in_torch("optim/") && !in_torch("optim/swa_utils") => Some(Purpose::Optimizer),
        // The seed of a backward pass, which is no parameter's gradient.
        "_make_grads" => Some(Purpose::Forward),
        "backward" | "grad" if in_torch("autograd/") => Some(Purpose::Backward),
        "_apply" | "__init__" | "__deepcopy__" | "materialize" if in_torch("nn/") => {
            Some(Purpose::Weights)
        }
        "from_pretrained" => Some(Purpose::Weights),
        "forward" | "_call_impl" => Some(Purpose::Forward),
        _ if in_torch("nn/functional.py") => Some(Purpose::Forward),
        _ => None,
    }
}

fn makes_data(frame: &Frame) -> bool {
    let operator = frame.function.as_deref().and_then(|name| name.strip_prefix("at::_ops::"));
    operator.is_some_and(|name| name.starts_with("_to_copy") || name.starts_with("rand"))
}
