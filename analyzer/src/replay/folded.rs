//! The early part of a log that outgrew its budget: a subset of its blocks, and exact totals.

use std::collections::BTreeMap;

use memtrace_format::{Folded, FoldedAccount, FoldedKernel, FoldedMisuse, FoldedScope};
use memtrace_format::{FoldedStack, Nanos, StackId, Thinned};
use rustc_hash::FxHashMap;

use super::fold_clock::FoldClock;
use super::{Account, Amount, Point, Replay};

#[derive(Default)]
pub(crate) struct Fold {
    /// Where full detail begins. `None` while the thinned records are being read.
    pub(super) end: Option<Point>,
    /// The length of each window below. The first starts at time 0.
    pub window: Nanos,
    pub highs: BTreeMap<Account, FoldedHighs>,
    pub clock: FoldClock,
    /// By row of the usages.
    rows: FxHashMap<usize, Row>,
    /// Each stack in them is whole, and first in its pair.
    pub misuses: Vec<FoldedMisuse>,
    pub(super) scopes: Vec<FoldedScope>,
    has_totals: bool,
}

/// The most bytes in each window.
#[derive(Default)]
pub(crate) struct FoldedHighs {
    pub in_use: Vec<u64>,
    /// Empty if the log does not say.
    pub driver: Vec<u64>,
}

/// Totals for one row of the usages, in place of the blocks that the fold dropped.
#[derive(Default)]
struct Row {
    /// The least that was live in each window.
    lows: Vec<Amount>,
    /// The allocations in each window.
    counts: Vec<u64>,
    longest_life: Option<u64>,
}

/// Joins `more` into `values`, window by window.
pub(super) fn join_windows<T: Copy + Default>(
    values: &mut Vec<T>,
    more: impl ExactSizeIterator<Item = T>,
    join: impl Fn(T, T) -> T,
) {
    values.resize(values.len().max(more.len()), T::default());
    values.iter_mut().zip(more).for_each(|(value, more)| *value = join(*value, more));
}

impl Fold {
    pub fn end(&self) -> Point {
        self.end.unwrap_or_default()
    }

    /// The least that a row of the usages held in `from..to`, where its blocks do not show that.
    pub fn floor(&self, row: usize, from: Nanos, to: Nanos) -> Option<Amount> {
        let window = |t: Nanos| (t / self.window.max(1)) as usize;
        let lows = self.rows.get(&row)?.lows.iter().take(window(to) + 1).skip(window(from));
        lows.copied()
            .reduce(|a, b| Amount { bytes: a.bytes.min(b.bytes), blocks: a.blocks.min(b.blocks) })
    }

    /// In records, of the blocks of a row that were freed. `None` if the log does not say.
    pub fn longest_life(&self, row: usize) -> Option<u64> {
        self.rows.get(&row).map_or(Some(0), |row| row.longest_life)
    }

    /// A row's allocations in each window, if the log has them.
    pub(super) fn counts(&self, row: usize) -> &[u64] {
        self.rows.get(&row).map_or(&[], |row| &row.counts)
    }

    /// Each count with the times that its window spans, none of them before `first`.
    pub(super) fn stretches(&self, counts: Vec<u64>, first: Nanos) -> Vec<(u64, Nanos, Nanos)> {
        let start = |window: u64| window.saturating_mul(self.window).max(first);
        let windows = counts.into_iter().zip(0..);
        windows.map(|(count, window)| (count, start(window), start(window + 1))).collect()
    }
}

impl Replay {
    pub(super) fn begin_fold(&mut self, thinned: &Thinned) {
        let fold = Fold { clock: FoldClock::new(&thinned.clock), ..Fold::default() };
        (self.fold, self.stretch.start) = (Some(fold), None);
    }

    /// The totals replace what the subset added up to.
    fn fold_totals(&mut self) -> &mut Fold {
        let fold = self.fold.get_or_insert_default();
        if !std::mem::replace(&mut fold.has_totals, true) {
            self.usages.restart();
            self.kernels.restart();
        }
        fold
    }

    pub(super) fn fold_account(&mut self, folded: &FoldedAccount) {
        let Some(account) = Account::of(folded.kind, folded.dev) else { return };
        let fold = self.fold_totals();
        if !folded.demand.is_empty() {
            let in_use = folded.demand.iter().map(|&(_, most)| most).collect();
            fold.highs.insert(account, FoldedHighs { in_use, driver: folded.driver.clone() });
        }
    }

    pub(super) fn fold_stack(&mut self, folded: &FoldedStack) {
        let Some(account) = Account::of(folded.kind, folded.dev) else { return };
        let clock = &self.fold_totals().clock;
        let span = (clock.at_time(folded.first), clock.at_time(folded.last));
        let stack = self.stacks.whole(folded.stack, folded.backward);
        let amount = Amount { bytes: folded.bytes, blocks: folded.blocks };
        let row = self.usages.add_past(stack, account, amount, folded.dur, span);
        let row = self.fold_totals().rows.entry(row).or_default();
        let lows = folded.lows.iter().map(|&(bytes, blocks)| Amount { bytes, blocks });
        join_windows(&mut row.lows, lows, |mut sum, more| {
            sum += more;
            sum
        });
        join_windows(&mut row.counts, folded.counts.iter().copied(), u64::saturating_add);
        row.longest_life = row.longest_life.max(folded.longest);
    }

    pub(super) fn fold_misuse(&mut self, folded: &FoldedMisuse) {
        let mut misuse = folded.clone();
        for pair in [&mut misuse.call, &mut misuse.made_by, &mut misuse.freed_by] {
            *pair = (self.stacks.whole(pair.0, pair.1), StackId::NONE);
        }
        self.fold_totals().misuses.push(misuse);
    }

    pub(super) fn fold_kernel(&mut self, folded: &FoldedKernel) {
        self.fold_totals();
        let index = self.kernels.index_of(folded.kernel);
        let kernel = self.kernels.get_mut(index);
        kernel.launches = kernel.launches.saturating_add(folded.launches);
        kernel.api_ns = kernel.api_ns.saturating_add(folded.dur);
        kernel.gpu_ns = kernel.gpu_ns.into_iter().chain(folded.gpu_dur).reduce(u64::saturating_add);
        kernel.stack = folded.stack;
    }

    pub(super) fn fold_scope(&mut self, folded: &FoldedScope) {
        self.fold_totals().scopes.push(folded.clone());
    }

    pub(super) fn end_fold(&mut self, folded: &Folded) {
        let now = self.now();
        let fold = self.fold_totals();
        (fold.end, fold.window) = (Some(now), folded.window);
        let totals = &mut self.totals;
        (totals.launches, totals.blind_launches) = (folded.launches, folded.blind_launches);
        (totals.copies, totals.sets) = (folded.copies, folded.sets);
        self.stretch.work = None;
        // The fold counts only the scopes that closed in it.
        self.scopes.still_open().for_each(|scope| self.loops.saw(&scope, now));
        // With `--from`, the stretch begins later, and has totals of its own.
        if self.stretch.from == 0 {
            self.stretch.start = Some(now);
        }
    }
}
