//! `fragmentation`: free bytes inside a pool's segments that could not serve a request.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::json;

use super::Config;
use super::advice::Adviser;
use super::diagnosis::{Cause, Diagnosis};
use crate::base::units::{Bytes, counted, percent, share};
use crate::findings::Evidence::{self, Sentence};
use crate::findings::{Draft, Kind, Saving, Severity, Subject};
use crate::measure::pools::{DevicePool, Pinner, Split};
use crate::replay::{Account, Point, Trace};

pub(super) const KIND: Kind = Kind::Fragmentation;

pub(super) const NEW_SEGMENTS: &str =
    "New segments after the first step, by the line that forced them:";
const ROWS_SHOWN: usize = 3;
/// A run with no steps is cut into this many stretches instead.
const STRETCHES: u64 = 20;

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Failure,
    Retries,
    Outgrown,
}

/// What was seen, and the pool at the moment that shows it.
struct Case {
    class: Class,
    is_fatal: bool,
    severity: Severity,
    title: String,
    bytes: u64,
    request: Option<u64>,
    split: Split,
    pinners: Vec<Pinner>,
}

/// At most one for a pool: a failure, else repeated retries, else an outgrown cache.
pub(super) fn draft(
    pool: DevicePool,
    diagnoses: &[Diagnosis],
    config: &Config,
    adviser: &mut Adviser,
) -> Result<Option<Draft>> {
    let failure = diagnoses
        .iter()
        .filter(|it| it.pool == Some(pool) && it.cause == Cause::Fragmentation)
        .max_by_key(|it| (!it.failure.survived, it.failure.at))
        .map(failed);
    let case = match failure {
        Some(fatal) if fatal.is_fatal => Some(fatal),
        survived => match retried(pool, config, adviser)?.or(survived) {
            None => outgrown(pool, config, adviser)?,
            found => found,
        },
    };
    case.map(|case| describe(pool, case, adviser)).transpose()
}

fn failed(diagnosis: &Diagnosis) -> Case {
    let Diagnosis { failure, split, .. } = diagnosis;
    let request =
        failure.size.map_or("a call".into(), |size| format!("a request for {}", Bytes(size)));
    let is_enough = split.fragment_bytes >= failure.size.unwrap_or(0);
    let besides = diagnosis
        .free
        .filter(|_| !is_enough)
        .map(|free| format!(" and {} on the device", Bytes(free)));
    Case {
        class: Class::Failure,
        is_fatal: !failure.survived,
        // The failure has the severity.
        severity: Severity::Info,
        title: format!(
            "{} were free between tensors{}, yet {request} failed",
            Bytes(split.fragment_bytes),
            besides.unwrap_or_default()
        ),
        bytes: split.fragment_bytes,
        request: failure.size,
        split: *split,
        pinners: diagnosis.pinners.clone(),
    }
}

fn retried(pool: DevicePool, config: &Config, adviser: &Adviser) -> Result<Option<Case>> {
    let (trace, events) = (adviser.trace, adviser.watch.events.of(pool.dev));
    let turns = trace.steps.count();
    let turn_of = |&seq: &u64| match turns {
        0 => seq / (trace.end.seq / STRETCHES).max(1),
        _ => trace.steps.of(seq),
    };
    // Retries on the way to an error belong to that error.
    let failed: BTreeSet<_> = events.give_ups.iter().map(turn_of).collect();
    let retries: Vec<_> =
        events.retries.iter().copied().filter(|it| !failed.contains(&turn_of(it))).collect();
    let count = retries.len() as u64;
    let struck = retries.chunk_by(|a, b| turn_of(a) == turn_of(b)).count() as u64;
    let reach = share(struck, if turns == 0 { STRETCHES } else { turns }).min(1.0);
    let Some(&seq) = retries
        .last()
        .filter(|_| count >= config.min_retries && reach >= config.retry_share_of_steps)
    else {
        return Ok(None);
    };
    let layout = adviser.watch.layout(trace, pool, Point { seq, t: 0 })?;
    let split = layout.split();
    let span = if turns == 0 { "the run" } else { "the steps" };
    Ok(Some(Case {
        class: Class::Retries,
        is_fatal: false,
        severity: Severity::Warning,
        title: format!(
            "The pool had to release its cache and retry {}, in {} of {span}",
            counted(count, "time"),
            percent(reach)
        ),
        bytes: split.fragment_bytes,
        request: None,
        split,
        pinners: layout.pinners(trace),
    }))
}

fn outgrown(pool: DevicePool, config: &Config, adviser: &Adviser) -> Result<Option<Case>> {
    let trace = adviser.trace;
    let totals = trace.accounts.pool(pool.dev, pool.id);
    let Some((totals, stats)) = totals.zip(adviser.watch.stats.of(pool)) else { return Ok(None) };
    let excess = totals.peak_reserved.saturating_sub(totals.tensors.peak);
    let is_large =
        excess >= config.min_bytes.0 && share(excess, totals.tensors.peak) >= config.outgrown_share;
    // After a flush, misses only refill the cache.
    let is_refilling =
        adviser.watch.events.of(pool.dev).flushes.len() as u64 >= config.min_avoidable_misses;
    if !is_large || is_refilling || stats.warm.avoidable_misses < config.min_avoidable_misses {
        return Ok(None);
    }
    let layout = adviser.watch.layout(trace, pool, stats.peak.at)?;
    let (reserved, allocated) = (Bytes(totals.peak_reserved), Bytes(totals.tensors.peak));
    Ok(Some(Case {
        class: Class::Outgrown,
        is_fatal: false,
        severity: Severity::Info,
        title: format!(
            "Requests keep outgrowing the cache: the pool reserved {reserved} for {allocated} of tensors"
        ),
        bytes: excess,
        request: None,
        split: layout.split(),
        pinners: layout.pinners(trace),
    }))
}

fn describe(pool: DevicePool, mut case: Case, adviser: &mut Adviser) -> Result<Draft> {
    let advice = adviser.advise(pool)?;
    let (trace, watch, split) = (adviser.trace, adviser.watch, case.split);
    let label = |site| trace.sites.get(site).label.as_str();
    let mut forcing = watch.stats.of(pool).map(|stats| stats.misses()).unwrap_or_default();
    forcing.truncate(ROWS_SHOWN);
    case.pinners.retain(|pinner| share(pinner.pinned_bytes, split.reserved_bytes) >= 0.01);
    case.pinners.truncate(ROWS_SHOWN);

    let (class, when) = match case.class {
        Class::Failure => ("failure", "At the failure"),
        Class::Retries => ("retries", "After the last retry"),
        Class::Outgrown => ("outgrown", "At the peak"),
    };
    let mut evidence = vec![Sentence(format!(
        "{when}, {} of the {} reserved ({}) lay free between tensors. The largest free block was {}.",
        Bytes(split.fragment_bytes),
        Bytes(split.reserved_bytes),
        percent(split.ratio()),
        Bytes(split.largest_free_block_bytes),
    ))];
    let pinning = case.pinners.iter().map(|pinner| {
        let (blocks, bytes) = (counted(pinner.amount.blocks, "tensor"), Bytes(pinner.amount.bytes));
        let words = format!("{}, with {blocks} of {bytes} in all", label(pinner.site));
        Evidence::row(pinner.pinned_bytes, None, &words)
    });
    evidence
        .extend(Evidence::table("Free bytes pinned by tensors that outlive their step:", pinning));
    let forced = forcing.iter().map(|(site, misses)| {
        let sizes = match (Bytes(misses.smallest), Bytes(misses.largest)) {
            (low, high) if low == high => low.to_string(),
            (low, high) => format!("{low} to {high}"),
        };
        let words = format!("{}, {} of {sizes}", label(*site), counted(misses.count, "request"));
        Evidence::row(misses.segment_bytes, None, &words)
    });
    evidence.extend(Evidence::table(NEW_SEGMENTS, forced));

    let pinner = case
        .pinners
        .first()
        .filter(|_| case.class == Class::Failure || split.fragment_bytes > split.cache_bytes);
    let varying = forcing.iter().find(|(_, misses)| misses.smallest < misses.largest);
    let mut suggestions = Vec::from_iter(pinner.map(|pinner| keep_apart(pinner, trace)));
    suggestions.extend(varying.map(|(site, _)| {
        format!("Sizes vary at {}. Pad or bucket them to a few, or run the largest first, so that freed segments fit later requests.", trace.sites.get(*site).own_label())
    }));
    suggestions
        .insert(if advice.alloc_conf.is_some() { 0 } else { suggestions.len() }, advice.sentence);

    let events = watch.events.of(pool.dev);
    let draft = Draft {
        severity: case.severity,
        device: Some(pool.dev),
        bytes: Some(case.bytes),
        count: split.free_blocks,
        related: forcing
            .first()
            .map(|(_, misses)| ("new segments forced by", misses.stack))
            .into_iter()
            .collect(),
        subject: Subject::class(class),
        evidence,
        metrics: json!({
            "ratio": split.ratio(),
            "fragment_bytes": split.fragment_bytes,
            "reserved_bytes": split.reserved_bytes,
            "allocated_bytes": split.allocated_bytes,
            "largest_free_block_bytes": split.largest_free_block_bytes,
            "failed_request_bytes": case.request,
            "retries": events.retries.len(),
            "recommended_alloc_conf": advice.alloc_conf,
            "pinned_by": Vec::from_iter(case.pinners.iter().map(|it| json!({
                "site": label(it.site),
                "blocks": it.amount.blocks,
                "bytes": it.amount.bytes,
                "pinned_bytes": it.pinned_bytes,
            }))),
            "forced_by": Vec::from_iter(forcing.iter().map(|(site, it)| json!({
                "site": label(*site),
                "requests": it.count,
                "segment_bytes": it.segment_bytes,
                "smallest_bytes": it.smallest,
                "largest_bytes": it.largest,
            }))),
        }),
        suggestions,
        saving: advice.saving.map_or(Saving::NotMeasured, Saving::Known),
        ..Draft::new(KIND, case.title)
    };
    let stack =
        pinner.map(|pinner| pinner.stack).or(forcing.first().map(|(_, misses)| misses.stack));
    Ok(match stack {
        Some(stack) => draft.at(trace, Account::Device(pool.dev), stack),
        None => draft,
    })
}

pub(super) fn keep_apart(pinner: &Pinner, trace: &Trace) -> String {
    format!(
        "Tensors from {} stay in segments that were made for larger ones. Allocate their storage once, before those, or move them to the CPU.",
        trace.sites.get(pinner.site).own_label()
    )
}
