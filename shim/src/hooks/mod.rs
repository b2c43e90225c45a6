//! The functions that the shim interposes.
//!
//! `tables` has one row for each function of each API. A row names `steps`, which are methods of
//! the `call` in progress and write its records. They read arguments through the types in `abi`,
//! and learn the rest from `queries`.

mod abi;
mod call;
mod code_objects;
mod hip_library;
mod nesting;
mod queries;
mod scopes;
mod steps;
mod tables;
mod torch;
