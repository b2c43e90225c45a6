//! The highest value of a level in each of some equal spans of time.

use memtrace_format::Nanos;

/// Past this many, the spans double in length.
const MAX_SPANS: u64 = 1024;

#[derive(Clone)]
pub(crate) struct Highs {
    pub start: Nanos,
    pub interval: Nanos,
    highs: Vec<u64>,
    level: u64,
    /// Where the last span in `highs` ends.
    until: Nanos,
}

impl Highs {
    pub fn new(start: Nanos, interval: Nanos) -> Self {
        Self { start, interval, highs: Vec::new(), level: 0, until: 0 }
    }

    #[inline]
    pub fn set(&mut self, t: Nanos, level: u64) {
        if t >= self.until {
            self.reach(t);
        }
        self.level = level;
        if let Some(high) = self.highs.last_mut() {
            *high = level.max(*high);
        }
    }

    /// At some time from `from` up to `until`, the level was this high.
    pub fn raise(&mut self, from: Nanos, until: Nanos, high: u64) {
        let last = until.saturating_sub(1).max(from);
        if last >= self.until {
            self.reach(last);
        }
        let spans = self.span_of(from) as usize..=self.span_of(last) as usize;
        self.highs[spans].iter_mut().for_each(|known| *known = high.max(*known));
    }

    pub fn up_to(mut self, t: Nanos) -> Vec<u64> {
        self.set(t, self.level);
        self.highs
    }

    fn span_of(&self, t: Nanos) -> u64 {
        t.saturating_sub(self.start) / self.interval
    }

    #[cold]
    fn reach(&mut self, t: Nanos) {
        while self.span_of(t) >= MAX_SPANS {
            (self.highs, self.interval) = (coarsen(&self.highs, 2), 2 * self.interval);
        }
        let spans = self.span_of(t) + 1;
        self.highs.resize(spans as usize, self.level);
        self.until = self.start.saturating_add(spans.saturating_mul(self.interval));
    }
}

/// The highs of spans that are `factor` times as long.
pub(crate) fn coarsen(highs: &[u64], factor: usize) -> Vec<u64> {
    highs.chunks(factor).filter_map(|part| part.iter().copied().max()).collect()
}

/// Exactly `width` values, each the highest of those that it stands for.
pub(crate) fn fit(highs: &[u64], width: usize) -> Vec<u64> {
    let column = |index: usize| {
        let (from, to) = (index * highs.len() / width, (index + 1) * highs.len() / width);
        highs.get(from..to.max(from + 1)).and_then(|part| part.iter().copied().max()).unwrap_or(0)
    };
    (0..width).map(column).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spike_is_kept_however_long_the_run() {
        let mut highs = Highs::new(0, 1);
        (0..100_000).for_each(|t| highs.set(t * 1000, if t == 25_500 { 9 } else { 1 }));
        assert_eq!(fit(&highs.up_to(100_000_000), 4), [1, 9, 1, 1]);
    }
}
