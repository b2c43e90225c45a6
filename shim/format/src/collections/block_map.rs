//! A table with an entry for each live block, whose every operation is short.
//!
//! A hash table doubles in one step, which with a large leak would stall a hook of the shim's for
//! tens of milliseconds. So only the first entries are hashed, and the rest go in a tree.

use std::collections::BTreeMap;
use std::hash::Hash;

use rustc_hash::FxHashMap;

/// What a table of 8192 buckets holds. Most programs never have more blocks.
const MOST_HASHED: usize = 7168;

#[derive(Debug)]
pub(crate) struct BlockMap<K, V> {
    hashed: FxHashMap<K, V>,
    others: BTreeMap<K, V>,
}

impl<K, V> Default for BlockMap<K, V> {
    fn default() -> Self {
        Self { hashed: FxHashMap::default(), others: BTreeMap::new() }
    }
}

impl<K: Copy + Hash + Ord, V> BlockMap<K, V> {
    #[inline]
    pub fn get(&self, key: &K) -> Option<&V> {
        self.hashed.get(key).or_else(|| self.others.get(key))
    }

    #[inline]
    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        self.hashed.get_mut(key).or_else(|| self.others.get_mut(key))
    }

    #[inline]
    pub fn contains_key(&self, key: &K) -> bool {
        self.get(key).is_some()
    }

    #[inline]
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        if self.hashed.len() >= MOST_HASHED {
            self.others.insert(key, value).or_else(|| self.hashed.remove(&key))
        } else if self.others.is_empty() {
            self.hashed.insert(key, value)
        } else {
            self.hashed.insert(key, value).or_else(|| self.others.remove(&key))
        }
    }

    #[inline]
    pub fn remove(&mut self, key: &K) -> Option<V> {
        self.hashed.remove(key).or_else(|| self.others.remove(key))
    }

    /// In no order.
    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.hashed.iter().chain(&self.others)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_answers_as_one_map_does_and_its_hash_table_stops_growing() {
        let (mut map, mut plain) = (BlockMap::default(), BTreeMap::new());
        for turn in 0..100_000_u64 {
            let key = turn.wrapping_mul(turn ^ 0x9e37_79b9) % 20_011;
            if turn % 5 == 0 {
                assert_eq!(map.remove(&key), plain.remove(&key));
            } else {
                assert_eq!(map.insert(key, turn), plain.insert(key, turn));
            }
            assert_eq!(map.get(&(key ^ 1)), plain.get(&(key ^ 1)));
        }
        assert!(plain.len() > 2 * MOST_HASHED && map.hashed.len() <= MOST_HASHED);
        assert_eq!(map.iter().count(), plain.len());
    }
}
