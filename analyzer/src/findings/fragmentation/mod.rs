//! The Fragmentation family.

use super::Entry;

pub(super) const ANALYSES: &[Entry] = &[];
