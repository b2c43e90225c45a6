//! One kernel's figures, over all its profiled launches and every page that names it.

use std::collections::BTreeMap;

use serde::Serialize;

use super::metric::{Metric, Quantity};
use super::page::{Page, Place, Profile, Values};

const WARP: f64 = 32.0;

/// Percentages are means weighted by duration. Counts are totals over the launches.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub(crate) struct Figures {
    pub launches: u64,
    pub duration_ns: Option<u64>,
    pub mean_duration_ns: Option<u64>,
    pub compute_throughput_percent: Option<f64>,
    pub memory_throughput_percent: Option<f64>,
    pub l1_hit_percent: Option<f64>,
    pub l2_hit_percent: Option<f64>,
    pub tensor_active_percent: Option<f64>,
    pub achieved_occupancy_percent: Option<f64>,
    pub dram_read_bytes: Option<u64>,
    pub dram_written_bytes: Option<u64>,
    pub dram_bytes_per_second: Option<f64>,
    pub bank_conflict_percent: Option<f64>,
    pub bank_conflict_ways: Option<f64>,
    pub instructions: Option<u64>,
    pub warp_efficiency_percent: Option<f64>,
    pub sectors: Option<u64>,
    pub ideal_sectors: Option<u64>,
    pub memory_efficiency_percent: Option<f64>,
}

impl Figures {
    /// False for an export that has only times or samples.
    pub fn has_counters(&self) -> bool {
        let shares = [
            self.compute_throughput_percent,
            self.memory_throughput_percent,
            self.l1_hit_percent,
            self.l2_hit_percent,
            self.tensor_active_percent,
            self.achieved_occupancy_percent,
            self.dram_bytes_per_second,
            self.bank_conflict_percent,
            self.warp_efficiency_percent,
            self.memory_efficiency_percent,
        ];
        shares.iter().any(Option::is_some)
            || self.dram_read_bytes.or(self.dram_written_bytes).is_some()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Stall {
    pub reason: String,
    /// `None` where the shares come from cycle counters and not from PC samples.
    pub samples: Option<u64>,
    pub percent: f64,
}

/// An instruction, or a line of source, at which warps were sampled.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Spot {
    /// An address, or `file:line`.
    pub place: String,
    pub code: String,
    pub samples: u64,
    pub percent: f64,
    pub top_stall: Option<String>,
    pub sectors: Option<u64>,
    pub ideal_sectors: Option<u64>,
}

/// One quantity over the launches that have it.
#[derive(Clone, Copy, Default)]
struct Sum {
    launches: f64,
    total: f64,
    weight: f64,
    weighted: f64,
}

impl Sum {
    fn add(&mut self, more: Self) {
        self.launches += more.launches;
        self.total += more.total;
        self.weight += more.weight;
        self.weighted += more.weighted;
    }
}

#[derive(Clone, Default)]
struct Totals {
    launches: u64,
    sums: BTreeMap<Quantity, Sum>,
}

/// Pages are kept apart, since two of them usually describe the same launches.
#[derive(Clone, Default)]
pub(crate) struct KernelCounters {
    pages: BTreeMap<Page, Totals>,
    places: BTreeMap<Place, Values>,
}

fn add_values(sum: &mut Values, more: &Values) {
    for (quantity, value) in more {
        *sum.entry(quantity.clone()).or_default() += value;
    }
}

fn get(values: &Values, metric: Metric) -> Option<f64> {
    values.get(&Quantity::Metric(metric)).copied()
}

impl KernelCounters {
    pub(super) fn add(&mut self, profile: &Profile) {
        let mut values = profile.values.clone();
        let is_instruction = |place: &Place| matches!(place, Place::Instruction { .. });
        let by_instruction = profile.places.keys().any(is_instruction);
        for (place, at_place) in &profile.places {
            if is_instruction(place) == by_instruction {
                add_values(&mut values, at_place);
            }
            add_values(self.places.entry(place.clone()).or_default(), at_place);
        }
        // Replay passes can disagree, and then `ncu` prints a hit rate that cannot be.
        values.retain(|quantity, value| {
            !matches!(quantity, Quantity::Metric(Metric::L1HitRate | Metric::L2HitRate))
                || *value <= 100.0
        });
        let launches = profile.launches as f64;
        let weight = launches * get(&values, Metric::Duration).unwrap_or(1.0).max(1.0);
        let totals = self.pages.entry(profile.page).or_default();
        totals.launches = totals.launches.saturating_add(profile.launches);
        for (quantity, value) in values {
            let sum = Sum { launches, total: value * launches, weight, weighted: value * weight };
            totals.sums.entry(quantity).or_default().add(sum);
        }
    }

    /// The totals of several kernels, each quantity from that kernel's most exact page.
    pub fn together<'a>(kernels: impl Iterator<Item = &'a Self>) -> Self {
        let mut all = Totals::default();
        for kernel in kernels {
            all.launches = all.launches.saturating_add(kernel.launches());
            let pages = kernel.pages.values().rev();
            let best: BTreeMap<_, _> = pages.flat_map(|totals| &totals.sums).collect();
            for (quantity, sum) in best {
                all.sums.entry(quantity.clone()).or_default().add(*sum);
            }
        }
        Self { pages: [(Page::Raw, all)].into(), places: BTreeMap::new() }
    }

    fn launches(&self) -> u64 {
        self.pages.values().map(|totals| totals.launches).max().unwrap_or(0)
    }

    /// From the most exact page that has the metric.
    fn sum(&self, metric: Metric) -> Option<Sum> {
        let found = |totals: &Totals| totals.sums.get(&Quantity::Metric(metric)).copied();
        self.pages.values().find_map(found).filter(|sum| sum.launches > 0.0)
    }

    /// Two totals from one page, so that they cover the same launches.
    fn ratio(&self, above: Metric, below: Metric) -> Option<f64> {
        self.pages.values().find_map(|totals| {
            let total = |metric| Some(totals.sums.get(&Quantity::Metric(metric))?.total);
            Some(total(above)? / total(below).filter(|below| *below > 0.0)?)
        })
    }

    pub fn figures(&self) -> Figures {
        let total = |metric| self.sum(metric).map(|sum| sum.total.round() as u64);
        let mean = |metric| self.sum(metric).map(|sum| sum.weighted / sum.weight);
        let percent = |share: f64| 100.0 * share;
        let conflicts = self.ratio(Metric::BankConflicts, Metric::SharedWavefronts);
        let per_nanosecond = |metric| self.ratio(metric, Metric::Duration);
        let dram_rate = per_nanosecond(Metric::DramRead).zip(per_nanosecond(Metric::DramWritten));
        let threads = self.ratio(Metric::ThreadInstructions, Metric::Instructions);
        let duration = self.sum(Metric::Duration);
        Figures {
            launches: self.launches(),
            duration_ns: total(Metric::Duration),
            mean_duration_ns: duration.map(|sum| (sum.total / sum.launches).round() as u64),
            compute_throughput_percent: mean(Metric::ComputeThroughput),
            memory_throughput_percent: mean(Metric::MemoryThroughput),
            l1_hit_percent: mean(Metric::L1HitRate),
            l2_hit_percent: mean(Metric::L2HitRate),
            tensor_active_percent: mean(Metric::TensorActive),
            achieved_occupancy_percent: mean(Metric::AchievedOccupancy),
            dram_read_bytes: total(Metric::DramRead),
            dram_written_bytes: total(Metric::DramWritten),
            dram_bytes_per_second: mean(Metric::DramRate)
                .or(dram_rate.map(|(read, written)| (read + written) * 1e9)),
            bank_conflict_percent: conflicts.map(percent),
            bank_conflict_ways: conflicts.filter(|c| *c < 1.0).map(|share| 1.0 / (1.0 - share)),
            instructions: total(Metric::Instructions),
            warp_efficiency_percent: threads
                .or(mean(Metric::ThreadsPerWarp))
                .map(|threads| percent(threads / WARP)),
            sectors: total(Metric::Sectors),
            ideal_sectors: total(Metric::IdealSectors),
            memory_efficiency_percent: self
                .ratio(Metric::IdealSectors, Metric::Sectors)
                .map(percent),
        }
    }

    /// PC samples of any state.
    pub fn samples(&self) -> Option<u64> {
        let by_reason: Option<u64> = self.stalls().iter().map(|stall| stall.samples).sum();
        by_reason.filter(|sum| *sum > 0).or(self.sum(Metric::Samples).map(|sum| sum.total as u64))
    }

    /// Where warps spent their time, most first: by PC samples, else by the cycle counters.
    pub fn stalls(&self) -> Vec<Stall> {
        let on_page = |totals: &Totals, sampled: bool| {
            let amounts = totals.sums.iter().filter_map(|(quantity, sum)| match quantity {
                Quantity::StallSamples(reason) if sampled => Some((reason, sum.total)),
                Quantity::StallCycles(reason) if !sampled => Some((reason, sum.weighted)),
                _ => None,
            });
            let mut amounts: Vec<_> = amounts.filter(|(_, amount)| *amount > 0.0).collect();
            amounts.sort_by(|a, b| b.1.total_cmp(&a.1));
            let whole: f64 = amounts.iter().map(|(_, amount)| amount).sum();
            let stalls = amounts.into_iter().map(|(reason, amount)| Stall {
                reason: reason.clone(),
                samples: sampled.then_some(amount.round() as u64),
                percent: 100.0 * amount / whole,
            });
            (whole > 0.0).then(|| stalls.collect())
        };
        let best = |sampled| self.pages.values().find_map(|totals| on_page(totals, sampled));
        best(true).or_else(|| best(false)).unwrap_or_default()
    }

    pub fn hottest_lines(&self) -> Vec<Spot> {
        self.hottest(|place| match place {
            Place::Line { file, line, text } => Some((format!("{file}:{line}"), text)),
            Place::Instruction { .. } => None,
        })
    }

    pub fn hottest_instructions(&self) -> Vec<Spot> {
        self.hottest(|place| match place {
            Place::Instruction { address, text } => Some((format!("{address:#x}"), text)),
            Place::Line { .. } => None,
        })
    }

    fn hottest(&self, describe: impl Fn(&Place) -> Option<(String, &String)>) -> Vec<Spot> {
        let whole = self
            .pages
            .get(&Page::Source)
            .and_then(|totals| Some(totals.sums.get(&Quantity::Metric(Metric::Samples))?.total));
        let spot = |(place, values): (&Place, &Values)| {
            let (place, code) = describe(place)?;
            let samples = get(values, Metric::Samples).filter(|samples| *samples > 0.0)?;
            let stalls = values.iter().filter_map(|(quantity, value)| match quantity {
                Quantity::StallSamples(reason) if *value > 0.0 => Some((reason, value)),
                _ => None,
            });
            Some(Spot {
                place,
                code: code.clone(),
                samples: samples as u64,
                percent: 100.0 * samples / whole?.max(samples),
                top_stall: stalls.max_by(|a, b| a.1.total_cmp(b.1)).map(|(name, _)| name.clone()),
                sectors: get(values, Metric::Sectors).map(|count| count as u64),
                ideal_sectors: get(values, Metric::IdealSectors).map(|count| count as u64),
            })
        };
        let mut spots: Vec<Spot> = self.places.iter().filter_map(spot).collect();
        spots.sort_by_key(|spot| std::cmp::Reverse(spot.samples));
        spots
    }
}
