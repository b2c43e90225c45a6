//! PyTorch's frames: which they are, and what each says about an allocation.

use super::PyTorch;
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
        is_its_code || GENERATED.iter().any(|part| path.contains(part))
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
        marks
    }

    fn backward_node<'a>(&self, frame: &'a Frame) -> Option<&'a str> {
        let name = frame.function.as_deref()?.strip_prefix("torch::autograd::")?;
        // The engine itself allocates when it sums two gradients of one tensor.
        if name == "Engine::evaluate_function" {
            return Some("autograd engine");
        }
        let node = name.strip_suffix("::apply")?;
        let node = node.strip_prefix("generated::").unwrap_or(node);
        // A C++ `autograd::Function` runs as `CppNode<Name>`.
        Some(node.strip_prefix("CppNode<").and_then(|name| name.strip_suffix('>')).unwrap_or(node))
    }
}
