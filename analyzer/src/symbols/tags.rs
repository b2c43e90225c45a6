//! What an allocation is for, as far as its stack tells.

use std::sync::Arc;

use super::frame::{Frame, Language, Origin};
use super::origin::{Role, library_of_function};
use super::rules::{FrameRules, Marks};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StackTags {
    /// The scratch memory that a framework keeps for a library such as cuBLAS.
    pub workspace: bool,
    pub communication: bool,
    /// The call went through a framework's caching allocator: at the driver, it takes a segment.
    pub framework_pool: bool,
    /// The framework that asked, if it takes from the driver only for a pool.
    pub opaque_pool: Option<&'static str>,
    /// The GPU library that asked: `nccl`, `cublas`...
    pub library: Option<Arc<str>>,
    /// The class of the model's module around the site, or else of the one that the site called.
    pub module_class: Option<Arc<str>>,
    /// The one that the program called, and not those that it calls in turn.
    pub operator: Option<Arc<str>>,
}

/// A frame, with what it alone says about an allocation.
pub(super) struct Call {
    pub frame: Frame,
    pub marks: Marks,
    /// The node of a backward pass that it runs.
    pub node: Option<Box<str>>,
    tags: StackTags,
}

impl Call {
    /// `module_class` is that of the model's module whose `forward` this is.
    pub fn new(
        frame: Frame,
        role: Role,
        module_class: Option<Arc<str>>,
        frameworks: &[&dyn FrameRules],
    ) -> Self {
        let name = frame.function.as_deref().filter(|_| frame.language == Language::Native);
        let role = name.and_then(library_of_function).unwrap_or(role);
        let marks: Marks = frameworks.iter().map(|it| it.marks(&frame)).collect();
        let opaque = frameworks.iter().find(|it| it.marks(&frame).contains(Marks::OPAQUE_POOL));
        let tags = StackTags {
            workspace: marks.contains(Marks::WORKSPACE),
            communication: matches!(role, Role::Communication(_))
                || marks.contains(Marks::COMMUNICATION),
            framework_pool: marks.contains(Marks::POOL),
            opaque_pool: opaque.map(|it| it.name()),
            library: match role {
                Role::Compute(library) | Role::Communication(library) => Some(library.into()),
                _ => marks.contains(Marks::WORKSPACE).then(|| "cublas".into()),
            },
            module_class,
            operator: frameworks.iter().find_map(|it| it.operator(&frame)).map(Arc::from),
        };
        let node = frameworks.iter().find_map(|it| it.backward_node(&frame)).map(Box::from);
        Self { frame, marks, node, tags }
    }
}

impl StackTags {
    /// `calls` is a stack, innermost first.
    pub(super) fn of<'a>(calls: impl Iterator<Item = &'a Call>) -> Self {
        let mut tags = Self::default();
        let mut calls = calls.peekable();
        // Frames outside the site say who called the user's code, not what that code asked for.
        while let Some(call) = calls.next_if(|call| call.frame.origin == Origin::Library) {
            let own = &call.tags;
            tags.workspace |= own.workspace;
            tags.communication |= own.communication;
            tags.framework_pool |= own.framework_pool;
            tags.opaque_pool = tags.opaque_pool.or(own.opaque_pool);
            // The outermost is the one that the program called: cuDNN, where that calls cuBLAS.
            tags.library = own.library.clone().or(tags.library);
            tags.module_class = own.module_class.clone().or(tags.module_class);
            tags.operator = own.operator.clone().or(tags.operator);
        }
        let enclosing = calls.find_map(|call| call.tags.module_class.clone());
        Self { module_class: enclosing.or(tags.module_class), ..tags }
    }
}
