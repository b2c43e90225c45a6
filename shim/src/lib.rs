//! The library that memtrace preloads into a traced program.
//!
//! A hook takes its thread's `lane`, which turns the call's `stack` into an id and appends the
//! record to the `log`. Imports point the same way.

mod census;
mod clock;
mod config;
mod hooks;
mod host;
mod lane;
mod loader;
mod log;
mod origin;
mod prefetch;
mod process;
mod resolve;
mod signals;
mod stack;
mod sync;
