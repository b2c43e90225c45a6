//! Follows driver blocks from allocation to free.

mod misuses;
mod tensors;

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use self::misuses::{Access, Circumstances, Known, Misuses};
use self::tensors::LiveTensor;
use super::accounts::{Account, Accounts, Asker};
use super::lives::{Lives, Moment, Serial};
use super::scopes::Backward;
use crate::block_map::BlockMap;
use crate::ledger::{Ledger, Released, Taken};
use crate::pool::Vacancies;
use crate::{Address, Alloc, Context, Direction, Ending, Free, INVALID_VALUE, Map, Memory, Nanos};
use crate::{Record, StackId, TensorFree, Unmap, Vacancy};

/// Driver memory.
struct Block {
    kind: Memory,
    dev: u32,
    ptr: Address,
    size: u64,
    /// The number of the record that allocated it.
    born: u64,
    has_address: bool,
    /// `None` for a pool's segment, and for another owner's memory.
    usage: Option<usize>,
    is_segment: bool,
    /// It keeps the first tensor that landed in it.
    has_witness: bool,
    /// It was unmapped under live tensors.
    slept: bool,
    exported: bool,
}

#[derive(Default)]
pub(super) struct Blocks {
    ledger: Ledger<Serial>,
    driver: BlockMap<Serial, Block>,
    /// The size and block of each address range of driver memory.
    ranges: BTreeMap<Address, (u64, Serial)>,
    tensors: BTreeMap<Address, LiveTensor>,
    pub vacancies: Vacancies,
    pub unknown_frees: u64,
    pub missed_frees: u64,
    pub misuses: Misuses,
    pub circumstances: Circumstances,
}

/// How a block ended.
#[derive(Clone, Copy, Default)]
struct End {
    stack: StackId,
    dur: Nanos,
    /// It counts among the frees.
    counts: bool,
    with_context: bool,
}

impl End {
    fn freed(stack: StackId, dur: Nanos) -> Self {
        Self { stack, dur, counts: true, with_context: false }
    }
}

/// `Blocks` with what it updates.
struct Books<'a> {
    blocks: &'a mut Blocks,
    lives: &'a mut Lives,
    accounts: &'a mut Accounts,
    backward: Option<Backward>,
}

impl Blocks {
    pub(super) fn apply(
        &mut self,
        record: Record,
        backward: Option<Backward>,
        lives: &mut Lives,
        accounts: &mut Accounts,
    ) {
        let mut books = Books { blocks: self, lives, accounts, backward };
        match record {
            Record::Tensor(tensor) => books.tensor(tensor),
            Record::TensorFree(free) if books.blocks.tensors.contains_key(&free.ptr) => {
                books.bury_tensor(End::freed(free.stack, 0), free);
            }
            Record::TensorFree(_) => self.unknown_frees += 1,
            Record::Alloc(alloc) if alloc.status == 0 => books.allocate(alloc),
            Record::Free(free) if free.status == 0 => books.free(free),
            Record::Free(free)
                if free.status == INVALID_VALUE && !books.blocks.circumstances.is_exiting =>
            {
                books.refused(&free);
            }
            Record::Memcpy(copy) if !copy.captured => {
                let (stack, dev, direction, size) = (copy.stack, copy.dev, copy.dir, copy.size);
                books.access(Access { stack, dev, direction, size }, copy.src, false);
                books.access(Access { stack, dev, direction, size }, copy.dst, true);
            }
            Record::Memset(set) if !set.captured => {
                let (stack, dev, direction) = (set.stack, set.dev, Direction::OnDevice);
                books.access(Access { stack, dev, direction, size: set.size }, set.dst, true);
            }
            Record::End(end) => self.circumstances.is_exiting = end.how == Ending::Exit,
            Record::Unmap(unmap) => books.unmap(&unmap),
            Record::Map(map) => books.map(map),
            Record::AddressFree(free) => self.vacancies.remove(free.ptr, free.size),
            Record::Retain(ref retain) => {
                self.ledger.retain(retain.handle);
                if let Some(&life) = self.ledger.get(Memory::Physical, retain.handle) {
                    lives.extend(life, record, |_| false);
                }
            }
            Record::Export(ref export) => {
                let physical = self.ledger.get(Memory::Physical, export.ptr).copied();
                let life = physical.or_else(|| self.beneath(export.ptr, 1).next());
                if let Some((life, block)) =
                    life.and_then(|it| Some((it, self.driver.get_mut(&it)?)))
                    && !std::mem::replace(&mut block.exported, true)
                {
                    lives.extend(life, record, |_| false);
                }
            }
            _ => {}
        }
    }

    pub(super) fn end_context(&mut self, end: &Context, lives: &mut Lives, to: &mut Accounts) {
        let ended = self.ledger.end_context(end.dev, end.ctx);
        let gone: FxHashSet<_> = ended.iter().collect();
        let is_inside = |ptr: &Address| self.beneath(*ptr, 1).any(|life| gone.contains(&life));
        let tensors: Vec<_> = self.tensors.keys().copied().filter(is_inside).collect();
        let mut books = Books { blocks: self, lives, accounts: to, backward: None };
        let how = End { stack: end.stack, with_context: true, ..End::default() };
        for ptr in tensors {
            let free = TensorFree { t: end.t, dev: end.dev, ptr, ..Default::default() };
            books.bury_tensor(how, free);
        }
        ended.into_iter().for_each(|life| books.bury_implied(life, how));
    }

    /// The driver blocks that overlap a range.
    fn beneath(&self, ptr: Address, size: u64) -> impl Iterator<Item = Serial> {
        let below = self.ranges.range(..Address(ptr.0.saturating_add(size))).rev();
        let overlapping =
            below.take_while(move |(at, (size, _))| at.0.saturating_add(*size) > ptr.0);
        overlapping.map(|(_, (_, life))| *life)
    }
}

impl Books<'_> {
    fn allocate(&mut self, alloc: Alloc) {
        let backward = self.backward;
        let Alloc { kind, dev, ptr, size, stack, dur, .. } = alloc;
        // The older block's end must come before this record.
        let by_handle = kind == Memory::Physical || alloc.mappable;
        let older = self.blocks.ledger.get(if by_handle { Memory::Physical } else { kind }, ptr);
        let older = older.copied();
        if let Some(older) = older.filter(|_| !by_handle && kind != Memory::Imported) {
            self.blocks.missed_frees += 1;
            self.bury_implied(older, End::default());
        }
        let life = self.lives.begin(alloc.clone().into());
        if let (Taken::Again(_), Some(older)) = (self.blocks.ledger.allocate(&alloc, life), older) {
            self.lives.discard(life);
            return self.lives.extend(older, alloc.into(), |_| false);
        }
        let has_address = !by_handle && kind != Memory::Array;
        if has_address {
            self.blocks.ranges.insert(ptr, (size, life));
            self.blocks.vacancies.remove(ptr, size);
        }
        let usage = Account::of(kind, dev).map(|account| {
            let totals = self.accounts.of(account);
            totals.counts.allocations += 1;
            totals.driver.add(size);
            totals.driver.mark_if_peak(Moment::DriverPeak(account), self.lives);
            self.accounts.rise(account, size, self.lives.now());
            self.accounts.ask(asker(account, stack, backward), size, dur, self.lives.now())
        });
        backward.into_iter().for_each(|backward| self.lives.tie(life, backward.life));
        let (is_segment, has_witness, slept, exported) = Default::default();
        let block = Block {
            kind,
            dev,
            ptr,
            size,
            born: self.lives.number(),
            has_address,
            usage,
            is_segment,
            has_witness,
            slept,
            exported,
        };
        self.blocks.driver.insert(life, block);
    }

    fn free(&mut self, free: Free) {
        let life = self.blocks.ledger.get(free.kind, free.ptr).copied();
        match (self.blocks.ledger.free(&free), life) {
            (Released::Freed(life), _) => {
                self.bury(life, End::freed(free.stack, free.dur), free.into())
            }
            (Released::StillHeld, Some(life)) => {
                let gained = |last: &Record| matches!(last, Record::Retain(_) | Record::Alloc(_));
                self.lives.extend(life, free.into(), gained);
            }
            _ => self.blocks.unknown_frees += 1,
        }
    }

    fn map(&mut self, map: Map) {
        let Map { t, ptr, size, .. } = map;
        let Some(&life) = self.blocks.ledger.map(&map) else { return };
        let Some(&Block { kind, dev, size: whole, is_segment, .. }) = self.blocks.driver.get(&life)
        else {
            return;
        };
        self.blocks.ranges.insert(ptr, (size, life));
        let is_pools = self.blocks.vacancies.fill(ptr, size, kind);
        if is_pools && !is_segment {
            // The segment that left the vacancy may not be kept.
            let vacancy = Vacancy { t, kind: kind.of_tensors(), ptr, size };
            self.lives.extend(life, vacancy.into(), |_| false);
            self.make_segment(life);
        }
        self.lives.extend(life, map.into(), |_| false);
        let has_tensors = is_pools && self.review_backing(ptr, size);
        if is_pools && !is_segment {
            let pool = self.accounts.of(Account::device(dev));
            pool.reserved.add(pool.reserved_count.refilled(whole, has_tensors));
        }
    }

    fn make_segment(&mut self, life: Serial) {
        let Some(block) = self.blocks.driver.get_mut(&life) else { return };
        block.is_segment = true;
        if let Some(usage) = block.usage.take() {
            self.accounts.disown(usage, block.size, self.lives.now());
        }
    }

    /// One call may end several blocks' mappings, and each block is kept or not on its own.
    fn unmap(&mut self, unmap: &Unmap) {
        for (ptr, dead) in self.blocks.ledger.unmap(unmap) {
            let Some((size, life)) = self.blocks.ranges.remove(&ptr) else { continue };
            if let Some(&Block { kind, is_segment: true, .. }) = self.blocks.driver.get(&life) {
                self.blocks.vacancies.add(ptr, size, kind);
                let slept = self.review_backing(ptr, size);
                self.blocks.driver.get_mut(&life).into_iter().for_each(|it| it.slept |= slept);
            }
            let record = Unmap { ptr, size, t: unmap.t, dur: 0 }.into();
            match dead {
                Some(life) => self.bury(life, End::freed(StackId::NONE, 0), record),
                None => {
                    let mapped = |last: &Record| matches!(last, Record::Map(map) if map.ptr == ptr);
                    self.lives.extend(life, record, mapped);
                }
            }
        }
    }

    fn bury_implied(&mut self, life: Serial, end: End) {
        if let Some(&Block { kind, dev, ptr, .. }) = self.blocks.driver.get(&life) {
            let free =
                Free { t: self.lives.now(), kind, dev, ptr, implied: true, ..Default::default() };
            self.bury(life, end, free.into());
        }
    }

    fn bury(&mut self, life: Serial, end: End, record: Record) {
        let Some(block) = self.blocks.driver.remove(&life) else { return };
        if block.has_address {
            self.blocks.ranges.remove(&block.ptr);
        }
        if let Some(account) = Account::of(block.kind, block.dev) {
            let totals = self.accounts.of(account);
            totals.counts.frees += u64::from(end.counts);
            totals.driver.remove(block.size);
            if let Some(usage) = block.usage {
                self.accounts.fall(account, block.size, self.lives);
                self.release(usage, block.size, block.born, end);
                if block.has_address {
                    self.remember(block.ptr, block.size, usage, None, end);
                }
            }
        } else if !block.is_segment {
            return self.lives.discard(life);
        }
        if block.is_segment {
            let pool = self.accounts.of(Account::device(block.dev));
            pool.reserved.remove(pool.reserved_count.freed(
                block.size,
                !block.has_address,
                block.slept,
            ));
        }
        self.lives.end(life, || record);
    }

    fn release(&mut self, usage: usize, size: u64, born: u64, end: End) {
        let life = self.lives.number() - born;
        self.accounts.release(usage, size, end.dur, life, self.lives.now());
    }

    fn remember(
        &mut self,
        at: Address,
        size: u64,
        usage: usize,
        in_capture: Option<bool>,
        end: End,
    ) {
        let (freed_by, is_abandoned) = (self.call(end.stack), end.with_context);
        let known = Known { size, usage, freed_by, is_abandoned, in_capture };
        self.blocks.misuses.freed.add(at, size, known);
    }
}

fn asker(account: Account, stack: StackId, backward: Option<Backward>) -> Asker {
    Asker { account, stack, backward: backward.map_or(StackId::NONE, |backward| backward.stack) }
}
