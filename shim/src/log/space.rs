//! Shares out the file.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};

/// A stretch of the file that holds one lane's chunks.
pub(super) struct Extent {
    pub offset: u64,
    pub length: usize,
    /// It holds an older chunk until it is started.
    pub recycled: bool,
    /// How many of its bytes are whole lines that the file has.
    pub written: AtomicUsize,
    /// `written` is final.
    pub closed: AtomicBool,
}

pub(super) struct Space {
    end: AtomicU64,
    budget: u64,
}

/// The part of the budget that is kept for `end` records.
const KEPT_FOR_ENDINGS: u64 = 8 << 10;

impl Space {
    pub(super) fn new(start: u64, budget: u64) -> Self {
        Self { end: start.into(), budget }
    }

    fn extend(&self, length: usize, limit: u64) -> Option<u64> {
        let grown = |end: u64| Some(end + length as u64).filter(|&end| end <= limit);
        self.end.fetch_update(Ordering::Relaxed, Ordering::Relaxed, grown).ok()
    }

    /// Room at the end of the file, where a log that was cut short loses it. Takes no lock.
    pub(super) fn take_for_ending(&self, length: usize) -> Option<u64> {
        self.extend(length, self.budget)
    }

    pub(super) fn take(&self, length: usize) -> Option<Extent> {
        let offset = self.extend(length, self.budget - KEPT_FOR_ENDINGS)?;
        Some(Extent { offset, length, recycled: false, written: 0.into(), closed: false.into() })
    }
}
