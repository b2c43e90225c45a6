//! Follows one site's live memory through a run, and decides whether it grows.

use super::climbs::{Climbs, MIN_RESET_SHARE};
use super::survivors::{MANY_TURNS, MIN_RECENT_SHARE, Rise, Survivors};
use super::windows::{MAX_WINDOWS, Windows};
use crate::base::units::share;
use crate::replay::{Amount, Block, Flag, Fold, Point, ScopeId, Trace, Turn};

/// A site grows when its floor (its lowest live bytes) rose in each of this many last windows.
const RISES: usize = 4;
const SPANS_SAMPLED: usize = 256;

#[derive(Clone, Debug, Default)]
pub(crate) struct Track {
    /// Up to the end of the last window, and up to the end of the run.
    live: Amount,
    live_to_the_end: Amount,
    /// The lowest bytes and the lowest blocks in each window that has begun.
    floors: [Amount; MAX_WINDOWS],
    windows_begun: usize,
    /// Live at each of `Windows::exact`.
    exact: [Amount; 2],
    /// The site's last allocation.
    pub last_born: u64,
    /// The blocks that `Windows::keep`.
    pub kept: Amount,
    pub kept_scope: ScopeId,
    /// The largest block from before the second window.
    pub early_size: u64,
    /// The largest block from the last two windows.
    late_size: u64,
    /// Of the kept bytes, those used after the last allocation and those that were freed after all.
    reused_bytes: u64,
    freed_later_bytes: u64,
    pub collected: Amount,
    survivors: Survivors,
    pub climbs: Climbs,
    /// A folded log does not say how long the blocks that it dropped had lived.
    lacks_lives: bool,
    /// From birth to last use, for the first blocks that were kept.
    use_spans: Vec<u64>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Growth {
    pub grown_bytes: u64,
    /// The number of blocks grows too. Otherwise the same few keep getting larger.
    pub in_blocks: bool,
    pub bytes_per_step: Option<f64>,
    pub bytes_per_second: Option<f64>,
    /// Set when it grows only once in this many steps.
    pub period: Option<u64>,
    /// The program freed it all at the end, which is too late to help the peak.
    pub is_freed_later: bool,
}

impl Growth {
    /// With that of another site, which has the same cause.
    pub fn plus(self, other: Self) -> Self {
        let sum = |a: Option<f64>, b: Option<f64>| Some(a? + b.unwrap_or(0.0));
        Self {
            grown_bytes: self.grown_bytes.saturating_add(other.grown_bytes),
            bytes_per_step: sum(self.bytes_per_step, other.bytes_per_step),
            bytes_per_second: sum(self.bytes_per_second, other.bytes_per_second),
            ..self
        }
    }
}

impl Track {
    #[inline]
    pub fn on_alloc(&mut self, block: &Block, turn: Turn, windows: &Windows) {
        self.climbs.on_alloc(block, turn, self.live_to_the_end);
        self.live_to_the_end += Amount::of(block);
        if windows.keep(block) {
            self.keep(block, turn, windows);
        }
        if block.has(Flag::Collected) && block.has(Flag::Late) {
            self.collected += Amount::of(block);
        }
        if block.born.seq >= windows.end {
            return;
        }
        self.enter(windows.begun(self.windows_begun, block.born.seq));
        self.live += Amount::of(block);
        for (live, start) in self.exact.iter_mut().zip(windows.exact.iter().flatten()) {
            if block.is_live_at(start.at.seq.saturating_sub(1)) {
                *live += Amount::of(block);
            }
        }
        if self.windows_begun <= 1 {
            self.early_size = self.early_size.max(block.size);
        } else if self.windows_begun + 1 >= windows.starts.len() {
            self.late_size = self.late_size.max(block.size);
        }
    }

    fn keep(&mut self, block: &Block, turn: Turn, windows: &Windows) {
        self.kept += Amount::of(block);
        self.kept_scope = block.scope();
        // Weights are used by later forward passes. Accumulated results are read only after the
        // last one, so they do not count as reused.
        let at_work = |used: Point| self.last_born < used.seq && used.seq <= windows.last_forward;
        if block.last_use().is_some_and(at_work) {
            self.reused_bytes = self.reused_bytes.saturating_add(block.size);
        }
        if block.is_freed() && !block.has(Flag::Abandoned) {
            self.freed_later_bytes = self.freed_later_bytes.saturating_add(block.size);
        }
        self.survivors.add(block, turn);
        if self.use_spans.len() < SPANS_SAMPLED {
            self.use_spans.extend(block.last_use().map(|used| used.seq - block.born.seq));
        }
    }

    /// Twice the time, in records, for which most of the kept blocks were in use.
    pub fn longest_real_use(&self) -> u64 {
        let mut spans = self.use_spans.clone();
        spans.sort_unstable();
        spans.get(spans.len() * 3 / 4).map_or(0, |span| span.saturating_mul(2))
    }

    #[inline]
    pub fn on_free(&mut self, block: &Block, windows: &Windows) {
        self.live_to_the_end -= Amount::of(block);
        if block.died.seq >= windows.end {
            return;
        }
        self.enter(windows.begun(self.windows_begun, block.died.seq));
        self.live -= Amount::of(block);
        if let Some(floor) = self.windows_begun.checked_sub(1).map(|at| &mut self.floors[at]) {
            floor.bytes = floor.bytes.min(self.live.bytes);
            floor.blocks = floor.blocks.min(self.live.blocks);
        }
        self.survivors.saw_freed(block.died.seq - block.born.seq);
    }

    fn enter(&mut self, begun: usize) {
        if begun > self.windows_begun {
            self.floors[self.windows_begun..begun].fill(self.live);
            self.windows_begun = begun;
        }
    }

    /// A folded log keeps the floors and longest lives of the blocks that it dropped. `rows` are
    /// the site's usages.
    pub fn add_folded(&mut self, fold: &Fold, rows: &[usize], windows: &Windows) {
        self.enter(windows.starts.len());
        for &row in rows {
            match fold.longest_life(row) {
                Some(life) => self.survivors.saw_freed(life),
                None => self.lacks_lives = true,
            }
        }
        for (floor, pair) in self.floors.iter_mut().zip(windows.starts.windows(2)) {
            let mut folded = Amount::default();
            rows.iter()
                .flat_map(|&row| fold.floor(row, pair[0].at.t, pair[1].at.t))
                .for_each(|low| folded += low);
            *floor = Amount {
                bytes: floor.bytes.max(folded.bytes),
                blocks: floor.blocks.max(folded.blocks),
            };
        }
    }

    /// `churns` says that the program also frees memory while this site grows.
    pub fn growth(&mut self, windows: &Windows, churns: bool, trace: &Trace) -> Option<Growth> {
        self.enter(windows.starts.len());
        // Steps that are inferred from the site's own allocations make any growth look steady.
        let steady = self
            .steady_growth(windows, trace)
            .filter(|_| windows.are_stated || self.survivors.keep_coming(windows.end))
            .filter(|_| !windows.need_turns || self.climbs.turns >= windows.min_turns);
        let growth = steady.or_else(|| {
            self.survivors_growth(windows, trace)
                .filter(|growth| !self.lacks_lives || growth.period.is_some())
        })?;
        let bytes_per_step =
            growth.bytes_per_step.map(|pace| self.exact_pace(pace, windows).unwrap_or(pace));
        (windows.are_stated || !self.is_set_up(churns, trace))
            .then_some(Growth { bytes_per_step, ..growth })
    }

    /// A fold's steps are placed only roughly. The detailed part gives the pace exactly, unless too
    /// few blocks were gained there or it is so unlike the `estimate` that the pace has changed.
    fn exact_pace(&self, estimate: f64, windows: &Windows) -> Option<f64> {
        const FEWEST_BLOCKS: u64 = 32;
        let ([first, last], [before, after]) = (windows.exact?, self.exact);
        let pace = after.bytes.checked_sub(before.bytes)? as f64 / (last.step - first.step) as f64;
        let is_alike = pace.max(estimate) < 1.5 * pace.min(estimate);
        (is_alike && after.blocks >= before.blocks + FEWEST_BLOCKS).then_some(pace)
    }

    fn steady_growth(&self, windows: &Windows, trace: &Trace) -> Option<Growth> {
        let floors = self.floors.get(..windows.starts.len()).filter(|_| windows.show_floors)?;
        let bytes: Vec<_> = floors.iter().map(|floor| floor.bytes).collect();
        let blocks: Vec<_> = floors.iter().map(|floor| floor.blocks).collect();
        let rising_from = rising_from(&bytes).filter(|_| !was_reset(&bytes))?;
        // The first rise of a growth that starts midway is only part of one.
        let (from, last) = (rising_from + usize::from(rising_from > 0), bytes.len() - 1);
        let (start, end) = (windows.starts[from], windows.starts[last]);
        let rise = (bytes[last] - bytes[from]) as f64;
        Some(Growth {
            grown_bytes: bytes[last] - bytes.iter().min()?,
            in_blocks: self::rising_from(&blocks).is_some(),
            bytes_per_step: windows.follow_steps.then(|| rise / (end.step - start.step) as f64),
            bytes_per_second: per_second(rise, start.at, end.at, trace),
            period: None,
            is_freed_later: self.is_freed_later(),
        })
    }

    fn survivors_growth(&self, windows: &Windows, trace: &Trace) -> Option<Growth> {
        let run = windows.starts.first()?.at.seq..windows.end;
        let Rise { from, to, bytes, turns, is_periodic } =
            self.survivors.rise(run, windows.min_turns)?;
        let steps = trace.steps.of(to.seq) - trace.steps.of(from.seq);
        // What piles up inside one step, or after the last, is bounded by its own loop.
        let is_bounded = windows.follow_steps && steps < 2;
        if is_bounded || turns + 1 < MANY_TURNS && self.is_put_to_work() {
            return None;
        }
        let steps = windows.follow_steps.then_some(steps);
        Some(Growth {
            grown_bytes: bytes,
            in_blocks: true,
            bytes_per_step: steps.map(|steps| bytes as f64 / steps as f64),
            bytes_per_second: per_second(bytes as f64, from, to, trace),
            period: steps.map(|steps| steps / turns).filter(|&steps| is_periodic && steps > 1),
            is_freed_later: self.is_freed_later(),
        })
    }

    /// Whether the growth is only set-up: an inferred loop may be the one that builds a model. It
    /// is if the blocks are used afterwards, if the run goes on long without more of them, or if
    /// they are all freed later and the program freed nothing while they grew.
    fn is_set_up(&self, churns: bool, trace: &Trace) -> bool {
        let (run, rest) = (trace.last_work.seq, trace.last_work.seq.saturating_sub(self.last_born));
        self.is_put_to_work()
            || share(rest, run.saturating_sub(trace.origin().seq)) > 1.0 / 3.0
            || self.is_freed_later() && !churns
    }

    fn is_put_to_work(&self) -> bool {
        self.kept.blocks > 2 && share(self.reused_bytes, self.kept.bytes) > 0.75
    }

    pub fn blocks_get_larger(&self) -> bool {
        self.early_size > 0 && share(self.late_size, self.early_size) > 1.1
    }

    fn is_freed_later(&self) -> bool {
        self.freed_later_bytes == self.kept.bytes
    }
}

/// If the floors grow, the index from which each is higher than the one before.
fn rising_from(floors: &[u64]) -> Option<usize> {
    let rises = floors.windows(2).rev().take_while(|pair| pair[1] > pair[0]).count();
    let last = floors.len().checked_sub(1)?;
    let whole = floors[last] - floors.iter().min()?;
    let recent = floors[last].saturating_sub(floors[last.saturating_sub(2)]);
    let grows = rises >= RISES.min(last).max(1) && share(recent, whole) >= MIN_RECENT_SHARE;
    grows.then_some(last - rises)
}

/// Whether about this much has accumulated and been freed before, as a per-request cache is.
fn was_reset(floors: &[u64]) -> bool {
    let (low, last) = (floors.iter().min().copied().unwrap_or(0), floors[floors.len() - 1]);
    let fall = |pair: &[u64]| pair[0].saturating_sub(pair[1]);
    floors.windows(2).any(|pair| share(fall(pair), last - low) >= MIN_RESET_SHARE)
}

pub(super) fn per_second(bytes: f64, from: Point, to: Point, trace: &Trace) -> Option<f64> {
    (to.t > from.t && trace.coverage.times).then(|| bytes * 1e9 / (to.t - from.t) as f64)
}
