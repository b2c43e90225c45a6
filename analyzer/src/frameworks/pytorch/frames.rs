//! PyTorch's frames: which they are, and what each says about an allocation.

use super::PyTorch;
use crate::symbols::below_folder;
use crate::symbols::{Frame, FrameRules, Language, Marks, Origin, package};

/// Its own folders and files, which identify a PyTorch that is built in place and not installed.
#[rustfmt::skip]
const FOLDERS: &[&str] = &[
    "nn/", "optim/", "autograd/", "cuda/", "utils/", "amp/", "distributed/", "fx/", "lib/", "_",
    "functional.py", "serialization.py", "storage.py",
];
const NAMESPACES: &[&str] = &["at::", "c10::", "c10d::", "torch::"];
/// Parts of the paths of the code that it generates.
const GENERATED: &[&str] = &["<eval_with_key>", "/torchinductor_"];
/// A function of `at::_ops` is named after an operator and one of its overloads. An overload starts
/// with a capital, or is one of these.
#[rustfmt::skip]
const OVERLOADS: &[&str] = &[
    "memory_format", "dtype_layout", "dtype", "device", "other", "int", "dim", "self", "out", "vec",
    "start_step", "start", "low", "generator", "tensor", "stable", "padding", "input", "using_ints",
];

/// Parts of the names of native functions.
const NATIVE_MARKS: &[(&str, Marks)] = &[
    ("getCurrentCUDABlasHandle", Marks::WORKSPACE),
    ("getCurrentCUDABlasLtHandle", Marks::WORKSPACE),
    ("getCUDABlasLtWorkspace", Marks::WORKSPACE),
    ("getNewCUDABlasLtWorkspace", Marks::WORKSPACE),
    ("setWorkspaceForHandle", Marks::WORKSPACE),
    ("at::cuda::getNewWorkspace", Marks::WORKSPACE),
    ("c10d::", Marks::COMMUNICATION),
    ("DeviceCachingAllocator::", Marks::POOL),
    ("ExpandableSegment::", Marks::POOL),
    ("CachingAllocator::malloc", Marks::POOL_REQUEST),
    ("CachingAllocator::allocate", Marks::POOL_REQUEST),
    ("CachingHostAllocator", Marks::HOST_POOL),
];
const COPIERS_OF_WEIGHTS: &[&str] = &["_apply", "load_state_dict", "__deepcopy__"];
/// Graph trees allocate in a graph's pool outside a capture too: to warm up, and for inputs.
const GRAPH_TREES: &str = "torch/_inductor/cudagraph_trees.py";

impl FrameRules for PyTorch {
    fn key(&self) -> &'static str {
        "pytorch"
    }

    fn name(&self) -> &'static str {
        "PyTorch"
    }

    fn owns(&self, frame: &Frame) -> bool {
        let path = match frame.language {
            Language::Python => frame.file.as_deref().unwrap_or_default().replace('\\', "/"),
            Language::Native => frame.module.as_deref().unwrap_or_default().to_owned(),
        };
        let in_folder = |(_, rest): (_, &str)| FOLDERS.iter().any(|name| rest.starts_with(name));
        let in_namespace = |name: &str| {
            NAMESPACES.iter().any(|start| name.trim_start_matches('<').starts_with(start))
        };
        let is_its_code = match (frame.language, package(frame)) {
            (_, Some("torch" | "functorch")) => true,
            (Language::Python, Some(_)) => false,
            (Language::Python, None) => path.rsplit_once("/torch/").is_some_and(in_folder),
            (Language::Native, _) => frame.function.as_deref().is_some_and(in_namespace),
        };
        is_its_code || GENERATED.iter().any(|part| path.contains(part)) || is_inductors(&path)
    }

    fn owns_binary(&self, stem: &str) -> bool {
        let families = ["torch_c", "torch_hip", "torch_python", "c10"];
        stem == "torch" || families.iter().any(|family| stem.starts_with(family))
    }

    fn marks(&self, frame: &Frame) -> Marks {
        let function = frame.function.as_deref().unwrap_or_default();
        let native = if frame.language == Language::Native { function } else { "" };
        let named = NATIVE_MARKS.iter().filter(|(part, _)| native.contains(part));
        let mut marks: Marks = named.map(|&(_, mark)| mark).collect();

        let is_allocator = |path: &str| path.contains("libc10_cuda") || path.contains("libc10_hip");
        if frame.module.as_deref().is_some_and(is_allocator) {
            // With no name to tell, it is taken for the usual allocator.
            marks |=
                if native.is_empty() { Marks::ALLOCATOR | Marks::POOL } else { Marks::ALLOCATOR };
        }
        let is_library = frame.origin == Origin::Library;
        marks.set(Marks::COPIES_WEIGHTS, is_library && COPIERS_OF_WEIGHTS.contains(&function));
        marks.set(Marks::OPERATOR, function.starts_with("at::_ops::"));
        marks.set(
            Marks::GRAPH_POOL,
            frame.file.as_ref().is_some_and(|it| it.ends_with(GRAPH_TREES)),
        );
        marks.set(
            Marks::EACH_LAYER,
            function == "_call_impl"
                || function == "__init__" && is_in(frame, "nn/")
                || is_in(frame, "optim/")
                || is_in(frame, "autograd/graph"),
        );
        marks.set(Marks::COMPILED_GRAPH, function == "forward" && is_in(frame, "_functorch/_aot_"));
        marks.set(Marks::GENERATES_CODE, is_in(frame, "_inductor/"));
        marks
    }

    fn operator(&self, frame: &Frame) -> Option<String> {
        let (name, _) = frame.function.as_deref()?.strip_prefix("at::_ops::")?.split_once("::")?;
        let is_overload =
            |rest: &str| rest.starts_with(char::is_uppercase) || OVERLOADS.contains(&rest);
        let mut cuts = name.match_indices('_').map(|(at, _)| at).filter(|&at| at > 0);
        let end = cuts.find(|&at| is_overload(&name[at + 1..])).unwrap_or(name.len());
        Some(format!("aten::{}", name[..end].trim_end_matches("_dim")))
    }

    fn backward_node<'a>(&self, frame: &'a Frame) -> Option<&'a str> {
        if is_compiled_backward(frame) {
            return Some("compiled backward");
        }
        if is_in(frame, "distributed/") && frame.file.as_ref()?.contains("fsdp") {
            return frame.function.as_ref()?.contains("backward").then_some("FSDP backward");
        }
        let name = frame.function.as_deref()?.strip_prefix("torch::autograd::")?;
        // The engine itself allocates when it sums two gradients of one tensor.
        if name == "Engine::evaluate_function" {
            return Some("autograd engine");
        }
        let node = name.strip_suffix("::apply")?;
        if node == "PyNode" {
            return Some("autograd.Function");
        }
        let node = node.strip_prefix("generated::").unwrap_or(node);
        // A C++ `autograd::Function` runs as `CppNode<Name>`.
        Some(node.strip_prefix("CppNode<").and_then(|name| name.strip_suffix('>')).unwrap_or(node))
    }
}

/// Whether a Python frame's path below `torch/` starts like this.
pub(super) fn is_in(frame: &Frame, part: &str) -> bool {
    let file = frame.file.as_deref().filter(|_| frame.language == Language::Python);
    let below = file.and_then(|file| below_folder(file, &["torch"])).unwrap_or_default();
    let plain = below.bytes().map(|byte| if byte == b'\\' { b'/' } else { byte });
    !below.is_empty() && plain.take(part.len()).eq(part.bytes())
}

pub(super) fn is_compiled_backward(frame: &Frame) -> bool {
    frame.function.as_deref() == Some("backward") && is_in(frame, "_functorch/")
}

/// Wherever its cache is, Inductor names a file by a `c` and 51 digits of its hash, in base 32.
fn is_inductors(path: &str) -> bool {
    let stem = path.rsplit('/').next().and_then(|name| name.split('.').next()).unwrap_or_default();
    let is_digit = |byte| matches!(byte, b'a'..=b'z' | b'2'..=b'7');
    stem.len() == 52 && stem.starts_with('c') && stem.bytes().all(is_digit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_operator_is_named_without_its_overload() {
        for (function, expected) in [
            ("add_Tensor", "add"),
            ("add__Tensor", "add_"),
            ("sum_dim_IntList", "sum"),
            ("to_dtype_layout", "to"),
            ("_to_copy", "_to_copy"),
            ("empty_memory_format", "empty"),
            ("native_layer_norm", "native_layer_norm"),
            ("_foreach_div__ScalarList", "_foreach_div_"),
        ] {
            let function = Some(format!("at::_ops::{function}::call").into());
            let found = PyTorch.operator(&Frame { function, ..Frame::default() });
            assert_eq!(found, Some(format!("aten::{expected}")));
        }
    }
}
