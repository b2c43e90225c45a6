//! A card's memory as seen from outside, and how much of it the log explains.

mod bounds;
mod footprint;
pub(crate) mod gap;
mod samples;
mod tenants;

pub(crate) use footprint::page_rounding;
pub(crate) use footprint::{Footprint, Footprints};
pub(crate) use samples::{CardId, CardSummary, Gauge, HostSummary, Samples, instant};
pub(crate) use tenants::{Gaps, Owner};
