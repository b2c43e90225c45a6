//! The least and the most that a level was in each window of time.

use super::series::{Series, window};
use crate::Nanos;

#[derive(Clone, Copy, Default)]
struct Window {
    low: u64,
    /// The highest level at the window's start or just before a fall. A rise with no fall after it
    /// is left out, since its block may yet turn out to be a segment.
    high: u64,
    last: u64,
}

impl Window {
    fn flat(level: u64) -> Self {
        Self { low: level, high: level, last: level }
    }

    fn join(self, later: Self) -> Self {
        let high = self.high.max(self.last).max(later.high);
        Self { low: self.low.min(later.low), high, last: later.last }
    }
}

#[derive(Default)]
pub(super) struct History {
    windows: Series<Window>,
    level: u64,
    last_fall: Nanos,
}

impl History {
    /// Unless `is_fall`, a lower level corrects an earlier rise, and is not counted as a low.
    pub(super) fn set(&mut self, t: Nanos, level: u64, is_fall: bool) {
        let before = std::mem::replace(&mut self.level, level);
        let window = self.windows.at(t, Window::flat(before), Window::join);
        window.last = level;
        if is_fall {
            (window.low, window.high) = (window.low.min(level), window.high.max(before));
            self.last_fall = t;
        }
    }

    /// The bytes that `set` has just taken back had counted since `born`.
    pub(super) fn forget(&mut self, bytes: u64, born: Nanos) {
        let windows = self.windows.since(born);
        for next in 1..windows.len() {
            let [before, after] = &mut windows[next - 1..=next] else { continue };
            for level in [&mut before.last, &mut after.low, &mut after.high] {
                *level = level.saturating_sub(bytes);
            }
        }
    }

    /// The least and the most in each window up to the last fall, with windows as long as they are
    /// at `t`. Later blocks are all kept, and some may yet turn out to be segments.
    pub(super) fn until(&self, t: Nanos) -> Vec<(u64, u64)> {
        let mut windows = self.windows.until(t, Window::flat(self.level), Window::join);
        windows.truncate((self.last_fall / window(t)) as usize + 1);
        windows.last_mut().into_iter().for_each(|open| open.last = 0);
        windows.iter().map(|window| (window.low, window.high.max(window.last))).collect()
    }
}
