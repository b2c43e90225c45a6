//! The functions that the shim interposes.

mod torch;
