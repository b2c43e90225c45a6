//! The library that memtrace preloads into a traced program.
