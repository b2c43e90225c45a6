//! The Device family: the card as a whole, copies, and the order of work on its streams.

mod device_time;
mod handle_leak;
mod hidden_memory;
mod memory_pressure;
mod slow_transfer;
mod stray_context;
mod stream_race;

use super::{Entry, Kind, Need};

pub(super) const ANALYSES: &[Entry] = &[
    Entry::of::<device_time::DeviceTime>(),
    Entry::of::<handle_leak::HandleLeak>().needing(&[(&[Kind::HandleLeak], Need::Handles)]),
    Entry::of::<hidden_memory::HiddenMemory>()
        .needing(&[(&[Kind::HiddenMemory], Need::DriverCalls)]),
    Entry::of::<memory_pressure::MemoryPressure>()
        .needing(&[(&[Kind::MemoryPressure], Need::Capacity)]),
    Entry::of::<stray_context::StrayContext>().needing(&[(&[Kind::StrayContext], Need::Launches)]),
    Entry::of::<slow_transfer::SlowTransfer>().needing(&[(&[Kind::SlowTransfer], Need::Ops)]),
    Entry::of::<stream_race::StreamRace>().needing(&[(&[Kind::StreamRace], Need::Ops)]),
];
