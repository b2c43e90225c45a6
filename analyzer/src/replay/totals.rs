//! Running totals of one process: by device, by account and by allocating stack.

use memtrace_format::pool::ReservedCount;
use memtrace_format::{Device, Nanos, StackId};
use rustc_hash::FxHashMap;

use super::{Account, Block, Flag, Point};
use crate::few_map::FewMap;

/// Calls and bytes at one level: the driver's, or a framework pool's.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Tally {
    pub allocations: u64,
    /// Without those that a context's end implied.
    pub frees: u64,
    pub live: u64,
    pub peak: u64,
}

impl Tally {
    pub(super) fn add(&mut self, bytes: u64) {
        self.allocations += 1;
        self.live = self.live.saturating_add(bytes);
        self.peak = self.peak.max(self.live);
    }

    pub(super) fn remove(&mut self, bytes: u64, counts: bool) {
        self.frees += u64::from(counts);
        self.live = self.live.saturating_sub(bytes);
    }

    fn restart(&mut self) {
        *self = Self { live: self.live, peak: self.live, ..Self::default() };
    }
}

/// A framework's pool by its own count, whatever memory it lies in and whether or not that is mapped.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Pool {
    pub tensors: Tally,
    pub reserved: u64,
    pub peak_reserved: u64,
    /// Its segments are pages of the virtual-memory API.
    pub expandable: bool,
    pub(super) reserved_count: ReservedCount,
}

/// What the user asked for: tensors, and driver blocks that are no pool's segments.
/// Savings lower this peak.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Demand {
    pub live: u64,
    pub peak: u64,
    pub peak_at: Point,
    pub(super) last_rise: Point,
    /// The record that last lowered it.
    pub(super) last_fall: u64,
}

impl Demand {
    /// A new driver block counts until a tensor lands in it and shows it to be a segment. So the
    /// peak is taken only when demand is about to fall, by which time that has happened.
    pub(super) fn settle(&mut self) {
        if self.live > self.peak {
            (self.peak, self.peak_at) = (self.live, self.last_rise);
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct AccountTotals {
    pub driver: Tally,
    pub demand: Demand,
    pub pool: Option<Pool>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Totals {
    pub accounts: FewMap<Account, AccountTotals>,
    pub devices: FewMap<u32, Device>,
    pub launches: u64,
    pub copies: u64,
    pub sets: u64,
    /// Launches whose arguments could not be read.
    pub blind_launches: u64,
    /// Demand over all devices.
    pub demand: u64,
    /// Bytes of device demand ever added.
    pub allocated: u64,
}

impl Totals {
    #[inline]
    pub fn device(&self, dev: u32) -> Option<&AccountTotals> {
        self.accounts.get(&Account::Device(dev))
    }

    #[inline]
    pub fn demand_on(&self, account: Account) -> Demand {
        self.accounts.get(&account).map(|totals| totals.demand).unwrap_or_default()
    }

    #[inline]
    pub fn capacity(&self, dev: u32) -> Option<u64> {
        self.devices.get(&dev)?.total
    }

    #[inline]
    pub(super) fn account(&mut self, account: Account) -> &mut AccountTotals {
        self.accounts.get_or_default(account)
    }

    /// Forgets all that has happened, and keeps what is live.
    pub(super) fn restart(&mut self, now: Point) {
        (self.launches, self.copies, self.sets, self.blind_launches) = (0, 0, 0, 0);
        for AccountTotals { driver, demand, pool } in self.accounts.values_mut() {
            driver.restart();
            (demand.peak, demand.peak_at) = (demand.live, now);
            if let Some(pool) = pool {
                pool.tensors.restart();
                pool.peak_reserved = pool.reserved;
            }
        }
    }
}

/// Blocks and their bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Amount {
    pub bytes: u64,
    pub blocks: u64,
}

impl Amount {
    pub fn of(block: &Block) -> Self {
        Self { bytes: block.size, blocks: 1 }
    }
}

impl std::ops::AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.blocks = self.blocks.saturating_add(other.blocks);
    }
}

impl std::ops::SubAssign for Amount {
    fn sub_assign(&mut self, other: Self) {
        self.bytes = self.bytes.saturating_sub(other.bytes);
        self.blocks = self.blocks.saturating_sub(other.blocks);
    }
}

/// The user blocks that one stack allocated in one account.
#[derive(Clone, Debug)]
pub(crate) struct Usage {
    pub stack: StackId,
    pub account: Account,
    pub allocated: Amount,
    pub live: Amount,
    /// Live at the account's peak of demand. Final only once the replay has finished.
    pub at_peak: Amount,
    /// Time in the driver's calls that allocated and freed them.
    pub api_ns: Nanos,
    pub first: Point,
    pub last: Point,
    /// Blocks that were live when the stretch began, or that woke in it.
    inherited: u64,
    /// The peak that `at_peak` was taken for.
    peak_seen: Point,
}

impl Usage {
    /// False if all its blocks were segments, or died before the stretch.
    pub fn has_blocks(&self) -> bool {
        self.allocated.blocks > 0 || self.inherited > 0
    }

    /// `live` has not changed since a newer peak, or this would have been called for it.
    fn catch_up(&mut self, peak_at: Point) {
        if self.peak_seen != peak_at {
            (self.at_peak, self.peak_seen) = (self.live, peak_at);
        }
    }
}

#[derive(Default)]
pub(crate) struct Usages {
    rows: Vec<Usage>,
    index: FxHashMap<(StackId, Account), u32>,
}

impl Usages {
    pub fn rows(&self) -> &[Usage] {
        &self.rows
    }

    /// The index in `rows` of a block that has an account.
    pub fn row_of(&self, block: &Block) -> usize {
        block.usage as usize
    }

    #[inline]
    fn row(&mut self, stack: StackId, account: Account, first: Point) -> u32 {
        match self.index.get(&(stack, account)) {
            Some(&row) => row,
            None => self.add_row(stack, account, first),
        }
    }

    #[cold]
    fn add_row(&mut self, stack: StackId, account: Account, first: Point) -> u32 {
        *self.index.entry((stack, account)).or_insert_with(|| {
            self.rows.push(Usage {
                stack,
                account,
                allocated: Amount::default(),
                live: Amount::default(),
                at_peak: Amount::default(),
                api_ns: 0,
                first,
                last: first,
                inherited: 0,
                peak_seen: Point::NEVER,
            });
            self.rows.len() as u32 - 1
        })
    }

    /// Counts allocations that the log no longer holds, from `first` to `last`. Returns their row.
    pub(super) fn add_past(
        &mut self,
        stack: StackId,
        account: Account,
        amount: Amount,
        dur: Nanos,
        (first, last): (Point, Point),
    ) -> usize {
        let row = self.row(stack, account, first) as usize;
        let usage = &mut self.rows[row];
        usage.allocated += amount;
        usage.api_ns = usage.api_ns.saturating_add(dur);
        (usage.first, usage.last) = (usage.first.min(first), usage.last.max(last));
        row
    }

    /// Counts an allocation, and returns its row.
    #[inline]
    pub(super) fn count(&mut self, block: &Block, account: Account, dur: Nanos) -> u32 {
        let row = self.row(block.stack(), account, block.born);
        let usage = &mut self.rows[row as usize];
        usage.allocated += Amount::of(block);
        usage.api_ns = usage.api_ns.saturating_add(dur);
        usage.last = block.born;
        row
    }

    #[inline]
    pub(super) fn add(&mut self, block: &Block, peak: Point) {
        let usage = &mut self.rows[block.usage as usize];
        usage.catch_up(peak);
        usage.live += Amount::of(block);
        usage.inherited += u64::from(block.has(Flag::Woken));
    }

    pub(super) fn remove(&mut self, block: &Block, peak: Point, dur: Nanos) {
        let usage = &mut self.rows[block.usage as usize];
        usage.catch_up(peak);
        usage.live -= Amount::of(block);
        usage.api_ns = usage.api_ns.saturating_add(dur);
    }

    /// Takes back `count`, for a block that turned out to be a segment.
    pub(super) fn uncount(&mut self, block: &Block) {
        self.rows[block.usage as usize].allocated -= Amount::of(block);
    }

    pub(super) fn restart(&mut self) {
        for usage in &mut self.rows {
            (usage.allocated, usage.api_ns) = (Amount::default(), 0);
            usage.inherited = usage.live.blocks;
        }
    }

    pub(super) fn finish(&mut self, totals: &Totals) {
        for usage in &mut self.rows {
            usage.catch_up(totals.demand_on(usage.account).peak_at);
        }
    }
}
