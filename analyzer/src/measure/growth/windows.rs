//! Cuts a run into the windows that growth is judged over. These are not the fold's windows.

use anyhow::Result;

use crate::replay::{Block, Fold, Point, StepSource, StepSpan, Trace, Usage};

/// At most this many, and then the last step is one more.
const WINDOWS: usize = 8;
pub(crate) const MAX_WINDOWS: usize = WINDOWS + 1;
/// With fewer steps the floors are too few to tell growth from warm-up.
const STEPS_FOR_FLOORS: u64 = 6;
const PARTS: u64 = MAX_WINDOWS as u64 + 1;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Start {
    pub at: Point,
    pub step: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Windows {
    /// Empty if the run is too short.
    pub starts: Vec<Start>,
    /// Where the last window ends: before the clean-up that follows the last allocation.
    pub end: u64,
    /// The record after the run's last allocation.
    last_allocation: u64,
    /// A site grows only if it does so in this many turns.
    pub min_turns: u64,
    pub show_floors: bool,
    /// They are cut by allocations, so a model's layers or a set-up loop could fill them all.
    pub need_turns: bool,
    /// Otherwise they hold equal numbers of allocations.
    pub follow_steps: bool,
    /// The program marks its loop, so a set-up loop cannot be mistaken for it.
    pub are_stated: bool,
    /// In a folded log, the first and the last step that begin in the detailed part.
    pub exact: Option<[Start; 2]>,
    /// The last allocation in a module's `forward`, or the highest number if there is none.
    pub last_forward: u64,
}

impl Windows {
    pub fn of(trace: &Trace, min_steps: u64) -> Result<Self> {
        let steps = &trace.steps;
        let last_allocation = trace.usages.rows().iter().map(|usage| usage.last.seq).max();
        let end = last_allocation.unwrap_or(0) + 1;
        // Training that is followed by longer inference is judged by the inference.
        let tail = end.saturating_sub(steps.end.seq);
        let mut windows = if let Some(fold) = trace.fold.as_ref().filter(|_| steps.count() == 0) {
            Self::by_records(end, fold)
        } else if steps.count() == 0 {
            Self::by_allocations(trace, trace.start.seq)?
        } else if tail > steps.end.seq.saturating_sub(trace.origin().seq) {
            Self::by_allocations(trace, steps.end.seq)?
        } else if steps.count() >= min_steps.max(4) {
            Self::by_steps(trace)
        } else {
            Self::default()
        };
        let last_start = windows.starts.last().map_or(0, |start| start.at.seq);
        windows.end = windows.end.min(end).max(last_start + 1);
        (windows.last_allocation, windows.min_turns) = (end, min_steps.max(2));
        windows.show_floors = !windows.follow_steps || steps.count() >= STEPS_FOR_FLOORS;
        let has_turns = trace.passes.rounds() > 0 || steps.count() == 0 && trace.coverage.stacks;
        windows.need_turns = !windows.follow_steps && has_turns && trace.fold.is_none();
        let in_forward = |usage: &&Usage| trace.stacks.tags(usage.stack).module_class.is_some();
        let rows = trace.usages.rows().iter().filter(|_| !windows.are_stated).filter(in_forward);
        windows.last_forward = rows.map(|usage| usage.last.seq).max().unwrap_or(u64::MAX);
        Ok(windows)
    }

    fn by_steps(trace: &Trace) -> Self {
        let (steps, body) = (&trace.steps, trace.steps.count() - 2);
        let (second, count) = (steps.last - body, (body / 2).clamp(1, WINDOWS as u64));
        let mut chosen: Vec<_> =
            (0..=count).filter_map(|window| steps.span(second + window * body / count)).collect();
        chosen.dedup();
        let start = |span: &StepSpan| Start { at: span.start, step: span.first };
        let after_fold = trace.fold.as_ref().and_then(|fold| steps.first_after_fold(fold.end()));
        let exact =
            after_fold.as_ref().zip(chosen.last()).filter(|(first, last)| first.first < last.first);
        Self {
            exact: exact.map(|(first, last)| [first, last].map(start)),
            starts: chosen.iter().map(start).collect(),
            end: trace.steps.end.seq,
            follow_steps: true,
            are_stated: !matches!(trace.steps.source, StepSource::Allocation(_)),
            ..Self::default()
        }
    }

    /// Ten equal parts, of which the first is dropped as warm-up.
    fn by_allocations(trace: &Trace, after: u64) -> Result<Self> {
        let each_birth = |visit: &mut dyn FnMut(Point)| {
            trace.each_allocation(|block| {
                if block.account().is_some() && block.born.seq > after {
                    visit(block.born);
                }
            })
        };
        let (mut total, mut seen, mut starts) = (0, 0, Vec::new());
        each_birth(&mut |_| total += 1)?;
        if total >= PARTS {
            each_birth(&mut |at| {
                if seen == (starts.len() as u64 + 1) * total / PARTS {
                    starts.push(Start { at, step: 0 });
                }
                seen += 1;
            })?;
        }
        Ok(Self { starts, end: u64::MAX, ..Self::default() })
    }

    /// The same for a folded log, which no longer has most of its allocations.
    fn by_records(end: u64, fold: &Fold) -> Self {
        let start = |part| Start { at: fold.clock.at_number(end / PARTS * part), step: 0 };
        Self { starts: (1..PARTS).map(start).collect(), end, ..Self::default() }
    }

    /// The moments at which a block that is live counts as kept: the end of the last window, and for
    /// one that comes after that, the last allocation.
    pub fn kept(&self) -> [u64; 2] {
        [self.end, self.last_allocation.max(self.end)].map(|end| end.saturating_sub(1))
    }

    #[inline]
    pub fn keep(&self, block: &Block) -> bool {
        self.kept().iter().any(|&seq| block.is_live_at(seq))
    }

    /// How many windows have begun by the record numbered `seq`, where `known` had before.
    #[inline]
    pub fn begun(&self, known: usize, seq: u64) -> usize {
        let mut begun = known;
        while self.starts.get(begun).is_some_and(|start| start.at.seq <= seq) {
            begun += 1;
        }
        begun
    }
}
