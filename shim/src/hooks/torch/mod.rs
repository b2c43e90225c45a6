//! PyTorch: its caching allocator's blocks, its `record_function` scopes and its backward passes.
//!
//! PyTorch's libraries call these C++ functions through the dynamic linker, so an export with the
//! same mangled name takes their place. Names change with the version and the string ABI, and
//! `tests/pytorch/test_versions.py` checks them against real releases.

mod backward;
mod grad_mode;
mod interpose;
mod scopes;
mod settings;
mod shapes;
mod streams;
mod survey;
mod tensors;

use survey::Feature;

const FEATURES: &[Feature] = &[
    Feature {
        needs: &[&[tensors::USAGE]],
        what: "tensors",
        without: "the report is down to driver level",
    },
    Feature {
        needs: &[&[shapes::EMPTY], &[shapes::STRIDED]],
        what: "shapes and dtypes",
        without: "most tensors have only a size",
    },
    Feature {
        needs: &[&[tensors::FAILURE]],
        what: "out-of-memory errors",
        without: "only the driver's refusals are seen",
    },
    Feature {
        needs: &[&[scopes::ENTER], &[scopes::END]],
        what: "optimizer steps and record_function scopes",
        without: "steps are inferred from allocations",
    },
    Feature {
        needs: &[&[backward::EXECUTE, backward::EXECUTE_WITH_FLAG]],
        what: "the line that called backward()",
        without: "its allocations show only their autograd node",
    },
];
