//! A value for each window of time. The windows start at 0 and double as the run goes on.

use crate::Nanos;

pub(super) const WINDOWS: usize = 32;

/// More than a `folded_*` record usually takes.
pub(super) const LONGEST_ROW: u64 = 256 + 24 * WINDOWS as u64;

fn shift(t: Nanos) -> u32 {
    (Nanos::BITS - t.leading_zeros()).saturating_sub(WINDOWS.ilog2())
}

/// The length of a window once the run has reached `t`.
pub(super) fn window(t: Nanos) -> Nanos {
    1 << shift(t)
}

#[derive(Clone, Default)]
pub(super) struct Series<T> {
    shift: u32,
    values: Vec<T>,
}

impl<T: Copy> Series<T> {
    /// The value for `t`, which never goes back. Windows that pass without a call get `idle`.
    #[inline]
    pub(super) fn at(&mut self, t: Nanos, idle: T, merge: impl Fn(T, T) -> T) -> &mut T {
        let index = (t >> shift(t)) as usize;
        if self.shift < shift(t) || self.values.len() <= index {
            self.catch_up(t, idle, merge);
        }
        &mut self.values[index]
    }

    #[cold]
    fn catch_up(&mut self, t: Nanos, idle: T, merge: impl Fn(T, T) -> T) {
        for _ in self.shift..shift(t) {
            let halve = |pair: &[T]| merge(pair[0], pair.get(1).copied().unwrap_or(idle));
            self.values = self.values.chunks(2).map(halve).collect();
        }
        self.shift = shift(t);
        self.values.resize((t >> self.shift) as usize + 1, idle);
    }

    /// The windows from the one of `t` to the latest.
    pub(super) fn since(&mut self, t: Nanos) -> &mut [T] {
        self.values.get_mut((t >> self.shift) as usize..).unwrap_or_default()
    }

    /// Every window up to the one of `t`.
    pub(super) fn until(&self, t: Nanos, idle: T, merge: impl Fn(T, T) -> T) -> Vec<T> {
        let mut whole = self.clone();
        whole.at(t, idle, merge);
        whole.values
    }
}
