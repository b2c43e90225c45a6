//! Running totals of one process: of its work, and by allocating stack.

use memtrace_format::collections::FewMap;
use memtrace_format::{Device, Memory, Nanos, StackId};
use rustc_hash::FxHashMap;

use super::{Account, Accounts, Block, Flag, Point};

#[derive(Clone, Debug, Default)]
pub(crate) struct Totals {
    pub devices: FewMap<u32, Device>,
    pub launches: u64,
    pub copies: u64,
    pub sets: u64,
    /// Launches whose arguments could not be read.
    pub blind_launches: u64,
    /// Bytes in use over all devices.
    pub in_use: u64,
    /// All that was ever added to that.
    pub allocated: u64,
}

impl Totals {
    #[inline]
    pub fn capacity(&self, dev: u32) -> Option<u64> {
        self.devices.get(&dev)?.total
    }

    pub fn is_hip(&self) -> bool {
        self.devices.values().any(|device| device.api == "hip")
    }

    pub fn device_name(&self, dev: u32) -> Option<String> {
        Some(self.devices.get(&dev)?.name.clone()).filter(|name| !name.is_empty())
    }

    pub(super) fn restart(&mut self) {
        (self.launches, self.copies, self.sets, self.blind_launches) = (0, 0, 0, 0);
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

impl std::iter::Sum for Amount {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        let mut sum = Self::default();
        amounts.for_each(|amount| sum += amount);
        sum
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
    /// Live at the account's peak. Final only once the replay has finished.
    pub at_peak: Amount,
    /// Time in the driver's calls that allocated and freed them.
    pub api_ns: Nanos,
    pub first: Point,
    pub last: Point,
    /// The kind of its driver blocks. `None` for tensors.
    pub driver_kind: Option<Memory>,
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

    /// Sets `at_peak` lazily. It is called before each change of `live`, so if there is a newer
    /// peak, `live` is still what it was at that peak.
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
                driver_kind: None,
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
        usage.driver_kind = (!block.has(Flag::Tensor)).then(|| block.kind());
        row
    }

    #[inline]
    pub(super) fn add(&mut self, block: &Block, amount: Amount, has_woken: bool, peak: Point) {
        let usage = &mut self.rows[block.usage as usize];
        usage.catch_up(peak);
        usage.live += amount;
        usage.inherited += u64::from(has_woken);
    }

    #[inline]
    pub(super) fn remove(&mut self, block: &Block, amount: Amount, peak: Point) {
        let usage = &mut self.rows[block.usage as usize];
        usage.catch_up(peak);
        usage.live -= amount;
    }

    pub(super) fn add_time(&mut self, block: &Block, dur: Nanos) {
        let usage = &mut self.rows[block.usage as usize];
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

    pub(super) fn finish(&mut self, accounts: &Accounts) {
        for usage in &mut self.rows {
            usage.catch_up(accounts.in_use(usage.account).peak_at);
        }
    }
}
