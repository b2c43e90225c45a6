//! The Device family: the card as a whole, copies, and the order of work on its streams.

mod device_time;
mod hidden_memory;
mod memory_pressure;
mod slow_transfer;
mod stray_context;
mod stream_race;

use super::{Entry, Need};

pub(super) const ANALYSES: &[Entry] = &[
    Entry::of::<device_time::DeviceTime>(),
    Entry::of::<hidden_memory::HiddenMemory>().needing(&[(&["hidden_memory"], Need::DriverCalls)]),
    Entry::of::<memory_pressure::MemoryPressure>()
        .needing(&[(&["memory_pressure"], Need::Capacity)]),
    Entry::of::<stray_context::StrayContext>().needing(&[(&["stray_context"], Need::Launches)]),
    Entry::of::<slow_transfer::SlowTransfer>().needing(&[(&["slow_transfer"], Need::Ops)]),
    Entry::of::<stream_race::StreamRace>().needing(&[(&["stream_race"], Need::Ops)]),
];
