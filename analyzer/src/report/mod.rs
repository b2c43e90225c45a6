//! The models that `render` draws: the report, a diff, each view, and what `top` shows.

mod build;
pub(crate) mod diff;
mod filter;
pub(crate) mod flame;
pub(crate) mod gate;
pub(crate) mod live;
mod load;
mod merge;
mod model;
mod not_measured;
#[cfg(test)]
mod tests;
mod unproved;
mod upgrade;
pub(crate) mod views;
pub(crate) mod wording;

pub(crate) use filter::Filter;
pub use model::*;
