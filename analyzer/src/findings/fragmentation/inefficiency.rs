//! `pool_inefficiency`: a pool that misses its cache, wastes bytes or keeps giving memory back.

use anyhow::Result;
use serde_json::json;

use super::Config;
pub(crate) use super::advice::Adviser;
use crate::findings::{Draft, Saving};
use crate::pools::{DeviceIncidents, Figures, Moment, Symptom};
use crate::replay::{Account, Flag};
use crate::units::{Bytes, Duration, counted, percent, share};

pub(super) const KIND: &str = "pool_inefficiency";

/// Leaves out what a `fragmentation` finding has explained.
pub(super) fn drafts(
    dev: u32,
    is_explained: bool,
    config: &Config,
    adviser: &mut Adviser,
) -> Result<Vec<Draft>> {
    let (trace, watch) = (adviser.trace, adviser.watch);
    let Some(survey) = watch.survey.of(dev) else { return Ok(Vec::new()) };
    // Measuring the ratio takes a pass over the blocks, and free bytes bound it from above.
    let may_be_fragmented =
        1.0 - share(survey.peak.allocated, survey.peak.reserved) > config.max_fragmentation;
    let moment = may_be_fragmented.then(|| Moment::at(trace, dev, survey.peak.at)).transpose()?;
    let ratio = moment.map(|moment| moment.split().ratio());
    let figures = Figures::new(trace, dev, Some(survey), watch.incidents.of(dev), ratio);
    let mut symptoms = figures.symptoms(&config.thresholds());
    let misses_anyway = symptoms.contains(&Symptom::LowHitRate);
    symptoms.retain(|symptom| match symptom {
        Symptom::Rounding => true,
        Symptom::AvoidableMisses => !is_explained && !misses_anyway,
        _ => !is_explained,
    });
    symptoms.into_iter().map(|symptom| describe(symptom, dev, &figures, adviser)).collect()
}

/// A symptom with the site behind it and a fix that fits.
pub(crate) fn describe(
    symptom: Symptom,
    dev: u32,
    figures: &Figures,
    adviser: &mut Adviser,
) -> Result<Draft> {
    let draft = match symptom {
        Symptom::LowHitRate | Symptom::AvoidableMisses => missing(symptom, dev, figures, adviser)?,
        Symptom::Fragmented => fragmented(dev, adviser)?,
        Symptom::Rounding => rounding(dev, figures, adviser)?,
        Symptom::Pressure => Draft {
            count: figures.pressure_events,
            evidence: vec![format!(
                "The driver refused {}, and the pool spent {} releasing its cache.",
                counted(adviser.watch.incidents.of(dev).refusals, "request"),
                Duration(figures.flush_time_ns.unwrap_or(0)),
            )],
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
    let mut metrics = json!(figures);
    metrics["class"] = json!(symptom);
    Ok(Draft { device: Some(dev), metrics, ..draft })
}

fn missing(symptom: Symptom, dev: u32, figures: &Figures, adviser: &mut Adviser) -> Result<Draft> {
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
    let sites = watch.survey.of(dev).map(|survey| survey.misses()).unwrap_or_default();
    let count = sites.iter().map(|(_, misses)| misses.count).sum();
    let rows = sites.iter().take(3).map(|(site, misses)| {
        format!(
            "  {:>9}  {}, {}",
            Bytes(misses.segment_bytes),
            trace.sites.get(*site).label,
            counted(misses.count, "request")
        )
    });
    let heading = "New segments after the first step, by the line that forced them:".to_owned();
    let mut draft = Draft {
        count,
        evidence: [heading].into_iter().chain(rows).collect(),
        ..Draft::new(KIND, title)
    };
    match watch.incidents.of(dev).flushes.as_slice() {
        flushes @ [_, _, .., (_, stack)] => {
            let place = trace
                .stacks
                .user_frame(*stack)
                .map_or(String::new(), |frame| format!(" at {frame}"));
            draft.related.push(("cache emptied at", *stack));
            draft.suggestions.push(format!(
                "The cache was emptied {}{place}. Remove that `empty_cache()`: it gives no memory to this process's tensors.",
                counted(flushes.len() as u64, "time")
            ));
        }
        _ if symptom == Symptom::LowHitRate && figures.cache_efficiency >= Some(50.0) => {
            draft.suggestions.push("The pool had nothing free to reuse: these tensors are kept. If that is intended, allocate one tensor and slice it.".into());
        }
        _ => draft.suggestions.push(adviser.advise(dev)?.sentence),
    }
    Ok(match sites.first() {
        Some((_, misses)) => draft.at(trace, Account::Device(dev), misses.stack),
        None => draft,
    })
}

fn fragmented(dev: u32, adviser: &mut Adviser) -> Result<Draft> {
    let trace = adviser.trace;
    let Some(at) = adviser.watch.worst_point(dev) else {
        return Ok(Draft::new(KIND, String::new()));
    };
    let moment = Moment::at(trace, dev, at)?;
    let (split, advice) = (moment.split(), adviser.advise(dev)?);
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
    Ok(match moment.pinners(trace).first() {
        Some(pinner) => draft.at(trace, Account::Device(dev), pinner.stack),
        None => draft,
    })
}

fn rounding(dev: u32, figures: &Figures, adviser: &mut Adviser) -> Result<Draft> {
    let trace = adviser.trace;
    let peak = adviser.watch.survey.of(dev).map(|survey| survey.peak.at).unwrap_or_default();
    let (moment, advice) = (Moment::at(trace, dev, peak)?, adviser.advise(dev)?);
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
    let tensors = moment.blocks.iter().filter(|block| block.has(Flag::Tensor));
    Ok(match tensors.max_by_key(|block| block.size.saturating_sub(block.requested)) {
        Some(worst) => Draft {
            evidence: vec![format!(
                "Here a request for {} takes a block of {}.",
                Bytes(worst.requested),
                Bytes(worst.size)
            )],
            ..draft.at(trace, Account::Device(dev), worst.stack())
        },
        None => draft,
    })
}

/// The driver's stream-ordered pools.
pub(crate) fn of_driver_pools(
    dev: u32,
    incidents: &DeviceIncidents,
    config: &Config,
) -> impl Iterator<Item = Draft> {
    incidents.driver_pools.values().filter_map(move |pool| {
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
        let mut metrics = json!(pool);
        metrics["class"] = json!(class);
        Some(Draft { device: Some(dev), bytes: Some(bytes), count: pool.refills, stack: pool.stack, metrics, suggestions: vec![fix], ..Draft::new(KIND, title) })
    })
}
