//! HIP. On AMD's runtime only `hipDeviceReset` frees memory implicitly: the context calls do not.

mod contexts;
mod copies;
mod graphs;
mod launches;
mod memory;
mod order;
mod registration;
