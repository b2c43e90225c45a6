//! Every model as text for a terminal.

mod analyzers;
mod cells;
mod diff;
mod finding;
mod fit;
mod holders;
mod hotspots;
mod overview;
pub(crate) mod page;
mod peak;
mod pools;
mod profiled;
mod report;
mod scopes;
mod steps;
mod tensors;
#[cfg(test)]
mod tests;
mod top;
mod transfers;
mod what_if;

pub(crate) use report::Shown;
