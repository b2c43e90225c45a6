//! What a stack says about why memory was allocated.

use super::frames::{is_compiled_backward, is_in};
use crate::frameworks::advice::Maker;
use crate::frameworks::category::Purpose;
use crate::symbols::{Frame, Language, Origin};

/// The innermost telling frame decides: a checkpointed forward runs inside backward.
pub(super) fn purpose(frames: &[Frame]) -> Purpose {
    // A compiled backward is a graph whose `forward` runs.
    let mut in_library = frames.iter().take_while(|frame| frame.origin == Origin::Library);
    if in_library.any(is_compiled_backward) {
        return Purpose::Backward;
    }
    // Lightning and L-BFGS run the whole step as a closure, inside the optimizer's own.
    let closure = frames.iter().position(|frame| name(frame) == "closure");
    let fallback = match () {
        _ if frames.iter().any(makes_data) => Purpose::Data,
        _ if closure.is_some() => Purpose::Closure,
        _ => Purpose::Unknown,
    };
    frames[..closure.unwrap_or(frames.len())].iter().find_map(told_by).unwrap_or(fallback)
}

fn told_by(frame: &Frame) -> Option<Purpose> {
    let function = frame.function.as_deref()?;
    if frame.language == Language::Native {
        return match function {
            _ if function.contains("Reducer::initialize_buckets") => Some(Purpose::GradientBuckets),
            _ if function.contains("autograd::Engine::") => Some(Purpose::Backward),
            _ if function.starts_with("at::autocast::cached_cast") => Some(Purpose::Autocast),
            _ => None,
        };
    }
    let in_torch = |part| is_in(frame, part);
    match function {
        _ if makes_kv_cache(frame) => Some(Purpose::KvCache),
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

/// By the names that transformers, vLLM, torchtune and gpt-fast use.
fn makes_kv_cache(frame: &Frame) -> bool {
    const FILES: [&str; 3] = ["/transformers/cache_utils.py", "/kv_cache.py", "/kvcache.py"];
    let (file, function) = (frame.file.as_deref().unwrap_or_default(), name(frame));
    let sets_up = ["alloc", "init", "setup", "set_kv"].iter().any(|verb| function.contains(verb));
    FILES.iter().any(|end| file.ends_with(end))
        || function == "setup_caches"
        || sets_up && function.contains("kv_cache")
}

fn makes_data(frame: &Frame) -> bool {
    let operator = frame.function.as_deref().and_then(|name| name.strip_prefix("at::_ops::"));
    operator.is_some_and(|name| name.starts_with("_to_copy") || name.starts_with("rand"))
}

pub(super) fn maker(frames: &[Frame]) -> Maker {
    let inside = frames.iter().take_while(|frame| frame.origin == Origin::Library);
    let calls = |part: &str| inside.clone().any(|frame| name(frame).contains(part));
    // `Module._call_impl` goes through its `inner` only when there are hooks.
    let python: Vec<_> =
        frames.iter().filter(|frame| frame.language == Language::Python).map(name).collect();
    let module_call = python.iter().position(|&function| function == "_call_impl");
    let is_hooked = module_call.is_some_and(|at| python[..at].last() == Some(&"inner"));
    let factories = ["zeros", "ones", "full", "arange", "eye"];
    let is_filled = factories.iter().any(|factory| calls(&format!("at::_ops::{factory}")));
    match () {
        _ if calls("CachingHostAllocator") => Maker::PinnedTensor,
        _ if frames.iter().any(loads_a_file) => Maker::Loader,
        _ if calls("at::_ops::cat::") => Maker::Concatenation,
        _ if is_hooked => Maker::HookedModule,
        _ if module_call.is_some() => Maker::Module,
        _ if calls("at::_ops::clone::") || python.contains(&"__deepcopy__") => Maker::Copy,
        _ if calls("autograd::VariableType::") && !frames.iter().any(makes_data) && !is_filled => {
            Maker::Computation
        }
        _ => Maker::Unknown,
    }
}

fn loads_a_file(frame: &Frame) -> bool {
    let in_safetensors =
        frame.file.as_deref().is_some_and(|it| it.ends_with("safetensors/torch.py"));
    in_safetensors || name(frame) == "load" && is_in(frame, "serialization.py")
}

fn name(frame: &Frame) -> &str {
    frame.function.as_deref().unwrap_or_default()
}
