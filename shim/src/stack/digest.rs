//! A 128-bit hash that stands in for a stack's frames, so that a known stack costs one lookup.

use std::hash::{Hash, Hasher};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Digest(u64, u64);

/// Odd constants with no structure: the fractional digits of the first primes' square roots.
const KEYS: [u64; 4] =
    [0x6a09_e667_f3bc_c909, 0xbb67_ae85_84ca_a73b, 0x3c6e_f372_fe94_f82b, 0xa54f_f53a_5f1d_36f1];

#[inline(always)]
fn mix(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}

impl Digest {
    pub(super) const EMPTY: Self = Self(KEYS[0], KEYS[1]);

    #[inline(always)]
    fn add(self, a: u64, b: u64) -> Self {
        Self(mix(self.0 ^ a, b ^ KEYS[2]), mix(self.1 ^ b, a ^ KEYS[3]))
    }

    /// This digest, extended by a list.
    #[inline(always)]
    pub(super) fn of<T>(self, items: &[T], word: impl Fn(&T) -> u64) -> Self {
        let (pairs, odd) = items.as_chunks();
        let digest = pairs.iter().fold(self, |digest, [a, b]| digest.add(word(a), word(b)));
        digest.add(odd.first().map_or(0, word), items.len() as u64)
    }
}

impl Hash for Digest {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn order_length_and_the_border_between_lists_all_count() {
        let lists: Vec<Vec<u64>> = (0..5)
            .flat_map(|length| {
                (0..3u64.pow(length))
                    .map(move |n| (0..length).map(|place| n / 3u64.pow(place) % 3).collect())
            })
            .collect();
        let digests = lists.iter().flat_map(|native| {
            lists.iter().map(|python| Digest::EMPTY.of(native, |w| *w).of(python, |w| *w))
        });
        let halves: HashSet<u64> = digests.flat_map(|Digest(a, b)| [a, b]).collect();
        assert_eq!(halves.len(), 2 * lists.len() * lists.len());
    }
}
