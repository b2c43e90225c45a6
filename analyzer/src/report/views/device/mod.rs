//! Kernels, transfers and hardware counters.
