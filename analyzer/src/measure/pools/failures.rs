//! Tells a request that finally failed from one that a retry satisfied.

use memtrace_format::{Alloc, CallOom, PoolId, ScopeSource, StackId, TensorOom};
use rustc_hash::FxHashMap;

use super::rules::RulesOf;
use crate::replay::{Account, LayerIndex, Point, Replay, ScopeCall, ScopeId, ShapeIndex, Trace};

#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub at: Point,
    pub account: Account,
    /// `None` for a call that allocates nothing by name.
    pub size: Option<u64>,
    pub call: Option<String>,
    pub stack: StackId,
    pub scope: ScopeId,
    pub stream: u64,
    /// What the tensor would have been.
    pub tensor: (ShapeIndex, LayerIndex),
    /// Set when a framework's allocator gave up, and not a call to the driver.
    pub pool: Option<PoolId>,
    /// What the driver refused. A pool that stops at a limit of its own never asks it.
    pub refused: Option<u64>,
    pub in_capture: bool,
    pub unrecorded: Unrecorded,
    /// The process went on working.
    pub survived: bool,
    /// It seemed to, but only because the error had yet to be raised.
    pub is_deferred: bool,
    /// How often this stack failed. The other fields are those of the last time.
    pub count: u64,
    tid: u32,
    /// The most that one later call of its scope has allocated.
    later_call: Option<u64>,
}

/// Bytes of a device that no recorded call explains.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Unrecorded {
    /// By the latest reading.
    pub all: Option<u64>,
    /// What the driver's own pools have reserved, and not handed out.
    pub in_driver_pools: u64,
}

/// A refusal by the driver that its thread may yet retry.
struct Pending {
    failure: Failure,
    /// The thread has launched a kernel since, so it went on without the memory.
    moved_on: bool,
    satisfied: bool,
}

#[derive(Default)]
pub(crate) struct Failures {
    by_stack: FxHashMap<(Account, StackId), Failure>,
    pending: FxHashMap<u32, Pending>,
    /// Some failure has had no work after it yet.
    is_waiting: bool,
}

impl Failures {
    pub fn iter(&self) -> impl Iterator<Item = &Failure> {
        self.by_stack.values()
    }

    pub fn on(&self, dev: u32) -> impl Iterator<Item = &Failure> {
        self.iter().filter(move |failure| failure.account == Account::Device(dev))
    }

    /// The last failure on a device, if no work followed it.
    pub fn fatal_on(&self, dev: u32) -> Option<&Failure> {
        self.on(dev).filter(|failure| !failure.survived).max_by_key(|failure| failure.at)
    }

    pub(super) fn refused(&mut self, alloc: &Alloc, unrecorded: Unrecorded, replay: &Replay) {
        let Some(account) = Account::of(alloc.kind, alloc.dev) else { return };
        self.settle(replay, |pending| pending.is_repeated_by(alloc.size));
        let (size, refused) = (Some(alloc.size), Some(alloc.size));
        let failure =
            Failure { size, refused, ..Failure::new(account, alloc.stack, unrecorded, replay) };
        let pending = Pending { failure, moved_on: false, satisfied: false };
        self.pending.insert(replay.tid, pending);
        self.is_waiting = true;
    }

    pub(super) fn granted(&mut self, size: u64, replay: &Replay) {
        match self.pending.get_mut(&replay.tid) {
            Some(pending) if pending.is_repeated_by(size) => pending.satisfied = true,
            Some(_) => self.settle(replay, |_| false),
            None => {}
        }
    }

    /// Returns whether the pool got this tensor only after a refusal.
    pub(super) fn served(&mut self, replay: &Replay) -> bool {
        let was_retried = self.pending.get(&replay.tid).map(|pending| pending.satisfied);
        if was_retried.is_some() {
            self.settle(replay, |_| false);
        }
        was_retried == Some(true)
    }

    /// Whether this thread is between a refusal and its outcome.
    pub(super) fn is_retrying(&self, replay: &Replay) -> bool {
        let pending = self.pending.get(&replay.tid);
        pending.is_some_and(|it| !it.satisfied && !it.moved_on)
    }

    pub(super) fn pool_gave_up(
        &mut self,
        oom: &TensorOom,
        unrecorded: Unrecorded,
        replay: &Replay,
    ) {
        let last = self.is_retrying(replay).then(|| self.pending.remove(&replay.tid)).flatten();
        self.settle(replay, |_| false);
        self.add(Failure {
            size: Some(oom.size),
            stream: oom.stream.0,
            tensor: (replay.shapes.of_id(oom.shape), replay.layers.of_id(oom.layer)),
            pool: Some(oom.pool),
            refused: last.and_then(|pending| pending.failure.refused),
            ..Failure::new(Account::Device(oom.dev), oom.stack, unrecorded, replay)
        });
    }

    pub(super) fn call_failed(&mut self, oom: &CallOom, unrecorded: Unrecorded, replay: &Replay) {
        let failure = Failure::new(Account::Device(oom.dev), oom.stack, unrecorded, replay);
        self.add(Failure { call: Some(oom.call.clone()), ..failure });
    }

    /// A reading that is taken right after a refusal belongs to it.
    pub(super) fn read(&mut self, dev: u32, unrecorded: u64, replay: &Replay) {
        let is_retrying = self.is_retrying(replay);
        let pending = self.pending.get_mut(&replay.tid).filter(|_| is_retrying);
        if let Some(pending) = pending.filter(|it| it.failure.account == Account::Device(dev)) {
            pending.failure.unrecorded.all = Some(unrecorded);
        }
    }

    #[inline]
    pub(super) fn launched(&mut self, replay: &Replay) {
        if let Some(pending) = self.pending.get_mut(&replay.tid) {
            pending.moved_on = true;
        }
    }

    /// Threads that serve other devices go on for a while after one of them has died.
    #[inline]
    pub(super) fn worked(&mut self, dev: u32, replay: &Replay) {
        if !self.is_waiting {
            return;
        }
        let pending = self.pending.values_mut().map(|pending| &mut pending.failure);
        self.is_waiting = false;
        for failure in self.by_stack.values_mut().chain(pending) {
            let is_elsewhere = failure.account.device().is_some_and(|own| own != dev);
            failure.survived |= failure.tid == replay.tid || !is_elsewhere;
            self.is_waiting |= !failure.survived;
        }
    }

    #[inline]
    pub(super) fn called(&mut self, call: &ScopeCall) {
        for failure in self.by_stack.values_mut() {
            if failure.scope == call.scope && failure.at < call.start {
                failure.later_call = failure.later_call.max(Some(call.allocated));
            }
        }
    }

    pub(super) fn finish(&mut self, trace: &Trace, rules: RulesOf) {
        let mut unmet: Vec<_> = self.pending.drain().filter(|(_, it)| !it.satisfied).collect();
        unmet.sort_by_key(|(_, pending)| pending.failure.at);
        unmet.into_iter().for_each(|(_, pending)| self.add(pending.failure));

        // Work between the last failure and an exit with an error, short of a step, is clean-up.
        let has_failed = trace.health.exited_with_error;
        let last = self.by_stack.values_mut().max_by_key(|failure| failure.at);
        if let Some(last) =
            last.filter(|it| has_failed && trace.steps.of(it.at.seq) >= trace.steps.last)
        {
            last.survived = false;
        }

        // Until a deferred error is raised, the loop goes on with all that needs no failed result.
        for failure in self.by_stack.values_mut().filter(|failure| failure.survived) {
            failure.is_deferred = failure.pool.is_some_and(|id| rules(trace, id).defers_errors)
                && trace.scopes.get(failure.scope).source == ScopeSource::Execution
                && failure.later_call.map_or(has_failed, |allocated| allocated == 0);
            failure.survived = !failure.is_deferred;
        }
    }

    /// Ends the thread's pending refusal, as a failure unless it was met or is being tried again.
    fn settle(&mut self, replay: &Replay, is_retry: impl Fn(&Pending) -> bool) {
        let pending = self.pending.remove(&replay.tid);
        if let Some(pending) = pending.filter(|it| !it.satisfied && !is_retry(it)) {
            self.add(pending.failure);
        }
    }

    fn add(&mut self, mut failure: Failure) {
        self.is_waiting |= !failure.survived;
        let key = (failure.account, failure.stack);
        failure.count += self.by_stack.get(&key).map_or(0, |earlier| earlier.count);
        self.by_stack.insert(key, failure);
    }
}

impl Pending {
    fn is_repeated_by(&self, size: u64) -> bool {
        self.failure.size == Some(size) && !self.moved_on
    }
}

impl Failure {
    pub fn counted(&self, count: u64) -> Self {
        Self { count, ..self.clone() }
    }

    fn new(account: Account, stack: StackId, unrecorded: Unrecorded, replay: &Replay) -> Self {
        Self {
            at: replay.now(),
            account,
            size: None,
            call: None,
            stack,
            scope: replay.scope(),
            stream: 0,
            tensor: Default::default(),
            pool: None,
            refused: None,
            in_capture: replay.is_capturing(),
            unrecorded,
            survived: false,
            is_deferred: false,
            count: 1,
            tid: replay.tid,
            later_call: None,
        }
    }
}
