//! Plays what a program asks of its pool on one model of the allocator.

use rustc_hash::FxHashMap;

use crate::frameworks::pytorch::allocator::{BlockId, Model, Request, Stats};

#[derive(Clone, Copy, Debug)]
pub(super) enum Action {
    Take {
        id: u64,
        request: Request,
    },
    /// `release` is the record from which the block can serve again, if another stream has it.
    Give {
        id: u64,
        release: Option<u64>,
    },
    /// Memory from the driver that is not this pool's.
    TakeOutside(u64),
    GiveOutside(u64),
    Flush,
    /// A private pool's owner is gone, and the cache was emptied.
    Abandon(u32),
    /// A request that failed in the recorded run, of the pool or of the driver. If the model serves
    /// it, it is freed at once, since what the program would have done with it is unknown.
    Attempt {
        request: Request,
        is_own: bool,
        was_caught: bool,
    },
}

/// How one model fared.
#[derive(Clone, Copy, Debug)]
pub(super) struct Outcome {
    pub stats: Stats,
    /// With the memory outside the pool, and the count of actions before it.
    pub peak_in_use: (u64, usize),
    /// The record and size of the request at which it ran out of memory, and stopped.
    pub failure: Option<(u64, u64)>,
}

pub(super) struct Runner {
    pub model: Model,
    pub live: FxHashMap<u64, BlockId>,
    outside: u64,
    actions: usize,
    peak_in_use: (u64, usize),
    failure: Option<(u64, u64)>,
}

impl Runner {
    pub fn new(model: Model) -> Self {
        let live = FxHashMap::default();
        Self { model, live, outside: 0, actions: 0, peak_in_use: (0, 0), failure: None }
    }

    /// Returns whether it is still going.
    pub fn apply(&mut self, seq: u64, action: &Action) -> bool {
        if self.failure.is_none() {
            self.model.advance(seq);
            self.failure = self.act(action).err().map(|size| (seq, size));
            self.note_peak();
            self.actions += 1;
        }
        self.failure.is_none()
    }

    pub fn outcome(&self) -> Outcome {
        Outcome { stats: self.model.stats(), peak_in_use: self.peak_in_use, failure: self.failure }
    }

    fn note_peak(&mut self) {
        let in_use = self.model.stats().allocated.saturating_add(self.outside);
        if in_use > self.peak_in_use.0 {
            self.peak_in_use = (in_use, self.actions);
        }
    }

    /// The error is the size that could not be had.
    fn act(&mut self, action: &Action) -> Result<(), u64> {
        let model = &mut self.model;
        match *action {
            // One that was adopted with its segment is there already.
            Action::Take { id, request } if request.size > 0 && !self.live.contains_key(&id) => {
                self.live.insert(id, model.allocate(&request).ok_or(request.size)?);
            }
            Action::Take { .. } => {}
            Action::Give { id, release } => match (self.live.remove(&id), release) {
                (Some(block), Some(release)) => model.free_at(block, release),
                (Some(block), None) => model.free(block),
                (None, _) => {}
            },
            Action::TakeOutside(size) => {
                self.outside = self.outside.saturating_add(size);
                model.set_outside(self.outside).then_some(()).ok_or(size)?;
            }
            Action::GiveOutside(size) => {
                self.outside = self.outside.saturating_sub(size);
                model.set_outside(self.outside);
            }
            Action::Flush => model.flush(),
            Action::Abandon(private) => {
                model.abandon(private);
                model.flush();
            }
            Action::Attempt { request, is_own, was_caught } => {
                let is_met =
                    if is_own { self.try_own(&request) } else { self.try_outside(request.size) };
                (is_met || was_caught).then_some(()).ok_or(request.size)?;
            }
        }
        Ok(())
    }

    fn try_own(&mut self, request: &Request) -> bool {
        let Some(block) = self.model.allocate(request) else { return false };
        self.note_peak();
        self.model.free(block);
        true
    }

    fn try_outside(&mut self, size: u64) -> bool {
        self.model.set_outside(self.outside.saturating_add(size))
            & self.model.set_outside(self.outside)
    }
}
