//! Finds leaks, fragmentation, wasteful lifetimes and hotspots in a memtrace log.

mod allocator;
mod counters;
mod read;
mod sample;
mod symbols;
