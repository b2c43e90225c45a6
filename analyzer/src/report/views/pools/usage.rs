//! `show pools`: the figures of each pool.

use std::collections::BTreeMap;

use anyhow::Result;
use memtrace_format::Nanos;
use serde::Serialize;

use crate::base::units::share;
use crate::findings::Settings;
use crate::findings::fragmentation::inefficiency::{self, Adviser};
use crate::findings::fragmentation::{Config, ENTRY};
use crate::frameworks;
use crate::measure::pools::{DevicePool, DriverPoolUse, Figures, PoolLayout, PoolWatch, Split};
use crate::replay::{Session, Trace};
use crate::report::views::Covered;

#[derive(Serialize)]
pub(crate) struct Pools {
    pub pools: Vec<Pool>,
}

#[derive(Serialize)]
pub(crate) struct Pool {
    #[serde(flatten)]
    pub process: Covered,
    pub device: u32,
    /// False when the counts are those of the driver's calls.
    pub has_pool: bool,
    pub framework: Option<String>,
    /// The same as people write it.
    #[serde(skip)]
    pub framework_name: &'static str,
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
pub(crate) struct Sample {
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
pub(crate) struct SizeClass {
    /// A power of four.
    pub up_to_bytes: u64,
    pub blocks: u64,
    pub bytes: u64,
}

#[derive(Serialize)]
pub(crate) struct Recommendation {
    pub title: String,
    pub site: Option<String>,
    pub suggestions: Vec<String>,
}

impl Pools {
    pub fn new(session: &Session, settings: &Settings) -> Result<Self> {
        let config: Config = settings.config(&ENTRY);
        let by_process = session.map(|log| {
            let mut watch = frameworks::pool_watch();
            let trace = session.replay(log, &mut [&mut watch])?;
            let on = |dev| {
                let own: Vec<_> = watch.stats.pools().filter(|pool| pool.dev == dev).collect();
                if own.is_empty() { vec![DevicePool::main(&trace, dev)] } else { own }
            };
            let pools = session.devices(&trace).flat_map(on);
            pools.map(|pool| Pool::new(&trace, &watch, pool, &config)).collect::<Result<Vec<_>>>()
        })?;
        Ok(Self { pools: by_process.into_iter().flatten().collect() })
    }
}

impl Pool {
    fn new(trace: &Trace, watch: &PoolWatch, pool: DevicePool, config: &Config) -> Result<Self> {
        let dev = pool.dev;
        let (stats, events) = (watch.stats.of(pool), watch.events.of(dev));
        let worst = watch.worst_point(pool).map(|at| watch.layout(trace, pool, at)).transpose()?;
        let worst = worst.map(|layout| Sample::new(&layout, trace));
        let peaks = stats.into_iter().flat_map(|stats| stats.window_peaks).flatten();
        let (points, mut over_time) = (Vec::from_iter(peaks.map(|level| level.at)), Vec::new());
        watch
            .layouts(trace, pool, &points, |layout| over_time.push(Sample::new(&layout, trace)))?;

        let figures =
            Figures::new(trace, pool, stats, events, worst.as_ref().map(|it| it.fragmentation));
        let mut adviser = Adviser::new(trace, watch);
        let symptoms = figures.symptoms(&config.thresholds()).into_iter();
        let mut drafts = symptoms
            .map(|it| inefficiency::describe(it, pool, &figures, &mut adviser))
            .collect::<Result<Vec<_>>>()?;
        drafts.extend(inefficiency::of_driver_pools(dev, events, config));
        let recommend = |draft: crate::findings::Draft| Recommendation {
            site: draft.site.map(|site| trace.sites.get(site).label.clone()),
            title: draft.title,
            suggestions: draft.suggestions,
        };
        let died = watch.events.failures.fatal_on(dev).is_some();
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
            process: Covered::of(trace),
            device: dev,
            has_pool: stats.is_some(),
            framework: stats.map(|_| frameworks::key_of(trace, pool.id).into()),
            framework_name: frameworks::of_pool(trace, pool.id).name(),
            figures,
            worst,
            died,
            over_time,
            mean_fragmentation: mean(&ratios),
            peak_fragmentation: ratios.iter().copied().reduce(f64::max),
            fragmentation_trend: trend(&ratios),
            driver_pools: events.driver_pools.values().copied().collect(),
            needs_attention: !recommendations.is_empty(),
            recommendations,
        })
    }
}

impl Sample {
    fn new(layout: &PoolLayout, trace: &Trace) -> Self {
        let split = layout.split();
        let mut classes = BTreeMap::<u64, SizeClass>::new();
        for size in layout.free_blocks() {
            let bits = ((size.max(1024) - 1).ilog2() + 1).next_multiple_of(2);
            let up_to_bytes = 1u64.checked_shl(bits).unwrap_or(u64::MAX);
            let class = classes
                .entry(up_to_bytes)
                .or_insert(SizeClass { up_to_bytes, ..SizeClass::default() });
            class.blocks += 1;
            class.bytes = class.bytes.saturating_add(size);
        }
        let tensors = layout.segments.iter().flat_map(|segment| &segment.tensors);
        let requested = tensors.fold(0, |sum: u64, tensor| sum.saturating_add(tensor.requested));
        let rest = |part, whole| (whole > 0).then(|| (1.0 - share(part, whole)).max(0.0));
        Self {
            time_ns: layout.at.t,
            step: trace.step_at(layout.at.seq),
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
