//! Follows scopes while they are open, and counts them once they have closed.

use rustc_hash::FxHashMap;

use super::kept::{KeptRecords, Serial};
use super::series::Series;
use crate::MOST_OPEN_SCOPES;
use crate::{FoldedScope, Handle, Nanos, Scope, ScopeOp, ScopeSource, StackId, is_optimizer_step};

/// Past this many, only an optimizer's scopes and the user's own get a count.
const MOST_COUNTED: usize = 128;

/// An open backward pass. Its stack completes those of the autograd thread.
#[derive(Clone, Copy)]
pub(super) struct Backward {
    pub life: Serial,
    pub stack: StackId,
}

struct Open {
    life: Serial,
    tid: u32,
    scope: Scope,
}

type Key = (ScopeSource, ScopeOp, Handle, String, StackId);

#[derive(Default)]
pub(super) struct Scopes {
    open: Vec<Open>,
    counted: Vec<(FoldedScope, Series<u64>)>,
    by_key: FxHashMap<Key, usize>,
}

impl Scopes {
    pub(super) fn row_count(&self) -> usize {
        self.counted.len()
    }

    pub(super) fn any(&self) -> bool {
        !self.open.is_empty() || !self.counted.is_empty()
    }

    /// The oldest open backward pass or execution, if it is another thread's.
    pub(super) fn backward_elsewhere(&self, tid: u32) -> Option<Backward> {
        let open = self.open.iter().find(|open| open.scope.source.has_workers())?;
        (open.tid != tid).then_some(Backward { life: open.life, stack: open.scope.stack })
    }

    pub(super) fn apply(&mut self, scope: Scope, now: Nanos, kept: &mut KeptRecords) {
        let tid = kept.tid();
        let opener = match scope.op {
            ScopeOp::Mark => return self.count(scope, now),
            ScopeOp::Push | ScopeOp::Start => {
                if self.open.len() == MOST_OPEN_SCOPES {
                    kept.discard(self.open.remove(0).life);
                }
                return self.open.push(Open { life: kept.begin(scope.clone().into()), tid, scope });
            }
            ScopeOp::Pop => ScopeOp::Push,
            ScopeOp::End => ScopeOp::Start,
        };
        let closes = |open: &Open| {
            (open.scope.op, open.scope.source, open.scope.id) == (opener, scope.source, scope.id)
                && (opener == ScopeOp::Start || open.tid == tid)
        };
        if let Some(index) = self.open.iter().rposition(closes) {
            let open = self.open.remove(index);
            kept.end(open.life, || scope.into());
            self.count(open.scope, now);
        }
    }

    fn count(&mut self, scope: Scope, now: Nanos) {
        let Scope { t: first, stack, op, source, id, name } = scope;
        let id = if op == ScopeOp::Push { id } else { Handle(0) };
        let key = (source, op, id, name.replace(|c: char| c.is_ascii_digit(), ""), stack);
        let index = self.by_key.get(&key).copied().unwrap_or(self.counted.len());
        if index == self.counted.len() {
            let states_steps = source == ScopeSource::User || is_optimizer_step(&name);
            if index >= if states_steps { 2 * MOST_COUNTED } else { MOST_COUNTED } {
                return;
            }
            let row = FoldedScope { stack, op, source, id, name, first, ..Default::default() };
            self.counted.push((row, Series::default()));
            self.by_key.insert(key, index);
        }
        let (row, counts) = &mut self.counted[index];
        row.last = now;
        *counts.at(now, 0, u64::saturating_add) += 1;
    }

    pub(super) fn totals(&self, t: Nanos) -> impl Iterator<Item = FoldedScope> {
        self.counted.iter().map(move |(row, counts)| FoldedScope {
            t,
            counts: counts.until(t, 0, u64::saturating_add),
            ..row.clone()
        })
    }
}
