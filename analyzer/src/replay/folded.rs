//! The early part of a log that outgrew its budget: a subset of its blocks, and exact totals.

use std::collections::BTreeMap;

use memtrace_format::{Folded, FoldedAccount, FoldedKernel, FoldedScope, FoldedStack, Nanos};
use rustc_hash::FxHashMap;

use super::{Account, Amount, Point, Replay};

#[derive(Default)]
pub(crate) struct Fold {
    /// Where full detail begins. `None` while the thinned records are being read.
    pub(super) end: Option<Point>,
    /// The length of each window below. The first starts at time 0.
    pub window: Nanos,
    /// The least and the most demand in each window.
    pub demand: BTreeMap<Account, Vec<(u64, u64)>>,
    /// By row of the usages, the least that was live in each window.
    lows: FxHashMap<usize, Vec<Amount>>,
    pub(super) scopes: Vec<FoldedScope>,
    has_totals: bool,
}

impl Fold {
    pub fn end(&self) -> Point {
        self.end.unwrap_or_default()
    }

    /// The least that a row of the usages held in `from..to`, where its blocks do not show that.
    pub fn floor(&self, row: usize, from: Nanos, to: Nanos) -> Option<Amount> {
        let window = |t: Nanos| (t / self.window.max(1)) as usize;
        let lows = self.lows.get(&row)?.iter().take(window(to) + 1).skip(window(from));
        lows.copied()
            .reduce(|a, b| Amount { bytes: a.bytes.min(b.bytes), blocks: a.blocks.min(b.blocks) })
    }
}

impl Point {
    /// In a folded log most records are gone, so `seq` follows the clock and not their count.
    pub fn in_fold(t: Nanos) -> Self {
        Self { seq: t, t }
    }
}

impl Replay {
    pub(super) fn is_thinned(&self) -> bool {
        self.fold.as_ref().is_some_and(|fold| fold.end.is_none())
    }

    pub(super) fn begin_fold(&mut self) {
        (self.fold, self.start) = (Some(Fold::default()), None);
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
        self.fold_totals().demand.insert(account, folded.demand.clone());
        let totals = self.totals.account(account);
        (totals.driver.allocations, totals.driver.frees) = (folded.allocations, folded.frees);
        if folded.tensors > 0 {
            let pool = totals.pool.get_or_insert_default();
            (pool.tensors.allocations, pool.tensors.frees) = (folded.tensors, folded.tensor_frees);
            pool.reserved = folded.reserved.unwrap_or(pool.reserved);
            // The last tensor that was kept need not be the last that there was.
            pool.reserved_count.stated = folded.stated;
        }
    }

    pub(super) fn fold_stack(&mut self, folded: &FoldedStack) {
        let Some(account) = Account::of(folded.kind, folded.dev) else { return };
        self.fold_totals();
        let stack = self.stacks.whole(folded.stack, folded.backward);
        let amount = Amount { bytes: folded.bytes, blocks: folded.blocks };
        let span = (Point::in_fold(folded.first), Point::in_fold(folded.last));
        let row = self.usages.add_past(stack, account, amount, folded.dur, span);
        if !folded.lows.is_empty() {
            let lows = self.fold_totals().lows.entry(row).or_default();
            lows.resize(lows.len().max(folded.lows.len()), Amount::default());
            lows.iter_mut()
                .zip(&folded.lows)
                .for_each(|(low, &(bytes, blocks))| *low += Amount { bytes, blocks });
        }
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
        let now = self.now;
        let fold = self.fold_totals();
        (fold.end, fold.window) = (Some(now), folded.window);
        let (totals, health) = (&mut self.totals, &mut self.health);
        (totals.launches, totals.blind_launches) = (folded.launches, folded.blind_launches);
        (totals.copies, totals.sets) = (folded.copies, folded.sets);
        (health.unknown_frees, health.missed_frees) = (folded.unknown_frees, folded.missed_frees);
        self.work = None;
        // The fold counts only the scopes that closed in it.
        self.scopes.still_open().for_each(|scope| self.loops.saw(&scope, now));
        // With `--from`, the stretch begins later, and has totals of its own.
        if self.from == 0 {
            self.start = Some(now);
        }
    }
}
