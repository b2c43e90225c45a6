//! An ordered map for a handful of keys, such as a process's devices.
//!
//! The analyses look a device up a dozen times for each event. Here that is one comparison, where a
//! `BTreeMap` costs a call and a search.

use std::ops::Index;

#[derive(Clone, Debug)]
pub struct FewMap<K, V>(Vec<(K, V)>);

impl<K, V> Default for FewMap<K, V> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<K: Copy + Ord, V> FewMap<K, V> {
    #[inline]
    pub fn get(&self, key: &K) -> Option<&V> {
        self.find(*key).ok().map(|index| &self.0[index].1)
    }

    #[inline]
    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        self.find(*key).ok().map(|index| &mut self.0[index].1)
    }

    #[inline]
    pub fn get_or_default(&mut self, key: K) -> &mut V
    where
        V: Default,
    {
        let index = self.find(key).unwrap_or_else(|index| self.add_default(index, key));
        &mut self.0[index].1
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        self.find(*key).ok().map(|index| self.0.remove(index).1)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> + Clone {
        self.0.iter().map(|(key, value)| (key, value))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&K, &mut V)> {
        self.0.iter_mut().map(|(key, value)| (&*key, value))
    }

    pub fn keys(&self) -> impl Iterator<Item = &K> + Clone {
        self.iter().map(|(key, _)| key)
    }

    pub fn values(&self) -> impl Iterator<Item = &V> + Clone {
        self.iter().map(|(_, value)| value)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.iter_mut().map(|(_, value)| value)
    }

    #[inline]
    fn find(&self, key: K) -> Result<usize, usize> {
        match self.0.first() {
            Some((first, _)) if *first == key => Ok(0),
            _ => self.search(key),
        }
    }

    #[inline(never)]
    fn search(&self, key: K) -> Result<usize, usize> {
        self.0.binary_search_by_key(&key, |(key, _)| *key)
    }

    #[cold]
    fn add_default(&mut self, index: usize, key: K) -> usize
    where
        V: Default,
    {
        self.0.insert(index, (key, V::default()));
        index
    }
}

impl<K: Copy + Ord, V> Index<&K> for FewMap<K, V> {
    type Output = V;

    fn index(&self, key: &K) -> &V {
        self.get(key).expect("the key is in the map")
    }
}

impl<K, V> IntoIterator for FewMap<K, V> {
    type Item = (K, V);
    type IntoIter = std::vec::IntoIter<(K, V)>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_key_has_one_value_and_they_come_in_order() {
        let mut counts = FewMap::<u32, u32>::default();
        [5, 1, 7, 1, 5, 0, 5].into_iter().for_each(|key| *counts.get_or_default(key) += 1);

        assert_eq!((counts.remove(&7), counts.get(&7), counts[&5]), (Some(1), None, 3));
        assert_eq!(Vec::from_iter(counts), [(0, 1), (1, 2), (5, 3)]);
    }
}
