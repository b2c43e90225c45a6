//! Shares out the file. It grows up to its budget, and then reuses what has been folded.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use crate::sync::lock;

pub(super) const SMALLEST_EXTENT: usize = 4 << 10;
const LARGEST_EXTENT: u64 = 256 << 10;
/// Each lane holds on to one extent, so many lanes need many.
const FEWEST_EXTENTS: u64 = 256;

/// The part of the budget that is kept for `end` and `missed` records.
const KEPT_FOR_ENDINGS: u64 = 4 << 10;

/// A stretch of the file that holds one lane's chunks.
pub(super) struct Extent {
    pub lane: u32,
    pub offset: u64,
    pub length: usize,
    /// It holds older chunks until it is started.
    pub recycled: bool,
    /// How many of its bytes are whole lines that the file has.
    pub written: AtomicUsize,
    /// `written` is final.
    pub closed: AtomicBool,
}

impl Extent {
    pub(super) fn written(&self) -> usize {
        self.written.load(Ordering::Acquire)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Request {
    pub lane: u32,
    /// What the next line needs.
    pub least: usize,
    /// The bytes of the lane's extents so far.
    pub taken: usize,
    /// Refuse unless this much would still be free.
    pub leave: u64,
}

pub(super) struct Space {
    pub budget: u64,
    end: AtomicU64,
    recycled: Mutex<Recycled>,
}

#[derive(Default)]
struct Recycled {
    /// Never split, since the rest would be old records with no `chunk` line before them.
    lengths: BTreeMap<u64, usize>,
    bytes: u64,
}

impl Recycled {
    /// The first run of neighbours that reaches `least`, lengthened towards `wanted`.
    fn find(&self, least: usize, wanted: usize) -> Option<(u64, usize)> {
        let mut run = (0, 0);
        for (&offset, &length) in &self.lengths {
            let adjoins = run.0 + run.1 as u64 == offset;
            if run.1 >= least && !(adjoins && run.1 + length <= wanted) {
                break;
            }
            run = if adjoins { (run.0, run.1 + length) } else { (offset, length) };
        }
        (run.1 >= least).then_some(run)
    }

    fn remove(&mut self, (offset, length): (u64, usize)) {
        while let Some((&at, _)) = self.lengths.range(offset..offset + length as u64).next() {
            self.lengths.remove(&at);
        }
        self.bytes -= length as u64;
    }
}

impl Space {
    pub(super) fn new(start: u64, budget: u64) -> Self {
        Self { budget, end: start.into(), recycled: Mutex::default() }
    }

    pub(super) fn largest_extent(&self) -> usize {
        (self.budget / FEWEST_EXTENTS).clamp(SMALLEST_EXTENT as u64, LARGEST_EXTENT) as usize
    }

    pub(super) fn free(&self) -> u64 {
        self.unused() + lock(&self.recycled).bytes
    }

    fn unused(&self) -> u64 {
        (self.budget - KEPT_FOR_ENDINGS).saturating_sub(self.end.load(Ordering::Relaxed))
    }

    /// Adds to the file up to the end that `stop` gives for its present one.
    fn extend(&self, limit: u64, stop: impl Fn(u64) -> u64) -> Option<(u64, usize)> {
        let grown = |end: u64| Some(stop(end)).filter(|&end| end <= limit);
        let start = self.end.fetch_update(Ordering::Relaxed, Ordering::Relaxed, grown).ok()?;
        Some((start, (stop(start) - start) as usize))
    }

    /// Room at the end of the file, where a log that was cut short loses it. Takes no lock.
    pub(super) fn take_for_ending(&self, length: usize) -> Option<u64> {
        Some(self.extend(self.budget, |end| end + length as u64)?.0)
    }

    pub(super) fn take(&self, request: &Request) -> Option<Arc<Extent>> {
        let &Request { lane, least, taken, leave } = request;
        // Growing with the lane keeps the padding to a fifth of it.
        let wanted = (taken / 4).clamp(SMALLEST_EXTENT, self.largest_extent()).max(least);
        let mut recycled = lock(&self.recycled);
        if self.unused() + recycled.bytes < leave + wanted as u64 {
            return None;
        }
        let reused = recycled.find(least, wanted).inspect(|&run| recycled.remove(run));
        // The page cache works in larger pieces where a write is aligned to them.
        let alignment = 1 << (wanted / 2).ilog2();
        let stop = |end: u64| {
            let aligned = (end + wanted as u64) / alignment * alignment;
            aligned.max(end + least.max(SMALLEST_EXTENT) as u64)
        };
        let (offset, length) =
            reused.or_else(|| self.extend(self.budget - KEPT_FOR_ENDINGS, stop))?;
        let (recycled, written, closed) = (reused.is_some(), 0.into(), false.into());
        Some(Arc::new(Extent { lane, offset, length, recycled, written, closed }))
    }

    pub(super) fn recycle(&self, extents: impl IntoIterator<Item = Arc<Extent>>) {
        let mut recycled = lock(&self.recycled);
        for extent in extents {
            recycled.lengths.insert(extent.offset, extent.length);
            recycled.bytes += extent.length as u64;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_line_gets_neighbouring_extents_and_the_budget_holds() {
        let space = Space::new(0, 64 << 10);
        let take = |least| space.take(&Request { lane: 1, least, taken: 0, leave: 0 });
        let all: Vec<_> = std::iter::from_fn(|| take(100)).collect();
        assert_eq!((all.len(), space.free()), (15, 0));

        space.recycle([1, 3, 4, 5].map(|index| all[index].clone()));

        assert!(take(13 << 10).is_none());
        let long = take(5000).unwrap();
        assert_eq!((long.offset, long.length, long.recycled), (3 << 12, 2 << 12, true));
        assert_eq!(space.free(), 2 << 12);
        assert_eq!(space.take_for_ending(160), Some(15 << 12));
    }
}
