//! What runs beside a traced program: `record`'s sampler, and `doctor`.

pub(crate) mod doctor;
pub(crate) mod sample;
