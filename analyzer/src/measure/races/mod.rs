//! Finds pairs of accesses that overlap, of which one writes, and that nothing orders.

mod order;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ops::Range;

use smallvec::SmallVec;

use self::order::{Clock, Epoch};

pub(crate) use order::{Order, Queue};

/// Byte ranges kept for work that the host has not waited for. Beyond this the older half goes.
const MAX_SPANS: usize = 1 << 17;
const FIRST_SWEEP: usize = 1 << 8;

/// One range that an op reads or writes. `tag` is the caller's, and comes back in a race.
#[derive(Clone, Debug)]
pub(crate) struct Touch<T> {
    pub bytes: Range<u64>,
    pub writes: bool,
    pub tag: T,
}

#[derive(Debug)]
pub(crate) struct Race<'a, T> {
    pub earlier: &'a T,
    pub earlier_writes: bool,
    pub later: &'a Touch<T>,
    /// The bytes that both touch.
    pub bytes: Range<u64>,
}

#[derive(Clone)]
struct Past<T> {
    epoch: Epoch,
    writes: bool,
    tag: T,
}

/// Bytes with one history: their last write, and the reads since then that no later read follows.
#[derive(Clone)]
struct Span<T> {
    end: u64,
    history: SmallVec<[Past<T>; 1]>,
}

impl<T> Span<T> {
    /// The span begins at `from`, and `touch` covers it.
    fn add(
        &mut self,
        from: u64,
        touch: &Touch<T>,
        now: Past<T>,
        clock: &Clock,
        found: &mut impl FnMut(Race<T>),
    ) {
        let unordered = self.history.iter().filter(|past| !clock.covers(past.epoch));
        for past in unordered.filter(|past| past.writes || touch.writes) {
            let (earlier, earlier_writes) = (&past.tag, past.writes);
            found(Race { earlier, earlier_writes, later: touch, bytes: from..self.end });
        }
        self.history.retain(|past| !touch.writes && (past.writes || !clock.covers(past.epoch)));
        self.history.push(now);
    }
}

/// Holds only accesses that may still be running, so its size does not follow the log's length.
pub(crate) struct Checker<T> {
    pub order: Order,
    spans: BTreeMap<u64, Span<T>>,
    sweep_at: usize,
    forgotten: u64,
}

impl<T> Default for Checker<T> {
    fn default() -> Self {
        Self {
            order: Order::default(),
            spans: BTreeMap::new(),
            sweep_at: FIRST_SWEEP,
            forgotten: 0,
        }
    }
}

impl<T: Clone> Checker<T> {
    /// One op's accesses, which cannot race with each other.
    pub fn access(&mut self, queue: Queue, touches: &[Touch<T>], mut found: impl FnMut(Race<T>)) {
        let (epoch, clock) = self.order.access(queue);
        // Writes first: what an op both reads and writes is reported once, as a write.
        let in_order = [true, false].into_iter().flat_map(|writes| {
            touches.iter().filter(move |touch| touch.writes == writes && !touch.bytes.is_empty())
        });
        for touch in in_order {
            let Range { start, end } = touch.bytes;
            let now = Past { epoch, writes: touch.writes, tag: touch.tag.clone() };
            // Mostly the bytes have no history, or were last touched as the same range.
            match self.spans.range_mut(..end).next_back().filter(|(_, span)| span.end > start) {
                None => {
                    self.spans.insert(start, Span { end, history: [now].into() });
                    continue;
                }
                Some((&from, span)) if (from..span.end) == touch.bytes => {
                    span.add(from, touch, now, clock, &mut found);
                    continue;
                }
                Some(_) => {}
            }
            split(&mut self.spans, start);
            split(&mut self.spans, end);
            let (mut reached, mut holes) = (start, SmallVec::<[Range<u64>; 2]>::new());
            for (&from, span) in self.spans.range_mut(start..end) {
                holes.push(reached..from);
                reached = span.end;
                span.add(from, touch, now.clone(), clock, &mut found);
            }
            holes.push(reached..end);
            if touch.writes {
                remove(&mut self.spans, start..end);
                holes = smallvec::smallvec![touch.bytes.clone()];
            }
            for hole in holes.into_iter().filter(|hole| !hole.is_empty()) {
                self.spans
                    .insert(hole.start, Span { end: hole.end, history: [now.clone()].into() });
            }
        }
        if self.spans.len() > self.sweep_at {
            self.prune();
        }
    }

    /// The driver took these bytes back, and orders their next use after their last.
    #[inline]
    pub fn release(&mut self, bytes: Range<u64>) {
        if self.spans.is_empty() {
            return;
        }
        split(&mut self.spans, bytes.start);
        split(&mut self.spans, bytes.end);
        remove(&mut self.spans, bytes);
    }

    /// Whether accesses were dropped unchecked, to bound memory.
    pub fn has_forgotten(&self) -> bool {
        self.forgotten + self.order.forgotten > 0
    }

    fn prune(&mut self) {
        self.spans.retain(|_, span| {
            span.history.retain(|past| !self.order.is_done(past.epoch));
            !span.history.is_empty()
        });
        if self.spans.len() > MAX_SPANS / 2 {
            let latest = |span: &Span<T>| span.history.last().map(|past| past.epoch.tick);
            let mut ticks: Vec<_> = self.spans.values().map(latest).collect();
            let dropped = ticks.len() - MAX_SPANS / 2;
            let oldest_kept = *ticks.select_nth_unstable(dropped).1;
            self.spans.retain(|_, span| latest(span) >= oldest_kept);
            self.forgotten += 1;
        }
        self.sweep_at = FIRST_SWEEP.max(2 * self.spans.len());
    }
}

/// Makes `at` a boundary between spans.
fn split<T: Clone>(spans: &mut BTreeMap<u64, Span<T>>, at: u64) {
    if let Some((_, span)) = spans.range_mut(..at).next_back().filter(|(_, span)| span.end > at) {
        let tail = span.clone();
        span.end = at;
        spans.insert(at, tail);
    }
}

fn remove<T>(spans: &mut BTreeMap<u64, Span<T>>, bytes: Range<u64>) {
    while let Some((&start, _)) = spans.range(bytes.clone()).next() {
        spans.remove(&start);
    }
}
