//! `show pools` and `what-if`.

mod usage;
mod usage_text;
mod what_if;

use serde::Serialize;

pub(crate) use usage::Pools;
pub(crate) use what_if::WhatIf;

use crate::replay::Trace;
use crate::report::page::process_name;

/// Whose device a row is about.
#[derive(Clone, Debug, Serialize)]
struct Owner {
    host: String,
    pid: u32,
    rank: Option<u32>,
}

impl Owner {
    fn of(trace: &Trace) -> Self {
        Self { host: trace.header.host.clone(), pid: trace.header.pid, rank: trace.header.rank }
    }

    /// `Device 0`, or where there are several rows `Device 0 of rank 3`.
    fn device_name(&self, device: u32, is_alone: bool) -> String {
        match is_alone || self.pid == 0 {
            true => format!("Device {device}"),
            false => format!("Device {device} of {}", process_name(self.rank, self.pid)),
        }
    }
}
