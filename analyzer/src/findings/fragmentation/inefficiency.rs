//! `pool_inefficiency`: a pool that misses its cache, wastes bytes or keeps giving memory back.

use anyhow::Result;
use serde_json::json;

use super::Config;
use super::fragments::NEW_SEGMENTS;
use crate::base::units::{Bytes, Duration, counted, percent, share};
use crate::findings::Evidence::{self, Sentence};
use crate::findings::{Draft, Kind, Saving, Subject};
use crate::frameworks::{self, Situation};
use crate::measure::pools::{DeviceEvents, DevicePool, Figures, Symptom};
use crate::replay::{Account, Flag};

pub(crate) use super::advice::Adviser;

pub(super) const KIND: Kind = Kind::PoolInefficiency;

/// Leaves out what a `fragmentation` finding has explained.
pub(super) fn drafts(
    pool: DevicePool,
    is_explained: bool,
    config: &Config,
    adviser: &mut Adviser,
) -> Result<Vec<Draft>> {
    let (trace, watch) = (adviser.trace, adviser.watch);
    let Some(stats) = watch.stats.of(pool) else { return Ok(Vec::new()) };
    // Measuring the ratio takes a pass over the blocks, and free bytes bound it from above.
    let may_be_fragmented =
        1.0 - share(stats.peak.allocated, stats.peak.reserved) > config.max_fragmentation;
    let layout =
        may_be_fragmented.then(|| adviser.watch.layout(trace, pool, stats.peak.at)).transpose()?;
    let ratio = layout.map(|layout| layout.split().ratio());
    let figures = Figures::new(trace, pool, Some(stats), watch.events.of(pool.dev), ratio);
    let mut symptoms = figures.symptoms(&config.thresholds());
    let misses_anyway = symptoms.contains(&Symptom::LowHitRate);
    symptoms.retain(|symptom| match symptom {
        Symptom::Rounding => true,
        Symptom::AvoidableMisses => !is_explained && !misses_anyway,
        _ => !is_explained,
    });
    symptoms.into_iter().map(|symptom| describe(symptom, pool, &figures, adviser)).collect()
}

/// A symptom with the site behind it and a fix that fits.
pub(crate) fn describe(
    symptom: Symptom,
    pool: DevicePool,
    figures: &Figures,
    adviser: &mut Adviser,
) -> Result<Draft> {
    let draft = match symptom {
        Symptom::LowHitRate | Symptom::AvoidableMisses => missing(symptom, pool, figures, adviser)?,
        Symptom::Fragmented => fragmented(pool, adviser)?,
        Symptom::Rounding => rounding(pool, figures, adviser)?,
        Symptom::Pressure => Draft {
            count: figures.pressure_events,
            evidence: vec![Sentence(format!(
                "The driver refused {}, and the pool spent {} releasing its cache.",
                counted(adviser.watch.events.of(pool.dev).refusals, "request"),
                Duration(figures.flush_time_ns.unwrap_or(0)),
            ))],
            suggestions: vec![
                "Lower the peak: `memtrace-analyze show peak` lists who holds it.".into(),
            ],
            ..Draft::new(
                KIND,
                format!(
                    "The device came under pressure {}",
                    counted(figures.pressure_events, "time")
                ),
            )
        },
    };
    let (subject, metrics) = (Subject::class(symptom.word()), json!(figures));
    Ok(Draft { device: Some(pool.dev), subject, metrics, ..draft })
}

fn missing(
    symptom: Symptom,
    pool: DevicePool,
    figures: &Figures,
    adviser: &mut Adviser,
) -> Result<Draft> {
    let (trace, watch) = (adviser.trace, adviser.watch);
    let bad = |rate: Option<f64>| percent(1.0 - rate.unwrap_or(100.0) / 100.0);
    let title = match symptom {
        Symptom::LowHitRate => format!(
            "{} of requests miss the pool's cache and go to the driver",
            bad(figures.hit_rate)
        ),
        _ => format!(
            "{} of requests go to the driver although the pool has enough free",
            bad(figures.cache_efficiency)
        ),
    };
    let sites = watch.stats.of(pool).map(|stats| stats.misses()).unwrap_or_default();
    let count = sites.iter().map(|(_, misses)| misses.count).sum();
    let rows = sites.iter().take(3).map(|(site, misses)| {
        let (label, count) = (&trace.sites.get(*site).label, counted(misses.count, "request"));
        Evidence::row(misses.segment_bytes, None, &format!("{label}, {count}"))
    });
    let mut draft =
        Draft { count, evidence: Evidence::table(NEW_SEGMENTS, rows), ..Draft::new(KIND, title) };
    match watch.events.of(pool.dev).flushes.as_slice() {
        flushes @ [_, _, .., (_, stack)] => {
            let place = trace
                .stacks
                .user_frame(*stack)
                .map_or(String::new(), |frame| format!(" at {frame}"));
            draft.related.push(("cache emptied at", *stack));
            draft.suggestions.push(format!(
                "The cache was emptied {}{place}. {}",
                counted(flushes.len() as u64, "time"),
                frameworks::of_pool(trace, pool.id).fix(Situation::NeedlessFlush)
            ));
        }
        _ if symptom == Symptom::LowHitRate && figures.cache_efficiency >= Some(50.0) => {
            draft.suggestions.push("The pool had nothing free to reuse: these tensors are kept. If that is intended, allocate one tensor and slice it.".into());
        }
        _ => draft.suggestions.push(adviser.advise(pool)?.sentence),
    }
    Ok(match sites.first() {
        Some((_, misses)) => draft.at(trace, Account::Device(pool.dev), misses.stack),
        None => draft,
    })
}

fn fragmented(pool: DevicePool, adviser: &mut Adviser) -> Result<Draft> {
    let trace = adviser.trace;
    let Some(at) = adviser.watch.worst_point(pool) else {
        return Ok(Draft::new(KIND, String::new()));
    };
    let layout = adviser.watch.layout(trace, pool, at)?;
    let (split, advice) = (layout.split(), adviser.advise(pool)?);
    let draft = Draft {
        bytes: Some(split.fragment_bytes),
        count: split.free_blocks,
        suggestions: vec![advice.sentence],
        saving: advice.saving.map_or(Saving::NotMeasured, Saving::Known),
        ..Draft::new(
            KIND,
            format!("{} of the pool lies free between tensors", percent(split.ratio())),
        )
    };
    Ok(match layout.pinners(trace).first() {
        Some(pinner) => draft.at(trace, Account::Device(pool.dev), pinner.stack),
        None => draft,
    })
}

fn rounding(pool: DevicePool, figures: &Figures, adviser: &mut Adviser) -> Result<Draft> {
    let trace = adviser.trace;
    let peak = adviser.watch.stats.of(pool).map(|stats| stats.peak.at).unwrap_or_default();
    let (layout, advice) = (adviser.watch.layout(trace, pool, peak)?, adviser.advise(pool)?);
    let bytes = figures.rounding_bytes.unwrap_or(0);
    let part = percent(share(bytes, figures.peak_allocated_bytes));
    let draft = Draft {
        bytes: Some(bytes),
        suggestions: vec![advice.sentence],
        saving: advice.saving.map_or(Saving::NotMeasured, Saving::Known),
        ..Draft::new(
            KIND,
            format!("Rounding requests up adds {} to the peak, {part} of it", Bytes(bytes)),
        )
    };
    let tensors = layout.blocks.iter().filter(|block| block.has(Flag::Tensor));
    Ok(match tensors.max_by_key(|block| block.size.saturating_sub(block.requested)) {
        Some(worst) => Draft {
            evidence: vec![Sentence(format!(
                "Here a request for {} takes a block of {}.",
                Bytes(worst.requested),
                Bytes(worst.size)
            ))],
            ..draft.at(trace, Account::Device(pool.dev), worst.stack())
        },
        None => draft,
    })
}

/// The driver's stream-ordered pools.
pub(crate) fn of_driver_pools(
    dev: u32,
    events: &DeviceEvents,
    config: &Config,
) -> impl Iterator<Item = Draft> {
    events.driver_pools.values().filter_map(move |pool| {
        let (reserved, used) = (pool.peak_reserved_bytes?, pool.peak_used_bytes?);
        let idle = reserved.saturating_sub(used);
        let (class, bytes, title, fix) = if pool.refills > config.max_refills {
            let threshold = pool.release_threshold.map_or("its default".into(), |bytes| Bytes(bytes).to_string());
            (
                "release_threshold",
                pool.released_bytes,
                format!("The driver's pool gave memory back and took it again {}", counted(pool.refills, "time")),
                format!("Its release threshold is {threshold}, so a synchronisation returns what is free. Set `cudaMemPoolAttrReleaseThreshold` to {} or more.", Bytes(reserved)),
            )
        } else if idle > 2 * config.min_bytes.0 && share(idle, reserved) > 0.5 {
            (
                "idle_reserve",
                idle,
                format!("The driver's pool reserved {} for at most {} in use", Bytes(reserved), Bytes(used)),
                "Call `cudaMemPoolTrimTo` or lower the release threshold, if something else needs that memory.".into(),
            )
        } else {
            return None;
        };
        Some(Draft { device: Some(dev), bytes: Some(bytes), count: pool.refills, stack: pool.stack, subject: Subject::class(class), metrics: json!(pool), suggestions: vec![fix], ..Draft::new(KIND, title) })
    })
}
