//! The functions that the shim interposes.
