//! Each device's levels over the whole run, in a few hundred spans.

use memtrace_format::Nanos;
use memtrace_format::collections::FewMap;

use super::highs::Highs;
use crate::measure::levels::{Level, Levels};
use crate::replay::{Account, Block, Observer, Topics, Trace};

const SPANS: u64 = 200;

#[derive(Default)]
pub(crate) struct Timelines(FewMap<u32, Option<Device>>);

struct Device {
    now: Levels,
    in_use: Highs,
    driver: Highs,
}

fn empty(trace: &Trace) -> Highs {
    Highs::new(trace.origin().t, (trace.end.t - trace.origin().t) / SPANS + 1)
}

impl Timelines {
    /// What was in use, and what was held from the driver.
    pub fn take(&mut self, dev: u32, trace: &Trace) -> [Highs; 2] {
        let own = self.0.remove(&dev).flatten().map(|device| [device.in_use, device.driver]);
        let mut all = own.unwrap_or_else(|| [empty(trace), empty(trace)]);
        for (highs, level) in all.iter_mut().zip([Level::InUse, Level::Driver]) {
            for (from, until, most) in level.folded_highs(trace, Account::Device(dev)) {
                highs.raise(from, until, most);
            }
        }
        all
    }

    #[inline]
    fn change(&mut self, block: &Block, t: Nanos, trace: &Trace, apply: fn(&mut Levels, &Block)) {
        let Some(Account::Device(dev)) = block.home() else { return };
        let new = || Device { now: Levels::default(), in_use: empty(trace), driver: empty(trace) };
        let device = self.0.get_or_default(dev).get_or_insert_with(new);
        apply(&mut device.now, block);
        if Level::InUse.includes(block) {
            device.in_use.set(t, device.now.in_use);
        }
        if Level::Driver.includes(block) {
            device.driver.set(t, device.now.driver);
        }
    }
}

impl Observer for Timelines {
    fn topics(&self) -> Topics {
        Topics::LIFETIMES
    }

    #[inline]
    fn on_alloc(&mut self, block: &Block, trace: &Trace) {
        self.change(block, block.born.t, trace, Levels::add);
    }

    #[inline]
    fn on_free(&mut self, block: &Block, trace: &Trace) {
        self.change(block, block.died.t, trace, Levels::remove);
    }
}
