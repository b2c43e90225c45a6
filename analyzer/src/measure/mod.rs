//! Each result that findings, views, `top`, the page and the exports share, computed once.
//!
//! Nothing here judges a figure or puts it into words.

pub(crate) mod card;
pub(crate) mod counters;
pub(crate) mod growth;
pub(crate) mod handles;
pub(crate) mod holders;
pub(crate) mod levels;
pub(crate) mod occupancy;
pub(crate) mod pools;
pub(crate) mod races;
pub(crate) mod series;
pub(crate) mod steps;
pub(crate) mod tensors;
pub(crate) mod timing;
pub(crate) mod transfers;
