//! Separates one process's use of a card from other processes', and compares it with the log.

use std::collections::{BTreeMap, BTreeSet};

use memtrace_format::{DeviceSample, Nanos};

use super::bounds::Bounds;
use super::footprint::Footprint;
use super::gap::{MIN_SAMPLES, Point};
use super::samples::{CardId, CardSamples, Instant, Samples, instant};
use crate::replay::Trace;

/// A sample was read between the samples before and after it, and within this of its own time.
const MAX_DOUBT: Nanos = 250_000_000;
/// The share of samples in which a listed process must hold at least the recorded bytes to be ours.
const MIN_FIT: f64 = 0.8;

/// How surely the memory is the traced process's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Owner {
    /// The driver lists its pid.
    Process,
    /// The driver's pids are from outside a container, and only one of them fits.
    Matched,
    Unknown,
}

/// Used bytes less explained bytes, for one process on one device.
#[derive(Debug)]
pub(crate) struct Gaps {
    pub points: Vec<Point>,
    pub owner: Owner,
    /// `record` sampled this card.
    pub is_sampled: bool,
    /// Processes outside the run that were on the card, and the most that they held together.
    pub neighbours: Option<(BTreeSet<u32>, u64)>,
}

/// A sample, with what the log explains around it.
struct Moment<'a> {
    sample: &'a DeviceSample,
    t: Nanos,
    explained: Bounds,
}

fn point(t: Nanos, used: u64, explained: Bounds) -> Point {
    let used = Bounds::exactly(i64::try_from(used).unwrap_or(i64::MAX));
    Point { seconds: t as f64 / 1e9, gap: used.minus(explained) }
}

fn listed(sample: &DeviceSample) -> &[(u32, u64)] {
    sample.processes.as_deref().unwrap_or_default()
}

/// Whether a series can be the process's: it is nearly always there, and holds what was recorded.
fn fits(points: &[Point], samples: usize) -> bool {
    let enough = points.iter().filter(|point| point.gap.high >= 0).count();
    enough > 0 && enough as f64 >= MIN_FIT * samples as f64
}

impl Gaps {
    /// From `record`'s samples where they fit, else from the shim's own readings of the whole card.
    /// `siblings` are the pids of the run's other processes on the host.
    pub fn measure(
        trace: &Trace,
        dev: u32,
        footprint: &Footprint,
        samples: &Samples,
        siblings: &[u32],
    ) -> Self {
        let card =
            trace.totals.devices.get(&dev).and_then(|device| samples.card(&CardId::of(device)));
        match card.and_then(|card| Self::sampled(trace, footprint, card, siblings)) {
            Some(gaps) if gaps.points.len() >= MIN_SAMPLES => gaps,
            few => {
                let points = footprint.readings.iter().map(|reading| {
                    let explained = footprint.explained.between(reading.t, reading.t);
                    point(reading.t, reading.total.saturating_sub(reading.free), explained)
                });
                // Readings would count as a gap what the samples have shown to be a neighbour's.
                let (is_sampled, neighbours) =
                    (few.is_some(), few.and_then(|gaps| gaps.neighbours));
                let points = points.filter(|_| neighbours.is_none()).collect();
                Self { points, owner: Owner::Unknown, is_sampled, neighbours }
            }
        }
    }

    fn sampled(
        trace: &Trace,
        footprint: &Footprint,
        card: &CardSamples,
        siblings: &[u32],
    ) -> Option<Self> {
        let zero = instant(&trace.header, 0);
        let since = instant(&trace.header, footprint.since?.max(trace.start.t));
        let during = card.within(since, instant(&trace.header, trace.end.t));
        let moments = moments(during, zero, footprint);
        // Whatever was on the card before this process began is not this process.
        let before = card.within(0, zero).last();
        let earlier: BTreeSet<u32> =
            before.into_iter().flat_map(listed).map(|(pid, _)| *pid).collect();

        let mut by_pid = BTreeMap::<u32, Vec<Point>>::new();
        for Moment { sample, t, explained } in &moments {
            for &(pid, used) in listed(sample) {
                by_pid.entry(pid).or_default().push(point(*t, used, *explained));
            }
        }
        let mut strangers: BTreeSet<u32> =
            by_pid.keys().copied().filter(|pid| !siblings.contains(pid)).collect();
        let own = trace.header.pid;
        let is_candidate = |pid: &&u32| !earlier.contains(pid) && fits(&by_pid[pid], moments.len());
        let candidates: Vec<u32> = strangers.iter().filter(is_candidate).copied().collect();
        let (pid, owner) = match candidates[..] {
            _ if by_pid.get(&own).is_some_and(|points| fits(points, points.len())) => {
                (Some(own), Owner::Process)
            }
            [only] => (Some(only), Owner::Matched),
            // Several may fit: take the smallest gap, which is a lower bound for this process.
            _ => {
                let gap = |pid: &u32| {
                    by_pid[pid].iter().map(|point| i128::from(point.gap.low)).sum::<i128>()
                };
                (candidates.iter().copied().min_by_key(gap), Owner::Unknown)
            }
        };
        // If the driver does not list our pids, a process that came later may be another rank.
        let is_sure = owner == Owner::Process || (owner == Owner::Matched && siblings.is_empty());
        strangers.retain(|other| {
            Some(*other) != pid && (is_sure || (siblings.is_empty() && earlier.contains(other)))
        });
        let held = |sample: &DeviceSample| {
            let theirs = listed(sample).iter().filter(|(pid, _)| strangers.contains(pid));
            theirs.fold(0_u64, |sum, (_, bytes)| sum.saturating_add(*bytes))
        };
        let points = pid.and_then(|pid| by_pid.remove(&pid)).unwrap_or_else(|| {
            let unlisted =
                before.filter(|sample| sample.processes.is_none()).and_then(|sample| sample.used);
            let whole = |Moment { sample, t, explained }: &Moment| {
                Some(point(
                    *t,
                    sample.used?.saturating_sub(unlisted.unwrap_or(held(sample))),
                    *explained,
                ))
            };
            moments.iter().filter_map(whole).collect()
        });
        let most = during.iter().map(held).max().filter(|bytes| *bytes > 0);
        let neighbours = most.map(|bytes| (strangers, bytes));
        let is_plausible = points.is_empty() || fits(&points, points.len());
        is_plausible.then_some(Self { points, owner, is_sampled: true, neighbours })
    }
}

fn moments<'a>(
    samples: &'a [DeviceSample],
    zero: Instant,
    footprint: &Footprint,
) -> Vec<Moment<'a>> {
    let time = |at: usize| samples.get(at).map(|sample| sample.t.saturating_sub(zero));
    let moment = |(at, sample): (usize, &'a DeviceSample)| {
        let t = sample.t.saturating_sub(zero);
        let from = time(at.wrapping_sub(1)).unwrap_or(0).max(t.saturating_sub(MAX_DOUBT));
        let until = time(at + 1).unwrap_or(Nanos::MAX).min(t.saturating_add(MAX_DOUBT));
        Moment { sample, t, explained: footprint.explained.between(from, until) }
    };
    samples.iter().enumerate().map(moment).collect()
}
