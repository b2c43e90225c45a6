//! Finds stale kernel arguments: words that point into a block which the launch may not use.
//!
//! An unchanged word may be left over from before the block was allocated. But in a steady loop
//! each new block gets the previous one's address, and the same word is then a real use. So a word
//! is stale only once the kernel has been launched with it while no block was there.

use memtrace_format::{Address, KernelId, Launch, StackId};
use rustc_hash::FxHashMap;

use super::{Block, Mode};

#[derive(Default)]
pub(super) struct Arguments {
    latest: FxHashMap<KernelId, Words>,
    /// Kept for its capacity.
    scratch: Vec<Word>,
}

/// One launch's words: the changed ones and then the unchanged, each sorted by address.
#[derive(Default)]
struct Words {
    all: Vec<Word>,
    changed: usize,
}

#[derive(Clone, Copy)]
struct Word {
    ptr: Address,
    is_stale: bool,
    /// The stack of the last block that it was a use of.
    owner: Option<StackId>,
}

impl Words {
    fn find(&self, ptr: Address) -> Option<Word> {
        let (changed, unchanged) = self.all.split_at(self.changed);
        let search = |run: &[Word]| Some(run[run.binary_search_by_key(&ptr, |it| it.ptr).ok()?]);
        search(unchanged).or_else(|| search(changed))
    }
}

impl Arguments {
    /// Visits each word for which `block_at` finds a block, with what that found and how it counts.
    #[inline]
    pub fn judge<'a, T>(
        &mut self,
        launch: &Launch,
        block_at: impl Fn(Address) -> Option<(T, &'a Block)>,
        mut visit: impl FnMut(Address, T, Mode),
    ) {
        let mut is_first = false;
        let latest = self.latest.entry(launch.kernel).or_insert_with(|| {
            is_first = true;
            Words::default()
        });
        let changed = launch.ptrs.len().saturating_sub(launch.unchanged as usize);
        self.scratch.clear();
        for (index, &ptr) in launch.ptrs.iter().enumerate() {
            let fresh = Word { ptr, is_stale: false, owner: None };
            // A folded log may lack the launch before its first.
            let mut word = match index < changed || is_first {
                true => fresh,
                // The shim leaves out a word that lies in no memory that the GPU has ever had.
                false => latest.find(ptr).unwrap_or(Word { is_stale: true, ..fresh }),
            };
            if let Some((found, block)) = block_at(ptr) {
                // If the same stack allocated here again, the word is a real use again.
                word.is_stale &= word.owner != Some(block.stack());
                if !word.is_stale {
                    word.owner = Some(block.stack());
                }
                let is_torn = launch.doubtful.contains(&ptr) && block.address() != Some(ptr);
                visit(
                    ptr,
                    found,
                    if word.is_stale || is_torn { Mode::Doubtful } else { Mode::Inferred },
                );
            } else {
                word.is_stale = true;
            }
            self.scratch.push(word);
        }
        if !launch.blind {
            std::mem::swap(&mut latest.all, &mut self.scratch);
            latest.changed = changed;
        }
    }
}
