//! The live blocks of one process, and the ways to find them.

use std::cell::Cell;
use std::ops::{Index, IndexMut};

use super::accounts::{Account, Accounts, Point};
use super::ledger::Ledger;
use super::vacancies::{Home, Vacancies};
use crate::collections::{FewMap, Ranges, Slab, Slot};
use crate::{Address, Memory, PoolId, Record};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Driver memory that the program uses as it is.
    Plain,
    /// Driver memory that a framework's pool is carved from.
    Segment,
    /// A block of such a pool.
    Tensor,
}

/// What the rules know of a block.
#[derive(Clone, Copy, Debug)]
pub struct Block {
    /// With `has_handle`, the handle.
    pub ptr: Address,
    pub size: u64,
    /// The bytes that have memory. Only a tensor that sleeps has fewer than `size`.
    pub backed: u64,
    pub dev: u32,
    pub kind: Memory,
    pub role: Role,
    /// That of a segment or a tensor.
    pub pool: PoolId,
    /// It is an array, or memory that has to be mapped.
    pub has_handle: bool,
    pub born_in_capture: bool,
    /// A tensor whose memory was unmapped under it, or a segment that was that memory.
    pub slept: bool,
    pub(super) was_mapped: bool,
    pub(super) is_live: bool,
}

impl Block {
    /// One past its last address.
    #[inline]
    pub fn end(&self) -> Address {
        Address(self.ptr.0.saturating_add(self.size))
    }

    /// Where it counts as in use. A segment or an import counts nowhere.
    #[inline]
    pub fn account(&self) -> Option<Account> {
        Account::of(self.kind, self.dev).filter(|_| self.role != Role::Segment)
    }

    /// The home of the tensors in a segment, or of a tensor itself.
    pub fn home(&self) -> Home {
        Home { kind: self.kind.of_tensors(), pool: self.pool }
    }

    #[inline]
    pub(super) fn holds(&self, start: Address, end: Address) -> bool {
        self.is_live && !self.has_handle && self.ptr <= start && end <= self.end()
    }
}

pub struct Entry<T> {
    pub block: Block,
    pub data: T,
}

/// Each block carries a `T` of the listener's.
pub struct State<T> {
    /// The owner sets it before each record.
    pub now: Point,
    pub accounts: Accounts,
    /// Successful frees of blocks that the log never saw allocated.
    pub unknown_frees: u64,
    /// Blocks whose address was handed out again with no free in the log.
    pub missed_frees: u64,
    pub(super) open_captures: u32,
    pub(super) blocks: Slab<Entry<T>>,
    pub(super) ledger: Ledger<Slot>,
    pub(super) driver_ranges: Ranges,
    pub(super) tensor_ranges: Ranges,
    pub(super) vacancies: Vacancies,
    pub(super) hints: Hints,
    /// Physical allocations made since the last other change of what is in use, each with the
    /// account's `last_rise` before it. That is restored if the page turns out to be a pool's.
    pub(super) new_pages: Vec<(Slot, Account, Point)>,
    /// The pools whose definitions give a kind of memory.
    pub(super) pool_kinds: FewMap<PoolId, Memory>,
    /// The records are a fold's subset, which states its vacancies and backings outright.
    pub(super) is_thinned: bool,
    /// The records are a framework's snapshot, in which every driver block is a segment.
    pub(super) is_snapshot: bool,
    pub(super) has_default_framework: bool,
}

impl<T> Default for State<T> {
    fn default() -> Self {
        Self {
            now: Point::default(),
            accounts: Accounts::default(),
            unknown_frees: 0,
            missed_frees: 0,
            open_captures: 0,
            blocks: Slab::default(),
            ledger: Ledger::default(),
            driver_ranges: Ranges::default(),
            tensor_ranges: Ranges::default(),
            vacancies: Vacancies::default(),
            hints: Hints::default(),
            new_pages: Vec::new(),
            pool_kinds: FewMap::default(),
            is_thinned: false,
            is_snapshot: false,
            has_default_framework: false,
        }
    }
}

impl<T> State<T> {
    /// The tensor, else the driver block that is no segment, in which an address lies.
    #[inline(always)]
    pub fn user_block_at(&self, ptr: Address) -> Option<Slot> {
        // Kernels name the same addresses again and again, and the search is most of their cost.
        let hint = self.hints.at(ptr);
        let holds = |Entry { block, .. }: &Entry<T>| {
            block.role != Role::Segment && block.holds(ptr, ptr) && ptr != block.end()
        };
        if self.blocks.get(hint.get()).is_some_and(holds) {
            return Some(hint.get());
        }
        self.search_user_block(ptr).inspect(|&slot| hint.set(slot))
    }

    fn search_user_block(&self, ptr: Address) -> Option<Slot> {
        let plain = || self.driver_block_at(ptr).filter(|&at| self[at].block.role == Role::Plain);
        self.tensor_ranges.containing(ptr).or_else(plain)
    }

    pub fn driver_block_at(&self, ptr: Address) -> Option<Slot> {
        self.driver_ranges.containing(ptr)
    }

    pub fn live_slots(&self) -> impl Iterator<Item = Slot> {
        self.blocks.slots().filter(|&slot| self[slot].block.is_live)
    }

    /// The address, size and home of each run of a pool's addresses that has no memory.
    pub fn vacancies(&self) -> impl ExactSizeIterator<Item = (Address, u64, Home)> {
        self.vacancies.runs()
    }

    #[inline]
    pub fn is_capturing(&self) -> bool {
        self.open_captures > 0
    }

    #[inline]
    pub fn is_thinned(&self) -> bool {
        self.is_thinned
    }

    #[inline]
    pub(super) fn new_block(&self, kind: Memory, dev: u32, ptr: Address, size: u64) -> Block {
        Block {
            ptr,
            size,
            backed: size,
            dev,
            kind,
            role: Role::Plain,
            pool: PoolId::DEFAULT,
            has_handle: false,
            born_in_capture: self.is_capturing(),
            slept: false,
            was_mapped: false,
            is_live: true,
        }
    }

    /// Takes in a record that touches no block.
    pub(super) fn note(&mut self, record: &Record) {
        match record {
            Record::Capture(capture) if capture.open => self.open_captures += 1,
            Record::Capture(_) => self.open_captures = self.open_captures.saturating_sub(1),
            Record::AddressFree(free) => self.vacancies.remove(free.ptr, free.size),
            Record::Vacancy(vacant) => {
                let home = Home { kind: vacant.kind.of_tensors(), pool: vacant.pool };
                self.vacancies.add(vacant.ptr, vacant.size, home);
            }
            Record::Pool(pool) => {
                pool.kind.into_iter().for_each(|it| *self.pool_kinds.get_or_default(pool.id) = it);
            }
            Record::Fact(fact) => {
                self.is_snapshot |= fact.is_snapshot();
                self.has_default_framework |= fact.shows_default_framework();
            }
            Record::Thinned(_) => self.is_thinned = true,
            Record::FoldedAccount(folded) => self.accounts.restore(folded),
            Record::Folded(folded) => {
                (self.unknown_frees, self.missed_frees) =
                    (folded.unknown_frees, folded.missed_frees);
                self.is_thinned = false;
            }
            _ => {}
        }
    }
}

impl<T> Index<Slot> for State<T> {
    type Output = Entry<T>;

    #[inline]
    fn index(&self, slot: Slot) -> &Entry<T> {
        &self.blocks[slot]
    }
}

impl<T> IndexMut<Slot> for State<T> {
    #[inline]
    fn index_mut(&mut self, slot: Slot) -> &mut Entry<T> {
        &mut self.blocks[slot]
    }
}

/// The slot that each address last led to. Its block may have died since.
pub(super) struct Hints(Box<[Cell<Slot>]>);

impl Default for Hints {
    fn default() -> Self {
        Self(vec![Cell::default(); 1 << Self::BITS].into())
    }
}

impl Hints {
    const BITS: u32 = 14;

    #[inline]
    pub fn at(&self, address: Address) -> &Cell<Slot> {
        &self.0[(address.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - Self::BITS)) as usize]
    }
}
