//! Hardware counters from Nsight Compute's CSV exports.
