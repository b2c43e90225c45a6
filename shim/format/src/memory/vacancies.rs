//! The addresses of a pool that have no memory.
//!
//! A pool hands out addresses, and memory can leave them: an inference server's *sleep mode* unmaps
//! it under live tensors, and later maps new memory there. A tensor is in use only as far as it has
//! memory.

use std::collections::BTreeMap;

use crate::{Address, Memory, PoolId};

/// An allocator that never gives addresses back must not fill memory, or a folded log, with them.
const MOST_VACANCIES: usize = 4096;

/// What a tensor at some address is: the kind of memory that it counts as, and whose.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Home {
    pub kind: Memory,
    pub pool: PoolId,
}

/// The addresses of a pool whose memory has been unmapped.
#[derive(Debug, Default)]
pub struct Vacancies {
    /// By its start, each run's end and the home of its tensors.
    runs: BTreeMap<u64, (u64, Home)>,
}

impl Vacancies {
    /// A segment was unmapped.
    pub fn add(&mut self, ptr: Address, size: u64, home: Home) {
        self.remove(ptr, size);
        let (mut start, mut end) = (ptr.0, ptr.0.saturating_add(size));
        if let Some((&below, _)) =
            self.runs.range(..start).next_back().filter(|(_, run)| **run == (start, home))
        {
            start = below;
        }
        if let Some(&(above, _)) = self.runs.get(&end).filter(|(_, other)| *other == home) {
            self.runs.remove(&std::mem::replace(&mut end, above));
        }
        self.runs.insert(start, (end, home));
        if self.runs.len() > MOST_VACANCIES {
            self.runs.pop_first();
        }
    }

    /// Memory of this kind was mapped. Returns the pool whose segment that makes it, if any.
    pub fn fill(&mut self, ptr: Address, size: u64, kind: Memory) -> Option<PoolId> {
        let home = self.home_in(ptr, size).filter(|home| home.kind == kind.of_tensors())?;
        self.remove(ptr, size);
        Some(home.pool)
    }

    /// The addresses are no longer the pool's.
    #[inline]
    pub fn remove(&mut self, ptr: Address, size: u64) {
        let end = ptr.0.saturating_add(size);
        loop {
            let Some((from, to, home)) = self.overlapping(ptr, size).next() else { return };
            self.runs.remove(&from);
            let rests = [(from, ptr.0), (end, to)].into_iter().filter(|(from, to)| from < to);
            self.runs.extend(rests.map(|(from, to)| (from, (to, home))));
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

    /// The home of a tensor at these addresses, if any of them is vacant.
    pub fn home_in(&self, ptr: Address, size: u64) -> Option<Home> {
        self.overlapping(ptr, size).next().map(|(.., home)| home)
    }

    /// The address, size and home of each.
    pub fn runs(&self) -> impl ExactSizeIterator<Item = (Address, u64, Home)> {
        self.runs.iter().map(|(&start, &(end, home))| (Address(start), end - start, home))
    }

    #[inline]
    fn overlapping(&self, ptr: Address, size: u64) -> impl Iterator<Item = (u64, u64, Home)> {
        let below = self.runs.range(..ptr.0.saturating_add(size)).rev();
        let runs = below.map(|(&from, &(to, home))| (from, to, home));
        runs.take_while(move |&(_, to, _)| size > 0 && to > ptr.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vacancies_join_and_split() {
        let mut vacancies = Vacancies::default();
        let home = Home { kind: Memory::Device, pool: PoolId::DEFAULT };
        for start in [100, 300, 200] {
            vacancies.add(Address(start), 100, home);
        }
        assert!(vacancies.runs().eq([(Address(100), 300, home)]));
        assert_eq!(vacancies.backed(Address(50), 100), 50);

        assert_eq!(vacancies.fill(Address(200), 50, Memory::Pinned), None);
        assert_eq!(vacancies.fill(Address(400), 50, Memory::Physical), None);
        assert_eq!(vacancies.fill(Address(200), 50, Memory::Physical), Some(home.pool));
        assert_eq!((vacancies.runs().len(), vacancies.backed(Address(100), 300)), (2, 50));

        vacancies.remove(Address(0), 1000);
        assert_eq!(vacancies.runs().len(), 0);
    }
}
