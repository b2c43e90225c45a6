//! Recognises a stack that has been walked before, without walking it.
//!
//! A walk is a chain of lookups, each waiting for the one before. But which word of the stack it
//! reads next depends only on the words so far. So the memo keeps each walk's words, and compares
//! them with the stack all at once. Where one differs, it leads to the walks that go on from there.

use rustc_hash::FxHashMap;

use super::thread_stack::ThreadStack;
use crate::stack::digest::Digest;

/// `alloca` can give one call path any number of shapes, so the memo starts again at 2 MiB.
const MOST_WORDS: usize = 1 << 18;

const WORD: usize = size_of::<usize>();
const VALUE_BITS: u32 = 48;
const VALUE: u64 = (1 << VALUE_BITS) - 1;

/// A word that decided a walk: its place in words above the stack pointer, and its value.
#[derive(Clone, Copy)]
struct Word(u64);

impl Word {
    fn new(offset: usize, stack: &ThreadStack) -> Option<Self> {
        let place = u16::try_from(offset / WORD).ok().filter(|_| offset.is_multiple_of(WORD))?;
        let mut word = Self(u64::from(place) << VALUE_BITS);
        word.0 |= word.now(stack)?;
        Some(word)
    }

    /// What is in its place now. The higher bits of an address are at most a signature.
    #[inline(always)]
    fn now(self, stack: &ThreadStack) -> Option<u64> {
        Some(stack.read(stack.low() + (self.0 >> VALUE_BITS) as usize * WORD)? as u64 & VALUE)
    }
}

/// The index of a word and another value that was found in its place. `ROOT` goes with the depth.
type Fork = (u32, u64);
const ROOT: u32 = u32::MAX;

/// The words of one walk, from where it left the others.
struct Branch {
    start: u32,
    end: u32,
    digest: Digest,
}

/// Where a new walk leaves the known ones, and after how many words.
pub(super) struct Unknown(Fork, usize);

#[derive(Default)]
pub(super) struct Memo {
    words: Vec<Word>,
    branches: FxHashMap<Fork, Branch>,
}

impl Memo {
    /// `stack` starts at the stack pointer, which must always be that of the same function.
    #[inline(always)]
    pub(super) fn find(&self, stack: &ThreadStack) -> Result<Digest, Unknown> {
        let (mut fork, mut seen) = ((ROOT, stack.length() as u64), 0);
        loop {
            let branch = self.branches.get(&fork).ok_or(Unknown(fork, seen))?;
            let words = &self.words[branch.start as usize..branch.end as usize];
            let differs = |word: &Word| word.now(stack) != Some(word.0 & VALUE);
            let Some(index) = words.iter().position(differs) else { return Ok(branch.digest) };
            fork = (branch.start + index as u32, words[index].now(stack).unwrap_or(u64::MAX));
            seen += index + 1;
        }
    }

    /// `addresses` are those of the words that decided the walk, in its order.
    pub(super) fn add(
        &mut self,
        at: Unknown,
        addresses: &[usize],
        stack: &ThreadStack,
        digest: Digest,
    ) {
        if self.words.len() + self.branches.len() > MOST_WORDS {
            return *self = Self::default();
        }
        let (Unknown(fork, seen), start) = (at, self.words.len());
        let Some(addresses) = addresses.get(seen..) else { return };
        self.words.extend(addresses.iter().map_while(|at| Word::new(at - stack.low(), stack)));
        if self.words.len() - start == addresses.len() {
            let (start, end) = (start as u32, self.words.len() as u32);
            self.branches.insert(fork, Branch { start, end, digest });
        } else {
            self.words.truncate(start);
        }
    }
}
