//! Any pickle gives a report or an error, with no panic, in bounded time and memory.

#![no_main]

libfuzzer_sys::fuzz_target!(|pickle: &[u8]| memtrace_fuzz::analyze(pickle));
