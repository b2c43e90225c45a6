//! A model of PyTorch's caching allocator.

mod addresses;
mod blocks;
mod model;
mod settings;

pub(crate) use addresses::Recorded;
pub(crate) use blocks::{BlockId, PoolKey};
pub(crate) use model::{Card, Model, Request, Stats};
pub(crate) use settings::{SMALL_BLOCK, SMALL_SEGMENT, Settings};
