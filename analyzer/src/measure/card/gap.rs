//! Classes the gap between what a device says is used and what recorded allocations explain.
//!
//! A sample may be taken while an allocation is under way, so each gap is a pair of bounds. Every
//! claim here is made from the bound that is least in its favour.

use super::bounds::Bounds;
use crate::base::statistics::PairStats;

/// The parts into which a run is cut to see whether the gap keeps rising.
const WINDOWS: usize = 5;
pub(crate) const MIN_SAMPLES: usize = 3;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Point {
    pub seconds: f64,
    pub gap: Bounds,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Rules {
    pub drift_bytes: i64,
    pub drift_r_squared: f64,
    pub spike_bytes: i64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Drift {
    pub grown: i64,
    pub bytes_per_second: f64,
    pub r_squared: f64,
    pub first: i64,
    pub last: i64,
    pub seconds: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Spikes {
    pub count: u64,
    /// Of the highest one, above the gap before and after it.
    pub height: i64,
    pub at_seconds: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Shape {
    /// The gap is at least this for half of the run.
    pub usual: i64,
    pub highest: i64,
    pub drift: Option<Drift>,
    pub spikes: Option<Spikes>,
}

/// `points` are in order of time. `None` if there are too few.
pub(crate) fn classify(points: &[Point], rules: &Rules) -> Option<Shape> {
    (points.len() >= MIN_SAMPLES).then(|| Shape {
        usual: median(points, |gap| gap.low),
        highest: points.iter().map(|point| point.gap.low).max().unwrap_or(0),
        drift: drift(points, rules),
        spikes: spikes(points, rules),
    })
}

/// By time and not by count, since sampling is fastest at the start of a run.
fn median(points: &[Point], bound: fn(Bounds) -> i64) -> i64 {
    let around = |at: usize| {
        points[(at + 1).min(points.len() - 1)].seconds - points[at.saturating_sub(1)].seconds
    };
    let mut weighted: Vec<(i64, f64)> =
        (0..points.len()).map(|at| (bound(points[at].gap), around(at))).collect();
    weighted.sort_by_key(|(value, _)| *value);
    let mut left = weighted.iter().map(|(_, weight)| weight).sum::<f64>() / 2.0;
    let middle = weighted.iter().find(|(_, weight)| {
        left -= weight;
        left <= 0.0
    });
    middle.map_or(0, |(value, _)| *value)
}

/// Equal stretches of time, or equal counts where that would leave one empty.
fn windows(points: &[Point]) -> Vec<&[Point]> {
    let (start, end) = (points[0].seconds, points[points.len() - 1].seconds);
    let window = |point: &Point| {
        (((point.seconds - start) / (end - start) * WINDOWS as f64) as usize).min(WINDOWS - 1)
    };
    let by_time: Vec<&[Point]> = points.chunk_by(|a, b| window(a) == window(b)).collect();
    let edge = |index: usize| index * points.len() / WINDOWS;
    match by_time.len() {
        WINDOWS => by_time,
        _ => (0..WINDOWS).map(|index| &points[edge(index)..edge(index + 1)]).collect(),
    }
}

/// A straight line also fits a single jump, such as a library that loads late, and a start-up that
/// levels off. So the gap must rise in most parts of the run, the last among them.
fn drift(points: &[Point], rules: &Rules) -> Option<Drift> {
    let windows = windows(Some(points).filter(|points| points.len() >= WINDOWS)?);
    let levels: Vec<(f64, Bounds)> = windows
        .iter()
        .map(|window| {
            let seconds = (window[0].seconds + window[window.len() - 1].seconds) / 2.0;
            (
                seconds,
                Bounds { low: median(window, |gap| gap.low), high: median(window, |gap| gap.high) },
            )
        })
        .collect();
    let rise = levels[WINDOWS - 1].1.minus(levels[0].1).low;
    let rose = |pair: &[(f64, Bounds)]| pair[1].1.low.saturating_sub(pair[0].1.low) > rise / 20;
    let keeps_rising = levels.windows(2).filter(|pair| rose(pair)).count() >= WINDOWS - 2
        && rose(&levels[WINDOWS - 2..]);
    let mut line = PairStats::default();
    levels.iter().for_each(|(at, gap)| line.add(*at, gap.low as f64));
    let r_squared = line.correlation()?.powi(2);
    // The windows' medians are proof against spikes; the slope is best taken from every sample.
    let half = points.len() / 2;
    let mut slopes: Vec<f64> = (points.iter().zip(&points[half..]))
        .filter(|(early, late)| late.seconds > early.seconds)
        .map(|(early, late)| {
            (late.gap.low as f64 - early.gap.low as f64) / (late.seconds - early.seconds)
        })
        .collect();
    slopes.sort_by(f64::total_cmp);
    let bytes_per_second = *slopes.get(slopes.len() / 2)?;
    let seconds = points[points.len() - 1].seconds - points[0].seconds;
    let grown = (bytes_per_second * seconds) as i64;
    let first =
        (levels[0].1.low as f64 - bytes_per_second * (levels[0].0 - points[0].seconds)) as i64;
    let is_drift = keeps_rising
        && grown >= rules.drift_bytes
        && rise >= rules.drift_bytes / 2
        && r_squared >= rules.drift_r_squared;
    let last = first.saturating_add(grown);
    is_drift.then_some(Drift { grown, bytes_per_second, r_squared, first, last, seconds })
}

/// A spike stands above the gap on both sides of it. After a jump or a drift, the gap stays high.
fn spikes(points: &[Point], rules: &Rules) -> Option<Spikes> {
    let lowest_so_far = |lowest: &mut i64, point: &Point| {
        *lowest = point.gap.high.min(*lowest);
        Some(*lowest)
    };
    let before = points.iter().scan(i64::MAX, lowest_so_far);
    let after: Vec<i64> = points.iter().rev().scan(i64::MAX, lowest_so_far).collect();
    // One low sample at each end, as a context opens and closes, must not make a spike of the rest.
    let usual = median(points, |gap| gap.high);
    let heights: Vec<(i64, f64)> = (points.iter().zip(before).zip(after.into_iter().rev()))
        .map(|((point, before), after)| {
            (point.gap.low.saturating_sub(before.max(after).max(usual)), point.seconds)
        })
        .collect();
    let is_high = |(height, _): &(i64, f64)| *height >= rules.spike_bytes.max(1);
    let runs = heights.chunk_by(|a, b| is_high(a) == is_high(b));
    let count = runs.filter(|run| is_high(&run[0])).count() as u64;
    let (height, at_seconds) = heights.into_iter().filter(is_high).max_by_key(|spike| spike.0)?;
    Some(Spikes { count, height, at_seconds })
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: i64 = 1 << 20;
    const RULES: Rules =
        Rules { drift_bytes: 32 * MIB, drift_r_squared: 0.6, spike_bytes: 128 * MIB };

    /// A hundred samples a second apart, of `mebibytes` give or take `doubt`.
    fn shape(doubt: i64, mebibytes: impl Fn(i64) -> i64) -> Shape {
        let point = |t| Point {
            seconds: t as f64,
            gap: Bounds { low: (mebibytes(t) - doubt) * MIB, high: (mebibytes(t) + doubt) * MIB },
        };
        classify(&(0..100).map(point).collect::<Vec<_>>(), &RULES).unwrap()
    }

    #[test]
    fn a_drift_gives_its_rate_even_under_a_spike() {
        let found = shape(0, |t| 500 + 2 * t + if t == 70 { 900 } else { 0 });
        let drift = found.drift.unwrap();
        assert_eq!((drift.bytes_per_second, drift.grown), (2.0 * MIB as f64, 198 * MIB));
        assert_eq!(found.spikes.map(|spikes| spikes.count), Some(1));
        assert_eq!(shape(0, |t| 500 + 20 * t).spikes, None);
    }

    #[test]
    fn spikes_are_counted_by_episode() {
        let found = shape(0, |t| {
            if (20..24).contains(&t) {
                900
            } else if t == 60 {
                1500
            } else {
                500
            }
        });
        assert_eq!(found.spikes, Some(Spikes { count: 2, height: 1000 * MIB, at_seconds: 60.0 }));
        assert_eq!((found.usual, found.drift), (500 * MIB, None));
    }

    #[test]
    fn what_healthy_runs_do_is_neither() {
        let healthy: [fn(i64) -> i64; 7] = [
            |_| 500,
            |t| 500 + t % 3,
            |t| 500 + t / 10,
            |t| if t < 50 { 500 } else { 900 },
            |t| if t < 90 { 500 } else { 900 },
            |t| 300 + 10 * t.min(45),
            |t| if t == 0 || t == 99 { 0 } else { 500 },
        ];
        for (case, gap) in healthy.into_iter().enumerate() {
            let found = shape(0, gap);
            assert_eq!((found.drift, found.spikes), (None, None), "case {case}");
        }
    }

    #[test]
    fn nothing_is_claimed_within_the_doubt() {
        let found = shape(400, |t| 500 + 2 * t + if t == 70 { 600 } else { 0 });
        assert_eq!((found.drift, found.spikes), (None, None));
    }
}
