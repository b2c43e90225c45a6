//! Where the driver puts the model's segments. Best fit breaks ties by address, so their order
//! changes the result.

use rustc_hash::FxHashMap;

/// A segment that the recorded run got from the driver.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Recorded {
    pub address: u64,
    pub size: u64,
}

/// Repeats the recorded addresses for as long as the model asks for the same segments. After that
/// it reuses a freed range of the same size, or goes on in the direction that the driver went.
#[derive(Default)]
pub(super) struct Addresses {
    descending: bool,
    diverged: bool,
    /// The lowest address given out, and the end of the highest range.
    span: Option<(u64, u64)>,
    freed: FxHashMap<u64, Vec<u64>>,
}

impl Addresses {
    pub fn new(descending: bool) -> Self {
        Self { descending, ..Self::default() }
    }

    pub fn take(&mut self, size: u64, recorded: Option<Recorded>) -> u64 {
        self.diverged |= recorded.is_none_or(|segment| segment.size != size);
        let (low, high) = self.span.unwrap_or((1 << 62, 1 << 62));
        let freed = self.freed.entry(size).or_default();
        let address = match recorded.filter(|_| !self.diverged) {
            Some(segment) => {
                freed.retain(|&address| address != segment.address);
                segment.address
            }
            None if self.descending => freed.pop().unwrap_or(low.saturating_sub(size)),
            None => freed.pop().unwrap_or(high),
        };
        let end = address.saturating_add(size);
        self.span = Some(self.span.map_or((address, end), |_| (low.min(address), high.max(end))));
        address
    }

    pub fn give_back(&mut self, address: u64, size: u64) {
        self.freed.entry(size).or_default().push(address);
    }
}
