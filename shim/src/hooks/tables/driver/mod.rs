//! The CUDA driver. The bare forms that `_v2` replaced in CUDA 3.2 take 32-bit addresses, which no
//! 64-bit context can use, and are left alone.

mod contexts;
mod copies;
mod graphs;
mod launches;
mod memory;
mod order;
