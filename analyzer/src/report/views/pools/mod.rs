//! `show pools` and `what-if`.

pub(crate) mod fit;
pub(crate) mod usage;
pub(crate) mod what_if;

pub(crate) use usage::Pools;
pub(crate) use what_if::WhatIf;
