//! A model of PyTorch's caching allocator.

mod addresses;
mod blocks;
mod model;
mod settings;

pub(crate) use settings::{MIB, SMALL_BLOCK, Settings};
