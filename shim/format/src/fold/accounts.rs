//! Totals, peaks and history: for each device, and for each stack that allocates.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::lives::{Lives, Moment};
use super::series::Series;
use crate::pool::ReservedCount;
use crate::{FoldedAccount, FoldedStack, Memory, Nanos, StackId};

/// A stack with fewer blocks cannot stand for a loop.
const FEWEST_COUNTED: u64 = 5;

/// The total that a block counts towards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Account {
    pub kind: Memory,
    pub dev: u32,
}

impl Account {
    /// `None` for another owner's memory.
    pub(super) fn of(kind: Memory, dev: u32) -> Option<Self> {
        match kind {
            Memory::Imported => None,
            Memory::Managed => Some(Self { kind, dev: 0 }),
            Memory::Pinned | Memory::Registered => Some(Self { kind: Memory::Pinned, dev: 0 }),
            _ => Some(Self::device(dev)),
        }
    }

    pub(super) fn device(dev: u32) -> Self {
        Self { kind: Memory::Device, dev }
    }
}

#[derive(Default)]
pub(super) struct Level {
    pub live: u64,
    peak: u64,
}

impl Level {
    pub(super) fn add(&mut self, bytes: u64) {
        self.live = self.live.saturating_add(bytes);
    }

    pub(super) fn remove(&mut self, bytes: u64) {
        self.live = self.live.saturating_sub(bytes);
    }

    pub(super) fn mark_if_peak(&mut self, moment: Moment, lives: &mut Lives) {
        if self.live > self.peak {
            self.peak = self.live;
            lives.mark(moment);
        }
    }
}

#[derive(Default)]
pub(super) struct Totals {
    /// Only its counts are kept up.
    pub counts: FoldedAccount,
    pub driver: Level,
    pub tensors: Level,
    pub reserved: Level,
    pub reserved_count: ReservedCount,
    /// Tensors, and driver blocks that are no segments.
    demand: Level,
    history: Series<(u64, u64)>,
}

fn widest(a: (u64, u64), b: (u64, u64)) -> (u64, u64) {
    (a.0.min(b.0), a.1.max(b.1))
}

fn lowest(a: (u64, u64), b: (u64, u64)) -> (u64, u64) {
    (a.0.min(b.0), a.1.min(b.1))
}

/// Who asked for a block.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Asker {
    pub account: Account,
    pub stack: StackId,
    pub backward: StackId,
}

struct Usage {
    account: Account,
    row: FoldedStack,
    /// Bytes and blocks.
    live: (u64, u64),
    lows: Series<(u64, u64)>,
    counts: Series<u64>,
    longest_life: u64,
}

#[derive(Default)]
pub(super) struct Accounts {
    totals: BTreeMap<Account, Totals>,
    usages: Vec<Usage>,
    by_asker: FxHashMap<Asker, usize>,
    /// Since the state was last written.
    pub new_rows: u64,
}

impl Accounts {
    pub(super) fn of(&mut self, account: Account) -> &mut Totals {
        self.totals.entry(account).or_insert_with(|| {
            self.new_rows += 2;
            Totals::default()
        })
    }

    /// Adds a block to its stack's totals, and returns the number of that usage.
    pub(super) fn ask(&mut self, asker: Asker, bytes: u64, dur: Nanos, t: Nanos) -> usize {
        let Asker { account, stack, backward } = asker;
        let index = *self.by_asker.entry(asker).or_insert_with(|| {
            let Account { kind, dev } = account;
            let row = FoldedStack { stack, backward, kind, dev, first: t, ..Default::default() };
            let (live, lows, counts, longest_life) = Default::default();
            self.usages.push(Usage { account, row, live, lows, counts, longest_life });
            self.new_rows += 1;
            self.usages.len() - 1
        });
        let Usage { row, live, lows, counts, .. } = &mut self.usages[index];
        *counts.at(t, 0, u64::saturating_add) += 1;
        lows.at(t, *live, lowest);
        *live = (live.0.saturating_add(bytes), live.1 + 1);
        (row.blocks, row.bytes) = (row.blocks + 1, row.bytes.saturating_add(bytes));
        (row.dur, row.last) = (row.dur.saturating_add(dur), t);
        index
    }

    pub(super) fn asker(&self, usage: usize) -> Asker {
        let Usage { account, ref row, .. } = self.usages[usage];
        Asker { account, stack: row.stack, backward: row.backward }
    }

    /// Takes a block that was freed after `life` records out of its stack's totals.
    pub(super) fn release(&mut self, usage: usize, bytes: u64, dur: Nanos, life: u64, t: Nanos) {
        let Usage { row, live, lows, longest_life, .. } = &mut self.usages[usage];
        *longest_life = life.max(*longest_life);
        row.dur = row.dur.saturating_add(dur);
        let low = lows.at(t, *live, lowest);
        *live = (live.0.saturating_sub(bytes), live.1 - 1);
        *low = lowest(*low, *live);
    }

    /// Takes back `ask` and `rise`, for a block that turned out to be a segment.
    pub(super) fn disown(&mut self, usage: usize, bytes: u64, t: Nanos) {
        let Usage { account, row, counts, .. } = &mut self.usages[usage];
        let count = counts.at(t, 0, u64::saturating_add);
        *count = count.saturating_sub(1);
        (row.blocks, row.bytes) = (row.blocks - 1, row.bytes.saturating_sub(bytes));
        self.totals.entry(*account).or_default().demand.remove(bytes);
        self.release(usage, bytes, 0, 0, t);
    }

    /// Adds to the demand.
    pub(super) fn rise(&mut self, account: Account, bytes: u64, t: Nanos) {
        let Totals { demand, history, .. } = self.of(account);
        history.at(t, (demand.live, demand.live), widest);
        demand.add(bytes);
    }

    /// A driver block counts until a tensor shows it to be a segment. So the peak of demand is taken
    /// only when it is about to fall, by which time that has happened.
    pub(super) fn fall(&mut self, account: Account, bytes: u64, lives: &mut Lives) {
        let Totals { demand, history, .. } = self.of(account);
        demand.mark_if_peak(Moment::DemandPeak(account), lives);
        let window = history.at(lives.now(), (demand.live, demand.live), widest);
        *window = widest(*window, (demand.live.saturating_sub(bytes), demand.live));
        demand.remove(bytes);
    }

    pub(super) fn stack_count(&self) -> usize {
        self.usages.len()
    }

    pub(super) fn stacks(&self, from: usize, t: Nanos) -> impl Iterator<Item = FoldedStack> {
        self.usages[from..].iter().map(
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

    pub(super) fn totals(&self, t: Nanos) -> impl Iterator<Item = FoldedAccount> {
        self.totals.iter().map(move |(&Account { kind, dev }, totals)| {
            let now = (totals.demand.live, totals.demand.live);
            let mut demand = totals.history.until(t, now, widest);
            demand.last_mut().into_iter().for_each(|last| *last = widest(*last, now));
            let reserved = (totals.counts.tensors > 0).then_some(totals.reserved.live);
            let stated = totals.reserved_count.stated;
            FoldedAccount { t, kind, dev, demand, reserved, stated, ..totals.counts.clone() }
        })
    }
}
