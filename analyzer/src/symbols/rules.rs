//! What a framework tells this layer about its own frames.

use super::frame::Frame;

bitflags::bitflags! {
    /// What one frame says about an allocation that was made under it.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct Marks: u16 {
        /// Scratch memory that the framework keeps for cuBLAS.
        const WORKSPACE = 1;
        const COMMUNICATION = 1 << 1;
        /// The framework's allocator for device memory, of whatever kind.
        const ALLOCATOR = 1 << 2;
        /// Its pool: at the driver, the call takes a segment.
        const POOL = 1 << 3;
        /// The pool is serving a request, so a release of its cache is not the program's wish.
        const POOL_REQUEST = 1 << 4;
        /// Its code, under which a driver block is its pool's. That is opaque unless it was hooked.
        const OPAQUE_POOL = 1 << 5;
        /// Its pool of pinned memory.
        const HOST_POOL = 1 << 6;
        /// It allocates in a graph's private pool, even outside a capture.
        const GRAPH_POOL = 1 << 7;
        /// One of its own loops over a model's parameters.
        const COPIES_WEIGHTS = 1 << 8;
        /// The entry to an operator.
        const OPERATOR = 1 << 9;
        /// What it calls in a `<string>` is code that it has generated.
        const GENERATES_CODE = 1 << 10;
        /// Work that goes layer by layer: building a model, its passes, and an optimizer's step.
        const EACH_LAYER = 1 << 11;
        /// A compiled forward pass that records a graph, though it runs with gradients off.
        const COMPILED_GRAPH = 1 << 12;
        /// An opaque pool takes more memory, even if it does so through the user's own code.
        const GROWS_OPAQUE_POOL = 1 << 13;
    }
}

pub(crate) trait FrameRules: Sync {
    /// What logs and reports call it.
    fn key(&self) -> &'static str;

    /// As people write it.
    fn name(&self) -> &'static str;

    /// Whether a frame is in its code, and so never a site.
    fn owns(&self, frame: &Frame) -> bool;

    /// The same for all of a binary, so that it need not be opened. `stem` is `c10` for
    /// `libc10.so`.
    fn owns_binary(&self, _stem: &str) -> bool {
        false
    }

    fn marks(&self, frame: &Frame) -> Marks;

    /// The operator whose entry this frame is.
    fn operator(&self, _frame: &Frame) -> Option<String> {
        None
    }

    /// The node of a backward pass that this frame runs.
    fn backward_node<'a>(&self, _frame: &'a Frame) -> Option<&'a str> {
        None
    }
}
