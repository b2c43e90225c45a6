//! Things that fall due at known moments, soonest first.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

/// How far from the top of the stack an item may be put.
const REACH: usize = 12;
/// A larger heap would miss the processor's cache at every level.
const LARGEST_HEAP: usize = 1 << 12;

/// Items in order, with the soonest last.
type Run<T> = Vec<(u64, T)>;

/// A later block mostly dies sooner, which a stack serves far faster than a heap.
pub(super) struct DeadlineQueue<T> {
    stack: Run<T>,
    heap: BinaryHeap<Reverse<(u64, T)>>,
    /// What the heap held each time that it was full, by the soonest moment of each.
    runs: BinaryHeap<(Reverse<u64>, Run<T>)>,
    /// The soonest moment in the heap and the runs.
    soonest_other: Option<u64>,
}

impl<T: Ord> Default for DeadlineQueue<T> {
    fn default() -> Self {
        let (stack, heap, runs, soonest_other) = Default::default();
        Self { stack, heap, runs, soonest_other }
    }
}

impl<T: Copy + Ord> DeadlineQueue<T> {
    #[inline]
    pub fn push(&mut self, moment: u64, item: T) {
        let deepest = self.stack.len().checked_sub(REACH + 1);
        if deepest.is_some_and(|deepest| self.stack[deepest].0 <= moment) {
            return self.push_other(moment, item);
        }
        let mut index = self.stack.len();
        self.stack.push((moment, item));
        while index > 0 && self.stack[index - 1].0 <= moment {
            self.stack[index] = self.stack[index - 1];
            index -= 1;
        }
        self.stack[index] = (moment, item);
    }

    /// The soonest item, if it is due by `until`.
    #[inline]
    pub fn pop_by(&mut self, until: u64) -> Option<(u64, T)> {
        let other = self.soonest_other.filter(|&moment| moment <= until);
        let top = self.stack.pop_if(|(moment, _)| *moment <= other.unwrap_or(until));
        top.or_else(|| self.pop_other(other?))
    }

    fn push_other(&mut self, moment: u64, item: T) {
        self.soonest_other = Some(self.soonest_other.unwrap_or(moment).min(moment));
        self.heap.push(Reverse((moment, item)));
        if self.heap.len() == LARGEST_HEAP {
            let mut run: Run<T> = self.heap.drain().map(|entry| entry.0).collect();
            run.sort_unstable_by_key(|(moment, _)| Reverse(*moment));
            self.runs.push((Reverse(run[LARGEST_HEAP - 1].0), run));
        }
    }

    fn pop_other(&mut self, soonest: u64) -> Option<(u64, T)> {
        let in_heap = |deadlines: &Self| deadlines.heap.peek().map(|entry| entry.0.0);
        let entry = match in_heap(self) == Some(soonest) {
            true => self.heap.pop().map(|entry| entry.0),
            false => self.pop_from_run(),
        };
        let in_runs = self.runs.peek().map(|(moment, _)| moment.0);
        self.soonest_other = in_heap(self).into_iter().chain(in_runs).min();
        entry
    }

    fn pop_from_run(&mut self) -> Option<(u64, T)> {
        let mut first = self.runs.peek_mut()?;
        let (soonest, run) = &mut *first;
        let entry = run.pop();
        // Shrink, so that one long-lived item does not keep the whole vector allocated.
        if run.len() < run.capacity() / 8 {
            run.shrink_to_fit();
        }
        match run.last() {
            Some(&(moment, _)) => *soonest = Reverse(moment),
            None => _ = PeekMut::pop(first),
        }
        entry
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_come_when_they_are_due_and_in_order() {
        let (mut deadlines, mut pushed, mut popped) =
            (DeadlineQueue::default(), Vec::new(), Vec::new());
        let mut most_runs = 0;
        for now in 0..100_000_u64 {
            while let Some((moment, item)) = deadlines.pop_by(now) {
                assert_eq!(moment, now);
                popped.push((moment, item));
            }
            if now < 50_000 {
                pushed.push((now + 1 + now * now % [3, 997, 49_999][now as usize % 3], now));
                deadlines.push(pushed[now as usize].0, now);
            }
            most_runs = most_runs.max(deadlines.runs.len());
        }
        pushed.sort_unstable();
        popped.sort_unstable();
        assert_eq!(popped, pushed);
        assert!(most_runs > 1);
    }
}
