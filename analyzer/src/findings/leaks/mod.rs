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

use super::{Entry, Need};

pub(super) const ANALYSES: &[Entry] = &[
    Entry::of::<leak::Leaks>().needing(&[(&["collector_delay"], Need::Uses)]),
    Entry::of::<range_leak::RangeLeaks>(),
    Entry::of::<unfreed::Unfreed>()
        .needing(&[(&["unfreed_at_exit"], Need::DriverCalls), (&["unfreed_at_exit"], Need::Exit)]),
    Entry::of::<misuse::Misuse>()
        .needing(&[(&["invalid_free"], Need::DriverCalls), (&["use_after_free"], Need::Ops)]),
];
