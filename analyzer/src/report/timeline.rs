//! The report's small timeline, which keeps the highest value of each span so as to hide no peak.

use memtrace_format::Nanos;

use super::Timeline;
use crate::replay::{Account, Block, Flag, Observer, Topics, Trace};
use memtrace_format::collections::FewMap;

const SPANS: u64 = 200;

#[derive(Default)]
pub(super) struct Timelines {
    start: Nanos,
    interval: Nanos,
    spans: usize,
    /// In use, and from the driver.
    devices: FewMap<u32, [Series; 2]>,
}

#[derive(Default)]
struct Series {
    live: u64,
    highs: Vec<u64>,
    /// Where the last span in `highs` ends.
    until: Nanos,
}

impl Timelines {
    pub fn take(&mut self, dev: u32, trace: &Trace) -> Timeline {
        let folded = |span: u64| {
            let fold = trace.fold.as_ref().filter(|fold| span * self.interval < fold.end().t)?;
            let window = span * self.interval / fold.window.max(1);
            fold.highs.get(&Account::Device(dev))?.in_use.get(window as usize).copied()
        };
        let [in_use_bytes, driver_bytes] =
            self.devices.remove(&dev).unwrap_or_default().map(|mut series| {
                series.highs.resize(self.spans, series.live);
                series
                    .highs
                    .into_iter()
                    .zip(0..)
                    .map(|(high, span)| high.max(folded(span).unwrap_or(0)))
                    .collect()
            });
        Timeline { start_ns: self.start, interval_ns: self.interval, in_use_bytes, driver_bytes }
    }

    #[inline]
    fn change(&mut self, block: &Block, t: Nanos, apply: impl Fn(u64, u64) -> u64) {
        if Account::of(block.kind(), block.dev) != Some(Account::Device(block.dev)) {
            return;
        }
        let [in_use, driver] = self.devices.get_or_default(block.dev);
        let change = |series: &mut Series| {
            if t >= series.until {
                series.reach(t, self.start, self.interval);
            }
            series.live = apply(series.live, block.size);
            if let Some(high) = series.highs.last_mut() {
                *high = series.live.max(*high);
            }
        };
        if !block.has(Flag::Segment) {
            change(in_use);
        }
        if !block.has(Flag::Tensor) {
            change(driver);
        }
    }
}

impl Series {
    #[cold]
    fn reach(&mut self, t: Nanos, start: Nanos, interval: Nanos) {
        let spans = t.saturating_sub(start) / interval + 1;
        self.highs.resize(spans as usize, self.live);
        self.until = start.saturating_add(spans.saturating_mul(interval));
    }
}

impl Observer for Timelines {
    fn topics(&self) -> Topics {
        Topics::SWEEP
    }

    fn prepare(&mut self, trace: &Trace) {
        let length = trace.end.t - trace.origin().t;
        (self.start, self.interval) = (trace.origin().t, length / SPANS + 1);
        self.spans = (length / self.interval + 1) as usize;
    }

    #[inline]
    fn born(&mut self, block: &Block, _: &Trace) {
        self.change(block, block.born.t, u64::saturating_add);
    }

    #[inline]
    fn died(&mut self, block: &Block, _: &Trace) {
        self.change(block, block.died.t, u64::saturating_sub);
    }
}
