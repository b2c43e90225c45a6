//! A search of a sorted list that starts where the last one ended.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Passes over a run's blocks ask about moments in order, so the answer is mostly the last one again.
#[derive(Debug, Default)]
pub(crate) struct Bookmark(AtomicUsize);

impl Bookmark {
    /// As `slice::partition_point`.
    #[inline]
    pub fn partition_point<T>(&self, items: &[T], is_before: impl Fn(&T) -> bool) -> usize {
        let is_point = |&at: &usize| {
            items.split_at_checked(at).is_some_and(|(before, after)| {
                before.last().is_none_or(&is_before) && !after.first().is_some_and(&is_before)
            })
        };
        let last = self.0.load(Relaxed);
        if is_point(&last) {
            return last;
        }
        let near = [last + 1, last.wrapping_sub(1)].into_iter().find(is_point);
        let point = near.unwrap_or_else(|| items.partition_point(&is_before));
        self.0.store(point, Relaxed);
        point
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_answers_as_a_bisection_does_wherever_it_starts() {
        let (items, bookmark) = ([1, 3, 3, 5, 8, 9], Bookmark::default());
        for (length, limit) in (0..1000).map(|n| (n * n % 7, n * n * n % 11)) {
            let (items, is_before) = (&items[..length], |&item: &usize| item < limit);
            assert_eq!(
                bookmark.partition_point(items, is_before),
                items.partition_point(is_before)
            );
        }
    }
}
