//! Things that fall due at known moments, soonest first.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// How far from the top of the stack an item may be put.
const REACH: usize = 12;

/// A later block mostly dies sooner, which a stack serves far faster than a heap.
pub(super) struct Agenda<T> {
    /// In order, with the soonest last.
    stack: Vec<(u64, T)>,
    others: BinaryHeap<Reverse<(u64, T)>>,
}

impl<T: Ord> Default for Agenda<T> {
    fn default() -> Self {
        Self { stack: Vec::new(), others: BinaryHeap::new() }
    }
}

impl<T: Copy + Ord> Agenda<T> {
    #[inline]
    pub fn push(&mut self, moment: u64, item: T) {
        let deepest = self.stack.len().checked_sub(REACH + 1);
        if deepest.is_some_and(|deepest| self.stack[deepest].0 <= moment) {
            return self.others.push(Reverse((moment, item)));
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
        let other = self.others.peek().map(|other| other.0.0).filter(|&moment| moment <= until);
        let top = self.stack.pop_if(|(moment, _)| *moment <= other.unwrap_or(until));
        top.or_else(|| other.and_then(|_| self.others.pop()).map(|other| other.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_come_when_they_are_due_and_in_order() {
        let (mut agenda, mut pushed, mut popped) = (Agenda::default(), Vec::new(), Vec::new());
        for now in 0..3000_u64 {
            while let Some((moment, _)) = agenda.pop_by(now) {
                assert_eq!(moment, now);
                popped.push(moment);
            }
            if now < 2000 {
                pushed.push(now + 1 + now * now % [3, 50, 997][now as usize % 3]);
                agenda.push(pushed[now as usize], now);
            }
        }
        pushed.sort_unstable();
        assert_eq!(popped, pushed);
    }
}
