//! The stacks that one lane has defined.
//!
//! A lane *retires* those that it has not used for a whole era of new stacks, so that a log at its
//! budget can drop them. Most programs never finish the first era.

use memtrace_format::{CodeId, Place, Retired, Stack, StackId};
use rustc_hash::FxHashMap;

use super::digest::Digest;
use crate::log::{Writer, ids};

/// Counted in eras since its last use.
const RETIRED_AT: u8 = 2;
/// Until then a stack that comes back has its old id, and so adds to its old totals.
const FORGOTTEN_AT: u8 = 8;
/// This keeps a `retired` line within the smallest extent.
const MOST_IN_A_RECORD: usize = 256;

#[derive(Default)]
pub(super) struct Known {
    /// Each with the eras since its last use.
    all: FxHashMap<Digest, (StackId, u8)>,
    /// The last answer for each native stack. A loop reads this in order, and `all` at random.
    recent: Vec<Option<(Digest, StackId)>>,
    /// Those that the end of this era will retire, though they are no longer in `all`.
    stale: Vec<StackId>,
    era: u64,
}

impl Known {
    /// `frames` is asked only if the stack has to be written.
    #[inline(always)]
    pub(super) fn id(
        &mut self,
        digest: Digest,
        slot: usize,
        log: &mut Writer,
        frames: impl FnOnce(&mut Writer) -> Vec<(CodeId, Place)>,
    ) -> StackId {
        if let Some(&Some((seen, id))) = self.recent.get(slot)
            && seen == digest
        {
            return id;
        }
        let id = match self.all.get(&digest) {
            Some(&(id, 0)) => id,
            _ => self.renew(digest, log, frames),
        };
        self.recent.resize(self.recent.len().max(slot + 1), None);
        self.recent[slot] = Some((digest, id));
        id
    }

    #[inline(always)]
    pub(super) fn expect(&self, slot: usize) {
        crate::prefetch::prefetch(self.recent.as_ptr().wrapping_add(slot), size_of::<Digest>());
    }

    /// For when the same addresses may be other code.
    #[cold]
    pub(super) fn forget_all(&mut self) {
        let in_use = self.all.drain().filter(|(_, (_, age))| *age < RETIRED_AT);
        self.stale.extend(in_use.map(|(_, (id, _))| id));
        self.recent.clear();
    }

    #[cold]
    #[inline(never)]
    fn renew(
        &mut self,
        digest: Digest,
        log: &mut Writer,
        frames: impl FnOnce(&mut Writer) -> Vec<(CodeId, Place)>,
    ) -> StackId {
        let (id, era) = match self.all.get(&digest).copied() {
            Some((id, age)) => {
                if age >= RETIRED_AT && id != StackId::NONE {
                    let frames = frames(log);
                    log.write(&Stack { id, frames });
                }
                (id, self.era)
            }
            None => match frames(log) {
                frames if frames.is_empty() => (StackId::NONE, self.era),
                frames => {
                    let id = ids::stack();
                    (id, log.write_new_stack(&Stack { id, frames }))
                }
            },
        };
        if std::mem::replace(&mut self.era, era) != era {
            self.end_era(log);
        }
        self.all.insert(digest, (id, 0));
        id
    }

    fn end_era(&mut self, log: &mut Writer) {
        let mut retired = std::mem::take(&mut self.stale);
        self.all.retain(|_, (id, age)| {
            *age += 1;
            retired.extend((*age == RETIRED_AT).then_some(*id));
            *age < FORGOTTEN_AT
        });
        self.recent.clear();
        retired.retain(|&id| id != StackId::NONE);
        for stacks in retired.chunks(MOST_IN_A_RECORD) {
            log.write(&Retired { stacks: stacks.into() });
        }
    }
}
