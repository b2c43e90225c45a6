//! Stacks to frames and sites, once each. A binary is opened only when one of its frames is needed.

mod binary;
mod dwarf;
mod elf;
mod frame;
mod names;
mod origin;
mod purpose;
mod sites;
mod stacks;
mod stored;
mod symbolizer;
#[cfg(test)]
mod tests;
mod traits;
mod wrappers;

pub use frame::{Frame, Language, Origin};
pub use names::{demangle, short_name};
pub use sites::{Site, SiteId, Sites};
pub use stacks::Stacks;
pub use symbolizer::{Options, Symbolizer};
