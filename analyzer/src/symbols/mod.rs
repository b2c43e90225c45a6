//! Stacks to frames and sites.
