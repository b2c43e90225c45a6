//! What each stack has allocated, and how much of it stayed live.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::series::Series;
use crate::memory::Account;
use crate::{FoldedStack, Nanos, StackId};

/// A stack with fewer blocks is too rare to infer the main loop from.
const FEWEST_COUNTED: u64 = 5;

/// A stack, and that of a backward pass that was open on another thread.
pub(super) type Call = (StackId, StackId);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct UsageKey {
    pub account: Account,
    pub call: Call,
}

struct Usage {
    key: UsageKey,
    row: FoldedStack,
    /// Bytes and blocks.
    live: (u64, u64),
    lows: Series<(u64, u64)>,
    counts: Series<u64>,
    longest_life: u64,
}

fn lowest(a: (u64, u64), b: (u64, u64)) -> (u64, u64) {
    (a.0.min(b.0), a.1.min(b.1))
}

#[derive(Default)]
pub(super) struct Usages {
    rows: Vec<Usage>,
    by_key: FxHashMap<UsageKey, usize>,
    /// The rows that `by_key` does not lead to.
    vacant: Vec<usize>,
}

impl Usages {
    /// The number of a key's usage, which begins at `t` if it is new.
    #[inline]
    fn number(&mut self, key: UsageKey, t: Nanos) -> usize {
        *self.by_key.entry(key).or_insert_with(|| {
            let ((kind, dev), (stack, backward)) = (key.account.fields(), key.call);
            let row = FoldedStack { stack, backward, kind, dev, first: t, ..Default::default() };
            let (live, lows, counts, longest_life) = Default::default();
            let usage = Usage { key, row, live, lows, counts, longest_life };
            let index = self.vacant.pop().unwrap_or(self.rows.len());
            match self.rows.get_mut(index) {
                Some(vacant) => *vacant = usage,
                None => self.rows.push(usage),
            }
            index
        })
    }

    /// Adds a block to its stack's totals, and returns the number of that usage.
    pub(super) fn add(&mut self, key: UsageKey, bytes: u64, dur: Nanos, t: Nanos) -> usize {
        let index = self.number(key, t);
        let Usage { row, live, lows, counts, .. } = &mut self.rows[index];
        *counts.at(t, 0, u64::saturating_add) += 1;
        lows.at(t, *live, lowest);
        *live = (live.0.saturating_add(bytes), live.1 + 1);
        (row.blocks, row.bytes) = (row.blocks + 1, row.bytes.saturating_add(bytes));
        (row.dur, row.last) = (row.dur.saturating_add(dur), t);
        index
    }

    pub(super) fn key(&self, usage: usize) -> UsageKey {
        self.rows[usage].key
    }

    /// Takes a block that was freed after `life` records out of its stack's live bytes.
    pub(super) fn remove(&mut self, usage: usize, bytes: u64, dur: Nanos, life: u64, t: Nanos) {
        let Usage { row, live, lows, longest_life, .. } = &mut self.rows[usage];
        *longest_life = life.max(*longest_life);
        row.dur = row.dur.saturating_add(dur);
        let low = lows.at(t, *live, lowest);
        *live = (live.0.saturating_sub(bytes), live.1 - 1);
        *low = lowest(*low, *live);
    }

    /// Takes back `add`, for a block that turned out to be a segment.
    pub(super) fn undo(&mut self, usage: usize, bytes: u64, t: Nanos) {
        let Usage { row, counts, .. } = &mut self.rows[usage];
        let count = counts.at(t, 0, u64::saturating_add);
        *count = count.saturating_sub(1);
        (row.blocks, row.bytes) = (row.blocks - 1, row.bytes.saturating_sub(bytes));
        self.remove(usage, bytes, 0, 0, t);
    }

    /// Each of these usages that has no live block and a stack that `is_unused` joins the usage
    /// without that stack.
    pub(super) fn strip_stacks(
        &mut self,
        places: Range<usize>,
        is_unused: impl Fn(StackId) -> bool,
    ) {
        for index in places.start..places.end.min(self.rows.len()) {
            let Usage { key, live, ref row, longest_life, .. } = self.rows[index];
            let strip = |stack| if is_unused(stack) { StackId::NONE } else { stack };
            let call = (strip(key.call.0), strip(key.call.1));
            if call == key.call || live.1 > 0 || self.is_vacant(index) {
                continue;
            }
            let FoldedStack { blocks, bytes, dur, first, last, .. } = *row;
            self.by_key.remove(&key);
            self.vacant.push(index);
            let heir = self.number(UsageKey { call, ..key }, first);
            let heir = &mut self.rows[heir];
            heir.longest_life = heir.longest_life.max(longest_life);
            let row = &mut heir.row;
            (row.blocks, row.bytes) = (row.blocks + blocks, row.bytes.saturating_add(bytes));
            row.dur = row.dur.saturating_add(dur);
            (row.first, row.last) = (row.first.min(first), row.last.max(last));
        }
    }

    fn is_vacant(&self, index: usize) -> bool {
        self.by_key.get(&self.rows[index].key) != Some(&index)
    }

    pub(super) fn count(&self) -> usize {
        self.by_key.len()
    }

    /// Every usage's number is below this.
    pub(super) fn places(&self) -> usize {
        self.rows.len()
    }

    pub(super) fn records(
        &self,
        places: Range<usize>,
        t: Nanos,
    ) -> impl Iterator<Item = FoldedStack> {
        let places = places.filter(|&index| index < self.rows.len() && !self.is_vacant(index));
        places.map(|index| &self.rows[index]).map(
            move |Usage { row, live, lows, counts, longest_life, .. }| {
                let mut lows = lows.until(t, *live, lowest);
                if row.blocks == live.1 || lows.iter().all(|(_, blocks)| *blocks == 0) {
                    lows.clear();
                }
                let counts = match row.blocks {
                    ..FEWEST_COUNTED => Vec::new(),
                    _ => counts.until(t, 0, u64::saturating_add),
                };
                FoldedStack { t, lows, counts, longest: Some(*longest_life), ..row.clone() }
            },
        )
    }
}
