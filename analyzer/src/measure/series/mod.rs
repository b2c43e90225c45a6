//! A level over time, in bounded memory and with no peak lost.
//!
//! `Highs` keeps one figure for each equal span. `Thinned` keeps real moments, with their holders.

mod highs;
mod thinned;
mod timeline;

pub(crate) use highs::{Highs, coarsen, fit};
pub(crate) use thinned::{Series, Thinned};
pub(crate) use timeline::Timelines;
