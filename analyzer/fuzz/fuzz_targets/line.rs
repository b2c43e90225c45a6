//! The fast reader gives exactly what `serde_json` gives.

#![no_main]

use memtrace_format::Record;

libfuzzer_sys::fuzz_target!(|line: &[u8]| {
    assert_eq!(Record::parse(line), Record::parse_json(line));
});
