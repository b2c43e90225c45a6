//! What the tables' rows do, by subject. Each file adds methods to `Call`.

mod addresses;
mod arrays;
mod capture;
mod contexts;
mod copies;
mod driver_kernels;
mod graphs;
mod handles;
mod hip_copies;
mod kernel_attributes;
mod kernels;
mod launches;
mod memory;
mod node_queries;
mod nodes;
mod op_counts;
mod order;
mod pools;
mod timers;
mod transfers;
mod words;

pub(super) use arrays::ArrayShape;
pub(super) use kernels::{Kernel, forget_kernels};
pub(super) use launches::Launching;
pub(super) use order::NO_EVENT;
pub(super) use transfers::{ARRAY, Transfer, direction};

use super::abi::{Out, Text};
use super::call::Call;
use crate::resolve;

impl Call {
    /// Swaps the function that a lookup gave for its wrapper, if it has one.
    pub(super) fn hand_out(&mut self, name: Text, function: Out<usize>) {
        if let Some(name) = name.get()
            && let Some(real) = function.get()
            && let Some(wrapper) = resolve::wrap_by_address(name, real)
        {
            function.set(wrapper);
        }
    }
}
