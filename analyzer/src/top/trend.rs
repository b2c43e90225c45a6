//! Which memory grows, judged as the events arrive.
//!
//! Like the report, this compares the lowest live bytes of successive windows, so that a step's own
//! rise and fall is no growth. The windows double in length as the run goes on.

use memtrace_format::{Nanos, Record};

use crate::findings::rising_from;
use crate::replay::{Event, Replay, Usage};

const MAX_WINDOWS: usize = 24;
/// With the first dropped as warm-up, these give the four rises that growth needs.
const MIN_WINDOWS: usize = 6;

/// With no steps, so that a program's first few calls are not taken for its course.
const RECORDS_IN_A_TICK: u64 = 4;

#[derive(Clone, Default)]
struct Window {
    t: Nanos,
    /// Steps, or else ticks, before it began.
    clock: u64,
    /// For each row of the replay's usages. A later row had no bytes.
    floors: Vec<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Rate {
    pub per_step: Option<f64>,
    pub per_second: f64,
}

#[derive(Default)]
pub(super) struct Trend {
    closed: Vec<Window>,
    open: Window,
    /// A window is 2 to this power steps or ticks long.
    scale: u32,
    records: u64,
    /// `None` until the program states a step.
    pub steps: Option<u64>,
}

impl Trend {
    pub fn observe(&mut self, event: &Event, replay: &Replay) {
        if let Event::Freed { block, .. } = event
            && block.account().is_some()
            && let row = replay.usages.row_of(block)
            && let Some(floor) = self.open.floors.get_mut(row)
        {
            *floor = replay.usages.rows()[row].live.bytes.min(*floor);
        }
    }

    /// Called once the replay has applied `record`.
    pub fn advance(&mut self, record: &Record, replay: &Replay) {
        let t = replay.now().t;
        self.records += 1;
        let rows = replay.usages.rows();
        if matches!(record, Record::Scope(_)) {
            let steps = replay.stated_steps();
            // The steps are now those of another loop.
            let is_other_loop = match (self.steps, steps) {
                (Some(old), Some(new)) => !(old..=old + 1).contains(&new),
                (old, new) => old.is_none() && new.is_some(),
            };
            if is_other_loop {
                let open = Window::of(t, steps.unwrap_or(0), rows);
                *self = Self { open, ..Self::default() };
            }
            self.steps = steps.or(self.steps);
        }
        let clock = self.steps.unwrap_or(self.records / RECORDS_IN_A_TICK);
        if clock.saturating_sub(self.open.clock) >> self.scale == 0 {
            return;
        }
        self.closed.push(std::mem::replace(&mut self.open, Window::of(t, clock, rows)));
        if self.closed.len() == MAX_WINDOWS {
            self.closed = self.closed.chunks(2).map(Window::joined).collect();
            self.scale += 1;
        }
    }

    /// The run is long enough to tell.
    pub fn is_known(&self) -> bool {
        self.closed.len() >= MIN_WINDOWS
    }

    /// How fast these rows of the usages grow together, if they do.
    pub fn rate(&self, rows: &[usize]) -> Option<Rate> {
        let windows = self.closed.get(1..).filter(|_| self.is_known())?;
        let floor = |window: &Window| {
            let floors = rows.iter().filter_map(|&row| window.floors.get(row));
            floors.fold(0, |sum: u64, &floor| sum.saturating_add(floor))
        };
        let floors: Vec<_> = windows.iter().map(floor).collect();
        // A site that grows less often than once a window shows in longer ones.
        let mut lengths = 1..=windows.len() / (MIN_WINDOWS - 1);
        let (from, last) = lengths.find_map(|length| {
            let chosen: Vec<_> = (windows.len() % length..windows.len()).step_by(length).collect();
            let lowest = |&first: &usize| floors[first..first + length].iter().copied().min();
            let rising = rising_from(&chosen.iter().filter_map(lowest).collect::<Vec<_>>())?;
            // The first rise of a growth that starts midway is only part of one.
            Some((chosen[rising + usize::from(rising > 0)], *chosen.last()?))
        })?;
        let rise = floors[last].checked_sub(floors[from]).filter(|&rise| rise > 0)? as f64;
        let (from, last) = (&windows[from], &windows[last]);
        Some(Rate {
            per_step: self.steps.map(|_| rise / (last.clock - from.clock) as f64),
            per_second: rise * 1e9 / (last.t - from.t).max(1) as f64,
        })
    }
}

impl Window {
    fn of(t: Nanos, clock: u64, rows: &[Usage]) -> Self {
        Self { t, clock, floors: rows.iter().map(|usage| usage.live.bytes).collect() }
    }

    fn joined(pair: &[Self]) -> Self {
        let floors = pair[0].floors.iter().zip(&pair[1].floors).map(|(a, b)| *a.min(b));
        Self { floors: floors.collect(), ..pair[0] }
    }
}
