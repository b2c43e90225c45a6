//! The Leaks family: memory that piles up, and frees that go wrong.

mod candidate;
mod collector_delay;
mod leak;
mod misuse;
mod range_leak;
#[cfg(test)]
mod tests;
mod unfreed;

pub(super) use leak::Config;
pub(crate) use leak::accumulations;

use super::{Entry, Kind, Need};
use crate::replay::Account;

pub(super) const ENTRY: Entry = Entry::of::<leak::Leaks>()
    .needing(&[(&[Kind::CollectorDelay], Need::Uses), (&[Kind::Leak], Need::PoolContents)]);

pub(super) const ANALYSES: &[Entry] = &[
    ENTRY,
    Entry::of::<range_leak::RangeLeaks>(),
    Entry::of::<unfreed::Unfreed>().needing(&[
        (&[Kind::UnfreedAtExit], Need::DriverCalls),
        (&[Kind::UnfreedAtExit], Need::Exit),
    ]),
    Entry::of::<misuse::Misuse>()
        .needing(&[(&[Kind::InvalidFree], Need::DriverCalls), (&[Kind::UseAfterFree], Need::Ops)]),
];

fn memory_word(account: Account) -> &'static str {
    match account {
        Account::Device(_) => "",
        Account::Managed => " of managed memory",
        Account::Pinned => " of pinned host memory",
    }
}
