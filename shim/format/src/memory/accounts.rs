//! Running totals and peaks: for each device, and for managed and pinned memory.

use bytemuck::{Pod, Zeroable};

use crate::collections::FewMap;
use crate::{FoldedAccount, Memory, Nanos, PoolId};

/// A moment of one process. `seq` counts records, so it orders moments that share a time.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
pub struct Point {
    pub seq: u64,
    pub t: Nanos,
}

impl Point {
    pub const NEVER: Self = Self { seq: u64::MAX, t: u64::MAX };

    #[inline]
    pub fn if_ever(self) -> Option<Self> {
        (self.seq != Self::NEVER.seq).then_some(self)
    }
}

impl Memory {
    /// The kind of a tensor that lies in memory of this kind. It counts where that memory would.
    #[inline]
    pub fn of_tensors(self) -> Self {
        match self {
            Self::Managed | Self::Pinned | Self::Imported => self,
            Self::Registered => Self::Pinned,
            _ => Self::Device,
        }
    }
}

/// The total that a block counts towards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Account {
    Device(u32),
    Managed,
    Pinned,
}

impl Account {
    /// `None` for another owner's memory.
    #[inline]
    pub fn of(kind: Memory, dev: u32) -> Option<Self> {
        match kind {
            Memory::Imported => None,
            Memory::Managed => Some(Self::Managed),
            Memory::Pinned | Memory::Registered => Some(Self::Pinned),
            _ => Some(Self::Device(dev)),
        }
    }

    #[inline]
    pub fn device(self) -> Option<u32> {
        match self {
            Self::Device(dev) => Some(dev),
            Self::Managed | Self::Pinned => None,
        }
    }

    /// The `kind` and `dev` by which a record names it.
    pub fn fields(self) -> (Memory, u32) {
        match self {
            Self::Device(dev) => (Memory::Device, dev),
            Self::Managed => (Memory::Managed, 0),
            Self::Pinned => (Memory::Pinned, 0),
        }
    }

    pub fn word(self) -> &'static str {
        self.fields().0.word()
    }
}

/// Calls and bytes: the driver's, or a framework pool's.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    pub allocations: u64,
    /// Without those that a context's end implied.
    pub frees: u64,
    pub live: u64,
    pub peak: u64,
}

impl Tally {
    /// Returns whether that makes a new peak.
    #[inline]
    pub(super) fn add(&mut self, bytes: u64) -> bool {
        self.allocations += 1;
        self.live = self.live.saturating_add(bytes);
        raise(&mut self.peak, self.live)
    }

    #[inline]
    pub(super) fn remove(&mut self, bytes: u64, counts: bool) {
        self.frees += u64::from(counts);
        self.live = self.live.saturating_sub(bytes);
    }

    fn restart(&mut self) {
        *self = Self { live: self.live, peak: self.live, ..Self::default() };
    }
}

/// Returns whether `level` is above the peak so far.
#[inline]
pub(super) fn raise(peak: &mut u64, level: u64) -> bool {
    let is_higher = level > *peak;
    *peak = level.max(*peak);
    is_higher
}

/// A framework's pool on one device by its own count, whether or not its memory is mapped.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PoolTotals {
    /// The kind of memory that its latest tensor lay in.
    pub kind: Memory,
    pub tensors: Tally,
    pub reserved: u64,
    pub peak_reserved: u64,
    /// Its segments are pages of the virtual-memory API.
    pub expandable: bool,
    pub(crate) reserved_count: ReservedCount,
}

/// Follows a pool's own count of its reserved bytes, which it gives only along with a tensor. The
/// pool does not notice sleep mode, so between tensors the segments that come and go are a guess.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct ReservedCount {
    /// What the pool last said.
    pub stated: Option<u64>,
    /// The bytes of unmapped segments that have been taken off the count since.
    deducted: u64,
}

impl ReservedCount {
    /// The count as of a tensor, whose record leaves it out when it is the same as for the last.
    #[inline]
    pub fn at_tensor(&mut self, reserved: Option<u64>) -> Option<u64> {
        *self = Self { stated: reserved.or(self.stated), deducted: 0 };
        self.stated
    }

    /// The bytes to take off for a segment that is freed. One that had tensors is still counted.
    pub fn freed(&mut self, size: u64, was_mapped: bool, had_tensors: bool) -> u64 {
        let bytes = if had_tensors { 0 } else { size };
        if was_mapped {
            self.deducted = self.deducted.saturating_add(bytes);
        }
        bytes
    }

    /// The bytes to add for a segment that fills a vacancy.
    pub fn refilled(&mut self, size: u64, has_tensors: bool) -> u64 {
        let bytes = match self.stated {
            _ if has_tensors => 0,
            Some(_) => size.min(self.deducted),
            None => size,
        };
        self.deducted = self.deducted.saturating_sub(bytes);
        bytes
    }
}

/// What the program asked for: tensors, and driver blocks that are no pool's segments.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct InUse {
    pub live: u64,
    pub peak: u64,
    pub peak_at: Point,
    pub last_rise: Point,
    /// The record that last lowered it.
    pub last_fall: u64,
}

impl InUse {
    /// A new driver block counts until a tensor lands in it and shows it to be a segment. So the
    /// peak is taken only when the level is about to fall, by which time that has happened.
    /// Returns whether there is a new one.
    #[inline]
    pub(super) fn take_peak(&mut self) -> bool {
        let is_peak = raise(&mut self.peak, self.live);
        if is_peak {
            self.peak_at = self.last_rise;
        }
        is_peak
    }
}

#[derive(Clone, Debug, Default)]
pub struct AccountTotals {
    pub driver: Tally,
    pub in_use: InUse,
    /// Only a device has any, whatever memory they lie in.
    pub pools: FewMap<PoolId, PoolTotals>,
}

impl AccountTotals {
    /// The pool whose tensors peak highest.
    pub fn main_pool(&self) -> Option<(PoolId, &PoolTotals)> {
        let pools = self.pools.iter().map(|(&id, pool)| (id, pool));
        pools.min_by_key(|(_, pool)| std::cmp::Reverse(pool.tensors.peak))
    }

    #[inline]
    pub fn has_pool(&self) -> bool {
        self.pools.keys().next().is_some()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Accounts(FewMap<Account, AccountTotals>);

impl Accounts {
    #[inline]
    pub fn get(&self, account: Account) -> Option<&AccountTotals> {
        self.0.get(&account)
    }

    #[inline]
    pub fn device(&self, dev: u32) -> Option<&AccountTotals> {
        self.get(Account::Device(dev))
    }

    #[inline]
    pub fn in_use(&self, account: Account) -> InUse {
        self.get(account).map(|totals| totals.in_use).unwrap_or_default()
    }

    #[inline]
    pub fn driver(&self, account: Account) -> Tally {
        self.get(account).map(|totals| totals.driver).unwrap_or_default()
    }

    pub fn pool(&self, dev: u32, pool: PoolId) -> Option<&PoolTotals> {
        self.device(dev)?.pools.get(&pool)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Account, &AccountTotals)> + Clone {
        self.0.iter().map(|(&account, totals)| (account, totals))
    }

    /// The devices that have had any memory.
    pub fn devices(&self) -> impl Iterator<Item = u32> + Clone {
        self.0.keys().filter_map(|account| account.device())
    }

    pub fn have_pools(&self) -> bool {
        self.0.values().any(AccountTotals::has_pool)
    }

    /// Forgets all that has happened, and keeps what is live.
    pub fn restart(&mut self, now: Point) {
        for AccountTotals { driver, in_use, pools } in self.0.values_mut() {
            driver.restart();
            (in_use.peak, in_use.peak_at) = (in_use.live, now);
            for pool in pools.values_mut() {
                pool.tensors.restart();
                pool.peak_reserved = pool.reserved;
            }
        }
    }

    /// Counts what is in use now towards the peaks, as is due at the end of a log.
    pub fn take_peaks(&mut self) {
        self.0.values_mut().for_each(|totals| _ = totals.in_use.take_peak());
    }

    #[inline]
    pub(super) fn of(&mut self, account: Account) -> &mut AccountTotals {
        self.0.get_or_default(account)
    }

    #[inline]
    pub(super) fn pool_mut(&mut self, dev: u32, pool: PoolId) -> &mut PoolTotals {
        self.of(Account::Device(dev)).pools.get_or_default(pool)
    }

    /// The counts that `restore` takes back. The first record is the account's own.
    pub(crate) fn folded(&self, account: Account) -> Vec<FoldedAccount> {
        let ((kind, dev), driver) = (account.fields(), self.driver(account));
        let bare = FoldedAccount { kind, dev, ..Default::default() };
        let (allocations, frees) = (driver.allocations, driver.frees);
        let mut rows = vec![FoldedAccount { allocations, frees, ..bare.clone() }];
        for (&id, pool) in self.get(account).into_iter().flat_map(|totals| totals.pools.iter()) {
            let base = if id == PoolId::DEFAULT { rows.remove(0) } else { bare.clone() };
            rows.push(FoldedAccount {
                pool: id,
                tensors: pool.tensors.allocations,
                tensor_frees: pool.tensors.frees,
                reserved: Some(pool.reserved),
                stated: pool.reserved_count.stated,
                ..base
            });
        }
        rows
    }

    /// A folded stretch's counts replace what its few records added up to.
    pub(super) fn restore(&mut self, folded: &FoldedAccount) {
        let Some(account) = Account::of(folded.kind, folded.dev) else { return };
        let totals = self.of(account);
        if folded.pool == PoolId::DEFAULT {
            (totals.driver.allocations, totals.driver.frees) = (folded.allocations, folded.frees);
        }
        if folded.tensors > 0 || folded.reserved.is_some() {
            let pool = totals.pools.get_or_default(folded.pool);
            (pool.tensors.allocations, pool.tensors.frees) = (folded.tensors, folded.tensor_frees);
            pool.reserved = folded.reserved.unwrap_or(pool.reserved);
            // The last tensor that was kept need not be the last that there was.
            pool.reserved_count.stated = folded.stated;
        }
    }
}
