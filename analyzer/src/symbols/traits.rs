//! What an allocation is for, as far as its stack tells.

use std::sync::Arc;

use super::frame::{Frame, Language, Origin};
use super::origin::{Role, library_of_function, package};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Traits {
    /// The scratch memory that PyTorch keeps for a library such as cuBLAS.
    pub workspace: bool,
    pub communication: bool,
    /// The call went through a framework's caching allocator: at the driver, it takes a segment.
    pub framework_pool: bool,
    /// The framework that asked, if its allocator hands out blocks that cannot be seen.
    pub opaque_pool: Option<&'static str>,
    /// The GPU library that asked: `nccl`, `cublas`...
    pub library: Option<Arc<str>>,
    /// The class of the `nn.Module` around the site, or else of the one that the site called.
    pub module_class: Option<Arc<str>>,
}

const WORKSPACE: &[&str] = &[
    "getCurrentCUDABlasHandle",
    "getCurrentCUDABlasLtHandle",
    "getCUDABlasLtWorkspace",
    "getNewCUDABlasLtWorkspace",
    "setWorkspaceForHandle",
    "at::cuda::getNewWorkspace",
];
const CACHING_ALLOCATOR: &[&str] = &["DeviceCachingAllocator::", "ExpandableSegment::"];

/// A frame, with what it alone says about an allocation.
pub(super) struct Call {
    pub frame: Frame,
    traits: Traits,
}

impl Call {
    /// `module_class` is that of the `nn.Module` whose `forward` this is.
    pub fn new(frame: Frame, role: Role, module_class: Option<Arc<str>>) -> Self {
        let name = frame.function.as_deref().filter(|_| frame.language == Language::Native);
        let is_named =
            |parts: &[&str]| name.is_some_and(|name| parts.iter().any(|part| name.contains(part)));
        let role = name.and_then(library_of_function).unwrap_or(role);
        let in_allocator = |path: &str| path.contains("libc10_cuda") || path.contains("libc10_hip");
        let workspace = is_named(WORKSPACE);
        let traits = Traits {
            workspace,
            communication: matches!(role, Role::Communication(_)) || is_named(&["c10d::"]),
            framework_pool: is_named(CACHING_ALLOCATOR)
                || name.is_none() && frame.module.as_deref().is_some_and(in_allocator),
            opaque_pool: match package(&frame) {
                Some("jax" | "jaxlib" | "jax_plugins") => Some("JAX"),
                Some("cupy" | "cupy_backends") => Some("CuPy"),
                Some("tensorflow") => Some("TensorFlow"),
                _ => None,
            },
            library: match role {
                Role::Compute(library) | Role::Communication(library) => Some(library.into()),
                _ => workspace.then(|| "cublas".into()),
            },
            module_class,
        };
        Self { frame, traits }
    }

    /// The autograd node that this frame runs.
    pub fn node(&self) -> Option<&str> {
        let name = self.frame.function.as_deref()?.strip_prefix("torch::autograd::")?;
        let node = name.strip_suffix("::apply")?;
        let node = node.strip_prefix("generated::").unwrap_or(node);
        // A C++ `autograd::Function` runs as `CppNode<Name>`.
        Some(node.strip_prefix("CppNode<").and_then(|name| name.strip_suffix('>')).unwrap_or(node))
    }

    pub fn is_autograd_engine(&self) -> bool {
        self.frame.function.as_deref() == Some("torch::autograd::Engine::evaluate_function")
    }
}

impl Traits {
    /// `calls` is a stack, innermost first.
    pub(super) fn of<'a>(calls: impl Iterator<Item = &'a Call>) -> Self {
        let mut traits = Self::default();
        let mut calls = calls.peekable();
        // Frames outside the site say who called the user's code, not what that code asked for.
        while let Some(call) = calls.next_if(|call| call.frame.origin == Origin::Library) {
            let own = &call.traits;
            traits.workspace |= own.workspace;
            traits.communication |= own.communication;
            traits.framework_pool |= own.framework_pool;
            traits.opaque_pool = traits.opaque_pool.or(own.opaque_pool);
            // The outermost is the one that the program called: cuDNN, where that calls cuBLAS.
            traits.library = own.library.clone().or(traits.library);
            traits.module_class = own.module_class.clone().or(traits.module_class);
        }
        let enclosing = calls.find_map(|call| call.traits.module_class.clone());
        Self { module_class: enclosing.or(traits.module_class), ..traits }
    }
}
