//! A level over time, in bounded memory.

use memtrace_format::Nanos;

const MAX_SPANS: usize = 1024;

/// The highest value in each of some equal spans, which double in length as the run goes on.
#[derive(Clone, Default)]
pub(super) struct History {
    start: Nanos,
    /// A span is 2 to this power nanoseconds long.
    scale: u32,
    highs: Vec<u64>,
    level: u64,
}

impl History {
    pub fn set(&mut self, t: Nanos, level: u64) {
        if self.highs.is_empty() {
            self.start = t;
        }
        let since = t.saturating_sub(self.start);
        while since >> self.scale >= MAX_SPANS as u64 {
            self.highs =
                self.highs.chunks(2).filter_map(|pair| pair.iter().copied().max()).collect();
            self.scale += 1;
        }
        let span = (since >> self.scale) as usize;
        if span >= self.highs.len() {
            self.highs.resize(span + 1, self.level);
        }
        self.highs[span] = self.highs[span].max(level);
        self.level = level;
    }

    pub fn start(&self) -> Nanos {
        self.start
    }

    /// Up to `now`.
    pub fn highs(&self, now: Nanos) -> Vec<u64> {
        let mut whole = self.clone();
        whole.set(now, self.level);
        whole.highs
    }
}

/// Exactly `width` values, each the highest of those that it stands for.
pub(super) fn fit(highs: &[u64], width: usize) -> Vec<u64> {
    let column = |index: usize| {
        let (from, to) = (index * highs.len() / width, (index + 1) * highs.len() / width);
        highs.get(from..to.max(from + 1)).and_then(|part| part.iter().copied().max()).unwrap_or(0)
    };
    (0..width).map(column).collect()
}
