//! Stacks to frames and sites, once each. A binary is opened only when one of its frames is needed.

mod binary;
mod dwarf;
mod elf;
mod frame;
mod names;
mod opaque_pools;
mod origin;
mod packages;
mod purpose;
mod rules;
mod sites;
mod source;
mod stacks;
mod stored;
mod symbolizer;
mod tags;
#[cfg(test)]
mod tests;
mod tree;
mod wrappers;

pub(crate) use frame::below_folder;
pub use frame::{Frame, Language, Origin};
pub use names::{demangle, short_name};
pub(crate) use opaque_pools::opaque_pool;
pub(crate) use origin::package;
pub(crate) use rules::{FrameRules, Marks};
pub use sites::{Site, SiteId, Sites};
pub(crate) use source::{source_from, source_line, source_mentions};
pub use stacks::Stacks;
pub(crate) use symbolizer::{Options, Symbolizer};
pub(crate) use wrappers::Spot;
