//! The moment that a view is about: each device's peak, in the whole run or within one step.

use anyhow::Result;

use crate::measure::steps::{self, StepTotals, Wanted};
use crate::replay::{Account, Observer, Point, Session, Trace};

/// Replays each process past an `O`, and calls `describe` with each of its devices' moments.
pub(super) fn each_process<O: Observer + Default, T: Send>(
    session: &Session,
    step: Option<u64>,
    describe: impl Fn(&Trace, &O, &[(u32, Point)]) -> Result<T> + Sync + Send,
) -> Result<Vec<T>> {
    let processes = session.map(|log| {
        let mut observer = O::default();
        let mut steps = StepTotals::new(Wanted::Only(Vec::from_iter(step)));
        let mut trace = session.replay(log, &mut [&mut observer, &mut steps])?;
        // The folded part of a log keeps the blocks that were live at its peak.
        if trace.fold.is_some() {
            trace.start = trace.origin();
            observer.prepare(&trace);
        }
        let moment = |dev| match step {
            Some(step) => Some((dev, steps::find(&steps.take(dev), step)?.peak_at)),
            None => Some((dev, trace.accounts.in_use(Account::Device(dev)).peak_at)),
        };
        let moments: Vec<_> = session.devices(&trace).filter_map(moment).collect();
        Ok((describe(&trace, &observer, &moments)?, steps::range_of(&trace)))
    })?;
    let (all, ranges): (Vec<_>, Vec<_>) = processes.into_iter().unzip();
    let ranges = ranges.into_iter().flatten();
    match step {
        Some(step) if !ranges.clone().any(|(first, last)| (first..=last).contains(&step)) => {
            Err(super::no_such_step(step, ranges))
        }
        _ => Ok(all),
    }
}

/// `newest` is the last block that was made by then. A peak that it did not make began with a step.
pub(super) fn step_of(at: Point, newest: Option<Point>, trace: &Trace) -> Option<u64> {
    trace.exact_step(at.seq + u64::from(newest != Some(at)))
}
