//! The rules of memory, written once: which blocks are live, which are a pool's segments, and what
//! they add up to.
//!
//! The shim's fold and the analyzer's replay each own a `State`, give every record to `apply`, and
//! hear what it did as a `Listener`.

mod accounts;
mod driver;
mod ledger;
mod listener;
pub mod misuse;
mod rules;
mod state;
mod teardown;
mod tensors;
mod vacancies;

pub use accounts::{Account, AccountTotals, Accounts, InUse, Point, PoolTotals, Tally};
pub use listener::{Change, End, Listener, Peak, Request};
pub use state::{Block, Entry, Role, State};
pub use teardown::Teardown;
pub use vacancies::Home;

use crate::Record;

/// Applies a record as of `State::now`. Records that are not about memory change nothing.
#[inline]
pub fn apply(listener: &mut impl Listener, record: &Record) {
    match record {
        Record::Tensor(tensor) => tensors::allocate(listener, tensor),
        Record::TensorFree(free) => tensors::free(listener, free),
        Record::Alloc(alloc) if alloc.status == 0 => driver::allocate(listener, alloc),
        Record::Free(free) if free.status == 0 => driver::free(listener, free),
        _ => apply_rare(listener, record),
    }
}

#[inline(never)]
fn apply_rare(listener: &mut impl Listener, record: &Record) {
    match record {
        Record::Map(map) => driver::map(listener, map),
        Record::Unmap(unmap) => driver::unmap(listener, unmap),
        Record::Retain(retain) => driver::retain(listener, retain.handle),
        Record::Export(export) => driver::export(listener, export.ptr),
        Record::Context(context) if !context.open => driver::end_context(listener, context),
        Record::Backing(backing) => tensors::apply_backing(listener, backing),
        _ => listener.state().note(record),
    }
}
