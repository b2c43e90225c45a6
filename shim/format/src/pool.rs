//! How a framework's pool stands to the driver memory beneath it. The fold and the replay share
//! these rules.
//!
//! A pool hands out addresses, and memory can leave them: an inference server's *sleep mode* unmaps
//! it under live tensors, and later maps new memory there. A tensor is in use only as far as it has
//! memory.

use std::collections::BTreeMap;

use crate::{Address, Memory};

/// An allocator that never gives addresses back must not fill memory, or a folded log, with them.
const MOST_VACANCIES: usize = 4096;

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

/// The addresses of a pool whose memory has been unmapped.
#[derive(Debug, Default)]
pub struct Vacancies {
    /// By its start, each run's end and the kind of its tensors.
    runs: BTreeMap<u64, (u64, Memory)>,
}

impl Vacancies {
    /// A segment of this kind was unmapped.
    pub fn add(&mut self, ptr: Address, size: u64, kind: Memory) {
        self.remove(ptr, size);
        let (mut start, mut end, kind) = (ptr.0, ptr.0.saturating_add(size), kind.of_tensors());
        if let Some((&below, _)) =
            self.runs.range(..start).next_back().filter(|(_, run)| **run == (start, kind))
        {
            start = below;
        }
        if let Some(&(above, _)) = self.runs.get(&end).filter(|(_, other)| *other == kind) {
            self.runs.remove(&std::mem::replace(&mut end, above));
        }
        self.runs.insert(start, (end, kind));
        if self.runs.len() > MOST_VACANCIES {
            self.runs.pop_first();
        }
    }

    /// Memory of this kind was mapped. Returns whether it is the pool's, and so a segment.
    pub fn fill(&mut self, ptr: Address, size: u64, kind: Memory) -> bool {
        let is_pools = self.kind_in(ptr, size) == Some(kind.of_tensors());
        if is_pools {
            self.remove(ptr, size);
        }
        is_pools
    }

    /// The addresses are no longer the pool's.
    #[inline]
    pub fn remove(&mut self, ptr: Address, size: u64) {
        let end = ptr.0.saturating_add(size);
        loop {
            let Some((from, to, kind)) = self.overlapping(ptr, size).next() else { return };
            self.runs.remove(&from);
            let rests = [(from, ptr.0), (end, to)].into_iter().filter(|(from, to)| from < to);
            self.runs.extend(rests.map(|(from, to)| (from, (to, kind))));
        }
    }

    /// How many bytes of a tensor have memory.
    #[inline]
    pub fn backed(&self, ptr: Address, size: u64) -> u64 {
        let end = ptr.0.saturating_add(size);
        let missing =
            self.overlapping(ptr, size).map(|(from, to, _)| to.min(end) - from.max(ptr.0));
        size - missing.sum::<u64>()
    }

    /// The kind of a tensor at these addresses, if any of them is vacant.
    pub fn kind_in(&self, ptr: Address, size: u64) -> Option<Memory> {
        self.overlapping(ptr, size).next().map(|(.., kind)| kind)
    }

    /// The address, size and kind of each.
    pub fn runs(&self) -> impl ExactSizeIterator<Item = (Address, u64, Memory)> {
        self.runs.iter().map(|(&start, &(end, kind))| (Address(start), end - start, kind))
    }

    #[inline]
    fn overlapping(&self, ptr: Address, size: u64) -> impl Iterator<Item = (u64, u64, Memory)> {
        let below = self.runs.range(..ptr.0.saturating_add(size)).rev();
        let runs = below.map(|(&from, &(to, kind))| (from, to, kind));
        runs.take_while(move |&(_, to, _)| size > 0 && to > ptr.0)
    }
}

/// Follows a pool's own count of its reserved bytes, which it gives only along with a tensor. The
/// pool does not notice sleep mode, so between tensors the segments that come and go are a guess.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ReservedCount {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vacancies_join_and_split() {
        let mut vacancies = Vacancies::default();
        for start in [100, 300, 200] {
            vacancies.add(Address(start), 100, Memory::Physical);
        }
        assert!(vacancies.runs().eq([(Address(100), 300, Memory::Device)]));
        assert_eq!(vacancies.backed(Address(50), 100), 50);

        assert!(!vacancies.fill(Address(200), 50, Memory::Pinned));
        assert!(!vacancies.fill(Address(400), 50, Memory::Physical));
        assert!(vacancies.fill(Address(200), 50, Memory::Physical));
        assert_eq!((vacancies.runs().len(), vacancies.backed(Address(100), 300)), (2, 50));

        vacancies.remove(Address(0), 1000);
        assert_eq!(vacancies.runs().len(), 0);
    }
}
