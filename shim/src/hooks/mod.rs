//! The functions that the shim interposes.
//!
//! `tables` has one row for each function of each API. A row names `actions`, which are methods of
//! the `call` in progress and write its records. They read arguments through the types in `abi`,
//! learn the rest from `queries`, and keep in `device` what outlasts a call.
//!
//! Each framework has a folder. All but PyTorch's write their blocks through `pools`.

mod abi;
mod actions;
mod call;
mod code_objects;
mod cupy;
mod device;
mod hip_library;
mod jax;
mod nesting;
mod pools;
mod queries;
mod scopes;
mod tables;
mod tensorflow;
mod torch;
