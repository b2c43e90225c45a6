//! The report's model, and all drawing.

mod analyzers;
mod build;
mod coverage;
pub(crate) mod diff;
mod filter;
mod finding_text;
mod gaps;
pub(crate) mod gate;
pub(crate) mod html;
mod load;
mod merge;
mod model;
pub(crate) mod page;
mod text;
mod timeline;
mod upgrade;
pub(crate) mod views;

pub(crate) use filter::Filter;
pub use model::*;
pub(crate) use text::Shown;
