//! Whatever follows a header, the analyzer gives a report or an error, and does not panic.

#![no_main]

const HEADER: &[u8] = b"{\"e\":\"header\",\"format\":\"memtrace\",\"version\":1}\n";

libfuzzer_sys::fuzz_target!(|body: &[u8]| memtrace_fuzz::analyze(&[HEADER, body].concat()));
