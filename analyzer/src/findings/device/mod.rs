//! The Device family: the card as a whole, copies, and the order of work on its streams.

mod device_time;
mod hidden_memory;
mod memory_pressure;
mod slow_transfer;
mod stray_context;
mod stream_race;

use super::Entry;

pub(super) const ANALYSES: &[Entry] = &[
    Entry::of::<device_time::DeviceTime>(),
    Entry::of::<hidden_memory::HiddenMemory>(),
    Entry::of::<memory_pressure::MemoryPressure>(),
    Entry::of::<stray_context::StrayContext>(),
    Entry::of::<slow_transfer::SlowTransfer>(),
    Entry::of::<stream_race::StreamRace>(),
];
