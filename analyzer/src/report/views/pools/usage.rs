//! `show pools`: the figures of each device's pool.

use std::collections::BTreeMap;

use anyhow::Result;
use memtrace_format::Nanos;
use serde::Serialize;

use super::Owner;
use crate::findings::Settings;
use crate::findings::fragmentation::inefficiency::{self, Adviser};
use crate::findings::fragmentation::{Config, ENTRY};
use crate::pools::{DriverPoolUse, Figures, Moment, PoolWatch, Split, step_at};
use crate::replay::{Account, Study, Trace};
use crate::units::share;

#[derive(Serialize)]
pub(crate) struct Pools {
    pub(super) pools: Vec<Pool>,
}

#[derive(Serialize)]
pub(super) struct Pool {
    #[serde(flatten)]
    pub owner: Owner,
    pub device: u32,
    /// False when the counts are those of the driver's calls.
    pub has_pool: bool,
    #[serde(flatten)]
    pub figures: Figures,
    /// At the failure that ended the run, else at the peak.
    pub worst: Option<Sample>,
    pub died: bool,
    /// The highest point of each stretch of the run.
    pub over_time: Vec<Sample>,
    pub mean_fragmentation: Option<f64>,
    pub peak_fragmentation: Option<f64>,
    pub fragmentation_trend: Option<&'static str>,
    pub driver_pools: Vec<DriverPoolUse>,
    pub needs_attention: bool,
    pub recommendations: Vec<Recommendation>,
}

#[derive(Serialize)]
pub(super) struct Sample {
    pub time_ns: Nanos,
    pub step: Option<u64>,
    #[serde(flatten)]
    pub split: Split,
    pub fragmentation: f64,
    /// 1 less the largest free block's share of the free bytes.
    pub external_fragmentation: Option<f64>,
    /// 1 less the requested share of the blocks' bytes.
    pub internal_fragmentation: Option<f64>,
    pub free_block_sizes: Vec<SizeClass>,
}

#[derive(Default, Serialize)]
pub(super) struct SizeClass {
    /// A power of four.
    pub up_to_bytes: u64,
    pub blocks: u64,
    pub bytes: u64,
}

#[derive(Serialize)]
pub(super) struct Recommendation {
    pub title: String,
    pub site: Option<String>,
    pub suggestions: Vec<String>,
}

impl Pools {
    pub fn new(study: &Study, settings: &Settings) -> Result<Self> {
        let config: Config = settings.config(&ENTRY);
        let by_process = study.map(|log| {
            let mut watch = PoolWatch::default();
            let trace = study.replay(log, &mut [&mut watch])?;
            let devices = trace.accounts.devices();
            let shown = devices.filter(|&dev| study.selection.shows(dev));
            shown.map(|dev| Pool::new(&trace, &watch, dev, &config)).collect::<Result<Vec<_>>>()
        })?;
        Ok(Self { pools: by_process.into_iter().flatten().collect() })
    }
}

impl Pool {
    fn new(trace: &Trace, watch: &PoolWatch, dev: u32, config: &Config) -> Result<Self> {
        let (survey, incidents) = (watch.survey.of(dev), watch.incidents.of(dev));
        let worst = watch.worst_point(dev).map(|at| Moment::at(trace, dev, at)).transpose()?;
        let worst = worst.map(|moment| Sample::new(&moment, trace));
        let peaks = survey.into_iter().flat_map(|survey| survey.window_peaks).flatten();
        let (points, mut over_time) = (Vec::from_iter(peaks.map(|level| level.at)), Vec::new());
        Moment::visit(trace, Account::Device(dev), &points, |moment| {
            over_time.push(Sample::new(&moment, trace))
        })?;

        let figures =
            Figures::new(trace, dev, survey, incidents, worst.as_ref().map(|it| it.fragmentation));
        let mut adviser = Adviser::new(trace, watch);
        let symptoms = figures.symptoms(&config.thresholds()).into_iter();
        let mut drafts = symptoms
            .map(|it| inefficiency::describe(it, dev, &figures, &mut adviser))
            .collect::<Result<Vec<_>>>()?;
        drafts.extend(inefficiency::of_driver_pools(dev, incidents, config));
        let recommend = |draft: crate::findings::Draft| Recommendation {
            site: draft.site.map(|site| trace.sites.get(site).label.clone()),
            title: draft.title,
            suggestions: draft.suggestions,
        };
        let died = watch.incidents.failures.fatal_on(dev).is_some();
        let failure = died.then(|| Recommendation {
            title: "The run ended at an out-of-memory error".into(),
            site: None,
            suggestions: vec![
                "The report's `out_of_memory` finding has the cause and the fix.".into(),
            ],
        });
        let recommendations: Vec<_> =
            failure.into_iter().chain(drafts.into_iter().map(recommend)).collect();

        let ratios: Vec<_> = over_time.iter().map(|sample| sample.fragmentation).collect();
        Ok(Self {
            owner: Owner::of(trace),
            device: dev,
            has_pool: survey.is_some(),
            figures,
            worst,
            died,
            over_time,
            mean_fragmentation: mean(&ratios),
            peak_fragmentation: ratios.iter().copied().reduce(f64::max),
            fragmentation_trend: trend(&ratios),
            driver_pools: incidents.driver_pools.values().copied().collect(),
            needs_attention: !recommendations.is_empty(),
            recommendations,
        })
    }
}

impl Sample {
    fn new(moment: &Moment, trace: &Trace) -> Self {
        let split = moment.split();
        let mut classes = BTreeMap::<u64, SizeClass>::new();
        for size in moment.free_blocks() {
            let bits = ((size.max(1024) - 1).ilog2() + 1).next_multiple_of(2);
            let up_to_bytes = 1u64.checked_shl(bits).unwrap_or(u64::MAX);
            let class = classes
                .entry(up_to_bytes)
                .or_insert(SizeClass { up_to_bytes, ..SizeClass::default() });
            class.blocks += 1;
            class.bytes = class.bytes.saturating_add(size);
        }
        let tensors = moment.segments.iter().flat_map(|segment| &segment.tensors);
        let requested = tensors.fold(0, |sum: u64, tensor| sum.saturating_add(tensor.requested));
        let rest = |part, whole| (whole > 0).then(|| (1.0 - share(part, whole)).max(0.0));
        Self {
            time_ns: moment.at.t,
            step: step_at(trace, moment.at.seq),
            split,
            fragmentation: split.ratio(),
            external_fragmentation: rest(
                split.largest_free_block_bytes,
                split.fragment_bytes.saturating_add(split.cache_bytes),
            ),
            internal_fragmentation: rest(requested, split.allocated_bytes),
            free_block_sizes: classes.into_values().collect(),
        }
    }
}

fn mean(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

/// Compares the newer half of the ratios with the older.
fn trend(ratios: &[f64]) -> Option<&'static str> {
    const MARGIN: f64 = 0.05;
    let (older, newer) = ratios.split_at(ratios.len() / 2);
    Some(match mean(newer)? - mean(older).filter(|_| ratios.len() >= 4)? {
        change if change > MARGIN => "worsening",
        change if change < -MARGIN => "improving",
        _ => "stable",
    })
}
