//! Listens to the rules of memory, and keeps the records that a replay needs to reach the same
//! state.

use super::history::History;
use super::kept::{KeptRecords, Moment, Serial};
use super::misuses::{Known, Misuses};
use super::scopes::Backward;
use super::usages::{Call, UsageKey, Usages};
use crate::collections::{FewMap, Slot};
use crate::memory::{self, Account, Block, Change, End, Entry, Listener, Peak, Point, Request};
use crate::memory::{Role, State};
use crate::{Address, Backing, Direction, Ending, Fault, FoldedAccount, FoldedMisuse, Free};
use crate::{INVALID_VALUE, Nanos, Record, StackId, Tensor, TensorFree, Unmap, Vacancy};

/// What the fold keeps with each live block.
#[derive(Default)]
pub(super) struct Tracked {
    life: Serial,
    born: Point,
    /// `None` for a pool's segment, and for another owner's memory.
    usage: Option<usize>,
    /// Once a tensor has slept, each stretch with memory is a life of its own, to be kept or not.
    stretch: Option<Serial>,
    is_exported: bool,
}

#[derive(Default)]
struct Histories {
    in_use: History,
    driver: History,
}

#[derive(Default)]
pub(super) struct Blocks {
    pub memory: State<Tracked>,
    pub usages: Usages,
    pub misuses: Misuses,
    pub has_graphs: bool,
    /// The driver may then refuse anything.
    is_exiting: bool,
    histories: FewMap<Account, Histories>,
}

/// `Blocks` while it takes one record.
struct Applying<'a> {
    blocks: &'a mut Blocks,
    kept: &'a mut KeptRecords,
    record: &'a Record,
    backward: Option<Backward>,
    new_segments: Vec<Serial>,
}

impl Blocks {
    pub(super) fn apply(
        &mut self,
        record: &Record,
        backward: Option<Backward>,
        kept: &mut KeptRecords,
    ) {
        match record {
            Record::Free(free) if free.status == INVALID_VALUE && !self.is_exiting => {
                let live = self.memory.user_block_at(free.ptr).map(|slot| &self.memory[slot]);
                let live =
                    live.and_then(|entry| Some((entry.block.ptr, known(entry, &self.usages)?)));
                self.misuses.refused(free, live);
            }
            Record::Memcpy(copy) if !copy.captured && copy.size > 0 => {
                let call = call(copy.stack, backward);
                self.access(Fault::of_access(copy.dir, false), call, copy.dev, copy.src);
                self.access(Fault::of_access(copy.dir, true), call, copy.dev, copy.dst);
            }
            Record::Memset(set) if !set.captured && set.size > 0 => {
                let fault = Fault::of_access(Direction::OnDevice, true);
                self.access(fault, call(set.stack, backward), set.dev, set.dst);
            }
            Record::End(end) => self.is_exiting = end.how == Ending::Exit,
            _ => {
                let new_segments = Vec::new();
                let mut applying = Applying { blocks: self, kept, record, backward, new_segments };
                memory::apply(&mut applying, record);
            }
        }
    }

    /// One end of a copy or memset. `fault` is what it would be in freed memory.
    fn access(&mut self, fault: Option<Fault>, call: Call, dev: u32, ptr: Address) {
        let is_stray = || ptr != Address(0) && self.memory.user_block_at(ptr).is_none();
        let Some(fault) = fault.filter(|_| is_stray()) else { return };
        let beside_graphs = self.has_graphs && self.memory.driver_block_at(ptr).is_some();
        let case = FoldedMisuse { fault, call, dev, ptr, beside_graphs, ..Default::default() };
        self.misuses.stray_access(case);
    }

    pub(super) fn account_records(&self, t: Nanos) -> impl Iterator<Item = FoldedAccount> {
        self.memory.accounts.iter().flat_map(move |(account, _)| {
            let mut rows = self.memory.accounts.folded(account);
            if let Some(Histories { in_use, driver }) = self.histories.get(&account) {
                rows[0].demand = in_use.until(t);
                rows[0].driver = driver.until(t).into_iter().map(|(_, most)| most).collect();
            }
            rows.into_iter().map(move |row| FoldedAccount { t, ..row })
        })
    }

    /// How many rows of usual length its totals take. An account's own is twice that long.
    pub(super) fn row_count(&self) -> usize {
        let accounts = self.memory.accounts.iter().map(|(_, it)| 3 + it.pools.keys().count());
        accounts.sum::<usize>() + self.usages.count() + self.misuses.count()
    }
}

fn call(stack: StackId, backward: Option<Backward>) -> Call {
    (stack, backward.map_or(StackId::NONE, |backward| backward.stack))
}

fn known(Entry { block, data }: &Entry<Tracked>, usages: &Usages) -> Option<Known> {
    let (Block { size, role, born_in_capture, .. }, freed_by) = (*block, Call::default());
    let usage = usages.key(data.usage?);
    Some(Known { size, usage, role, born_in_capture, freed_by, is_abandoned: false })
}

impl Listener for Applying<'_> {
    type Data = Tracked;

    fn state(&mut self) -> &mut State<Tracked> {
        &mut self.blocks.memory
    }

    fn data(&mut self, _: &Block, _: &Request) -> Tracked {
        Tracked::default()
    }

    fn started(&mut self, slot: Slot, request: &Request) {
        let (block, now) = (self.blocks.memory[slot].block, self.blocks.memory.now);
        let life = match self.record {
            Record::Tensor(tensor) => self.begin_tensor(tensor, &block),
            record => self.kept.begin(record.clone()),
        };
        // Only its first tensor shows a driver block to be a segment.
        self.new_segments.drain(..).for_each(|segment| self.kept.tie(segment, life));
        self.backward.into_iter().for_each(|backward| self.kept.tie(life, backward.life));
        let usage = block.account().map(|account| {
            let key = UsageKey { account, call: call(request.stack, self.backward) };
            self.blocks.usages.add(key, block.size, request.dur, now.t)
        });
        self.blocks.memory[slot].data = Tracked { life, born: now, usage, ..Tracked::default() };
    }

    fn allocated(&mut self, slot: Slot) {
        self.note_driver_level(slot, false);
    }

    fn entered_use(&mut self, slot: Slot, account: Account) {
        self.left_use(slot, account, false);
    }

    fn left_use(&mut self, _: Slot, account: Account, is_fall: bool) {
        let Blocks { memory, histories, .. } = self.blocks;
        let level = memory.accounts.in_use(account).live;
        histories.get_or_default(account).in_use.set(memory.now.t, level, is_fall);
    }

    fn changed(&mut self, slot: Slot, change: Change) {
        let t = self.blocks.memory.now.t;
        let Entry { block, data } = &mut self.blocks.memory[slot];
        let (life, record) = (data.life, || self.record.clone());
        match change {
            Change::BecameSegment(account) => {
                self.new_segments.push(life);
                if let Some((usage, account)) = data.usage.take().zip(account) {
                    self.blocks.usages.undo(usage, block.size, t);
                    let history = &mut self.blocks.histories.get_or_default(account).in_use;
                    history.forget(block.size, data.born.t);
                }
            }
            Change::Referenced => self.kept.extend(life, record(), |_| false),
            Change::Released => {
                let gained = |last: &Record| matches!(last, Record::Retain(_) | Record::Alloc(_));
                self.kept.extend(life, record(), gained);
            }
            Change::Mapped { ptr, size, joined_pool } => {
                // The segment that left the vacancy may not be kept.
                if joined_pool {
                    self.kept.extend(life, vacancy(t, ptr, size, block), |_| false);
                }
                self.kept.extend(life, record(), |_| false);
            }
            // One call may end several blocks' mappings, and each block is kept or not on its own.
            Change::Unmapped { ptr, size } => {
                let mapped = |last: &Record| matches!(last, Record::Map(map) if map.ptr == ptr);
                self.kept.extend(life, Unmap { t, ptr, size, dur: 0 }.into(), mapped);
            }
            Change::Backing { before } => {
                let backing = |size| Backing { t, ptr: block.ptr, size }.into();
                match data.stretch.take() {
                    Some(stretch) => self.kept.end(stretch, || backing(0)),
                    None if before > 0 => self.kept.extend(life, backing(0), |_| false),
                    None => {}
                }
                data.stretch = (block.backed > 0).then(|| self.kept.begin(backing(block.backed)));
                data.stretch.into_iter().for_each(|stretch| self.kept.tie(stretch, life));
            }
            Change::Exported if block.role != Role::Tensor && !data.is_exported => {
                data.is_exported = true;
                self.kept.extend(life, record(), |_| false);
            }
            Change::Exported | Change::Slept => {}
        }
    }

    fn ended(&mut self, slot: Slot, end: End) {
        self.note_driver_level(slot, true);
        let Blocks { memory, usages, misuses, .. } = self.blocks;
        let (entry @ Entry { block, data }, now) = (&memory[slot], memory.now);
        if let Some((known, usage)) = known(entry, usages).zip(data.usage) {
            let life = now.seq.saturating_sub(data.born.seq);
            usages.remove(usage, block.size, end.dur(), life, now.t);
            if !block.has_handle {
                let freed_by = call(end.stack(), self.backward);
                let is_abandoned = matches!(end, End::WithContext(_));
                misuses.freed.add(block.ptr, block.size, Known { freed_by, is_abandoned, ..known });
            }
        } else if block.role == Role::Plain {
            // Another owner's memory is part of no peak.
            return self.kept.discard(data.life);
        }
        let (Block { kind, dev, ptr, .. }, t) = (*block, now.t);
        self.kept.end(data.life, || match end {
            End::Freed { .. } => self.record.clone(),
            End::Unmapped { ptr, size } => Unmap { t, ptr, size, dur: 0 }.into(),
            // The record that implied its end may not be kept.
            _ if block.role == Role::Tensor => {
                TensorFree { t, dev, ptr, ..Default::default() }.into()
            }
            _ => Free { t, kind, dev, ptr, implied: true, ..Default::default() }.into(),
        });
    }

    fn peaked(&mut self, peak: Peak) {
        self.kept.mark(Moment::Peak(peak));
    }
}

impl Applying<'_> {
    fn begin_tensor(&mut self, tensor: &Tensor, block: &Block) -> Serial {
        // The record that last gave the figure may not be kept.
        let pool = self.blocks.memory.accounts.pool(tensor.dev, tensor.pool);
        let record = Tensor { reserved: pool.map(|it| it.reserved), ..tensor.clone() }.into();
        if !block.slept {
            return self.kept.begin(record);
        }
        let life = self.kept.begin(vacancy(tensor.t, block.ptr, block.size, block));
        self.kept.extend(life, record, |_| false);
        life
    }

    fn note_driver_level(&mut self, slot: Slot, is_fall: bool) {
        let Blocks { memory, histories, .. } = self.blocks;
        let block = &memory[slot].block;
        if block.role != Role::Tensor
            && let Some(account) = Account::of(block.kind, block.dev)
        {
            let level = memory.accounts.driver(account).live;
            histories.get_or_default(account).driver.set(memory.now.t, level, is_fall);
        }
    }
}

fn vacancy(t: Nanos, ptr: Address, size: u64, of: &Block) -> Record {
    let home = of.home();
    Vacancy { t, kind: home.kind, ptr, size, pool: home.pool }.into()
}
