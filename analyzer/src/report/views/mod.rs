//! The views of `show`: each is a model with its text.

pub(crate) mod device;
pub(crate) mod memory;
pub(crate) mod pools;
