//! The Leaks family: memory that piles up, and frees that go wrong.

mod advice;
mod case;
mod growth;
mod leak;
mod misuse;
mod range_leak;
mod survivors;
#[cfg(test)]
mod tests;
mod unfreed;
mod windows;

pub(crate) use growth::rising_from;

use super::Entry;

pub(super) const ANALYSES: &[Entry] = &[
    Entry::of::<leak::Leaks>(),
    Entry::of::<range_leak::RangeLeaks>(),
    Entry::of::<unfreed::Unfreed>(),
    Entry::of::<misuse::Misuse>(),
];
