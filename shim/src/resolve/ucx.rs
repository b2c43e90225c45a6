//! UCX, the transport under GPU-aware MPI, has its own hooks on the driver's allocation functions.
//!
//! By default it rewrites the first instructions of what `dlsym` gives it. That must be the
//! driver's own code: UCX cannot move a wrapper's, and must also see the calls that pass no wrapper.

use super::scope::Caller;
use crate::log;

const MODES: &str = "UCX_MEM_CUDA_HOOK_MODE";

/// Whether this caller of `dlsym` is UCX, looking for a function to rewrite.
pub(super) fn will_patch(caller: &Caller) -> bool {
    if !caller.mentions(c"ucm_reloc_modify") {
        return false;
    }
    // In `reloc` mode it leads every library's calls to itself, and then calls what it was given.
    let modes = std::env::var(MODES).unwrap_or_default().to_lowercase();
    let (redirects, patches) = (modes.contains("reloc"), modes.contains("bistro"));
    if redirects && patches {
        log::missed_library(format_args!(
            "{MODES}={modes} leads calls of the driver past memtrace"
        ));
    }
    patches || !redirects
}
