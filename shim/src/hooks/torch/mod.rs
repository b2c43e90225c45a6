//! PyTorch: its caching allocator's blocks, its `record_function` scopes and its backward passes.
//!
//! PyTorch's libraries call these C++ functions through the dynamic linker, so an export with the
//! same mangled name takes their place. Names change with the version and the string ABI, and
//! `tests/pytorch/test_versions.py` checks them against real releases.

mod backward;
mod interpose;
mod scopes;
mod settings;
mod streams;
mod survey;
mod tensors;
