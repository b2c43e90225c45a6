//! What the device did: its time, its copies, the order of its work, and its memory seen from
//! outside. The Device findings and the views both draw on this.

mod bounds;
mod copies;
mod footprint;
pub(crate) mod gap;
pub(crate) mod occupancy;
pub(crate) mod race;
mod samples;
mod series;
mod tenants;
mod timing;

pub(crate) use copies::{Copies, Flow, FlowKey, Route, SizeClass};
pub(crate) use footprint::{Footprint, Footprints};
pub(crate) use samples::{CardId, CardSummary, Gauge, HostSummary, Samples, instant};
pub(crate) use series::Series;
pub(crate) use tenants::{Gaps, Owner};
pub(crate) use timing::{Activity, Shape, Times, Timing};
