//! What changed between two runs.

use serde::Serialize;

#[derive(Serialize)]
pub(crate) struct Diff {}
