//! The Device family.

use super::Entry;

pub(super) const ANALYSES: &[Entry] = &[];
