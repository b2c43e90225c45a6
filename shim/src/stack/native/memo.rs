//! Recognises a stack that has been walked before, without walking it.
//!
//! A walk is a chain of lookups, each waiting for the one before. But which word of the stack it
//! reads next depends only on the words so far. So the memo keeps each walk's words, and compares
//! them with the stack all at once. It first tries the walk that came next last time, since programs
//! loop. Otherwise, a word that differs leads to the walks that go on from there.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::Identity;
use super::thread_stack::ThreadStack;
use crate::prefetch::prefetch;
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

struct Walk {
    digest: Digest,
    /// Of the stack, in bytes.
    depth: usize,
    words: Range<u32>,
    /// The walk that followed this one last time, and a copy of its `words` to prefetch them by.
    next: (u32, Range<u32>),
}

/// Where a new walk leaves the known ones.
pub(super) struct Unknown(Fork);

#[derive(Default)]
pub(super) struct Memo {
    words: Vec<Word>,
    walks: Vec<Walk>,
    forks: FxHashMap<Fork, u32>,
    last: u32,
}

impl Memo {
    /// `stack` starts at the stack pointer, which must always be that of the same function.
    #[inline(always)]
    pub(super) fn find(&mut self, stack: &ThreadStack) -> Result<Identity, Unknown> {
        if let Some(&Walk { next: (next, _), .. }) = self.walks.get(self.last as usize) {
            let walk = &self.walks[next as usize];
            if walk.depth == stack.length() && self.difference(walk.words.clone(), stack).is_none()
            {
                return Ok(self.arrive(next));
            }
        }
        self.search(stack)
    }

    #[inline(never)]
    fn search(&mut self, stack: &ThreadStack) -> Result<Identity, Unknown> {
        let (mut fork, mut seen) = ((ROOT, stack.length() as u64), 0);
        loop {
            let number = *self.forks.get(&fork).ok_or(Unknown(fork))?;
            let Range { start, end } = self.walks[number as usize].words;
            let Some(index) = self.difference(start + seen..end, stack) else {
                return Ok(self.arrive(number));
            };
            fork = (index, self.words[index as usize].now(stack).unwrap_or(u64::MAX));
            seen = index - start + 1;
        }
    }

    /// The index of the first of these words that is not on the stack.
    #[inline(always)]
    fn difference(&self, Range { start, end }: Range<u32>, stack: &ThreadStack) -> Option<u32> {
        let differs = |word: &Word| word.now(stack) != Some(word.0 & VALUE);
        let position = self.words[start as usize..end as usize].iter().position(differs)?;
        Some(start + position as u32)
    }

    #[inline(always)]
    fn arrive(&mut self, number: u32) -> Identity {
        let Walk { digest, ref words, .. } = self.walks[number as usize];
        self.walks[self.last as usize].next = (number, words.clone());
        self.last = number;
        let (next, ref words) = self.walks[number as usize].next;
        prefetch(&self.walks[next as usize], size_of::<Walk>());
        prefetch(self.words.as_ptr().wrapping_add(words.start as usize), words.len() * WORD);
        Identity { digest, slot: number as usize, next_slot: next as usize }
    }

    /// `addresses` are those of the words that decided the walk, in its order.
    pub(super) fn add(
        &mut self,
        at: Unknown,
        addresses: &[usize],
        stack: &ThreadStack,
        digest: Digest,
    ) {
        if self.words.len() > MOST_WORDS {
            return *self = Self::default();
        }
        let (start, number) = (self.words.len(), self.walks.len() as u32);
        self.words.extend(
            addresses.iter().map_while(|at| Word::new(at.checked_sub(stack.low())?, stack)),
        );
        if self.words.len() - start < addresses.len() {
            return self.words.truncate(start);
        }
        let words = start as u32..self.words.len() as u32;
        let next = (number, words.clone());
        self.walks.push(Walk { digest, depth: stack.length(), words, next });
        self.forks.insert(at.0, number);
        self.arrive(number);
    }
}
