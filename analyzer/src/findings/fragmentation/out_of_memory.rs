//! `out_of_memory`: a request that finally failed, with who held the memory and why.

use std::collections::BTreeMap;

use anyhow::Result;
use memtrace_format::{ScopeSource, StackId};
use serde_json::{Map, Value, json};

use super::Config;
use super::advice::Adviser;
use super::diagnosis::{Cause, Diagnosis};
use super::fragments::keep_apart;
use super::levers::{self, Lever};
use crate::base::units::{Bytes, counted, share};
use crate::findings::Evidence::{self, Sentence};
use crate::findings::accumulation::Kept;
use crate::findings::{Draft, Findings, Kind, Saving, Severity, Subject};
use crate::frameworks::{self, Category, Situation, Topic, Workload};
use crate::measure::holders::Holder;
use crate::measure::pools::Failure;
use crate::measure::tensors::Facts;
use crate::replay::{Account, Block, Trace};
use crate::symbols::SiteId;

pub(super) const KIND: Kind = Kind::OutOfMemory;

/// The text names this many holders; `metrics` has `top`.
const HOLDERS_SHOWN: usize = 4;
/// It leaves out a category with less of the device than this.
const LEAST_SHOWN: f64 = 0.005;

pub(super) fn draft(
    diagnosis: &Diagnosis,
    config: &Config,
    adviser: &mut Adviser,
    workload: &Workload,
) -> Result<Draft> {
    let (trace, failure) = (adviser.trace, &diagnosis.failure);
    let label = |site| trace.sites.get(site).label.as_str();
    let block = |block: &Block| {
        let (site, address) = (label(trace.site_of(block)), format!("{:#x}", block.ptr().0));
        json!({ "site": site, "bytes": block.size, "address": address, "time_ns": block.born.t })
    };
    let holder = |it: &Holder| json!({ "site": label(it.site), "bytes": it.amount.bytes, "blocks": it.amount.blocks });
    let levers = match (diagnosis.cause, diagnosis.pool.filter(|_| !failure.survived)) {
        (Cause::Demand, Some(pool)) => {
            levers::ranked(&diagnosis.levers, pool, trace, (adviser.watch, workload))?
        }
        _ => diagnosis.levers.clone(),
    };
    let parts = parts(diagnosis);
    let by_key: Map<_, _> =
        parts.iter().map(|part| (part.key.to_owned(), Value::from(part.bytes))).collect();
    let draft = Draft {
        severity: if failure.survived { Severity::Info } else { Severity::Critical },
        bytes: failure.size,
        count: failure.count,
        scope: failure.scope,
        request: Some(Facts {
            stack: failure.stack,
            shape: failure.tensor.0,
            layer: failure.tensor.1,
        }),
        related: Vec::from_iter(culprit(diagnosis)),
        holding: diagnosis.holding.clone(),
        evidence: evidence(diagnosis, &parts, trace),
        subject: Subject::memory(failure.account),
        metrics: json!({
            "requested_bytes": failure.size,
            "call": failure.call,
            "step": trace.step_at(failure.at.seq),
            "survived": failure.survived,
            "cause": diagnosis.cause,
            "capacity_bytes": diagnosis.capacity,
            "phase": diagnosis.phase,
            "parts": by_key,
            "categories": BTreeMap::from_iter(diagnosis.categories.iter().copied()),
            "largest_free_block_bytes": has_pool(diagnosis).then_some(diagnosis.split.largest_free_block_bytes),
            "holders": Vec::from_iter(diagnosis.holders.iter().take(config.top).map(holder)),
            "largest_blocks": Vec::from_iter(diagnosis.largest.iter().map(block)),
            "newest_blocks": Vec::from_iter(diagnosis.newest.iter().map(block)),
        }),
        suggestions: suggestions(diagnosis, &levers, adviser)?,
        forecasts: levers::figures(&levers),
        other_sites: culprits(diagnosis),
        moment: (diagnosis.cause != Cause::Growth).then_some(failure.at.seq),
        saving: Saving::NotMeasured,
        ..Draft::new(KIND, title(diagnosis, trace))
    };
    Ok(draft.at(trace, failure.account, failure.stack))
}

/// A failure that stopped the program covers the findings of its cause, and earlier failures.
pub(super) fn hand_in(draft: Draft, diagnosis: &Diagnosis, findings: &mut Findings) {
    if let Some(dev) = draft.device.filter(|_| !diagnosis.failure.survived) {
        let has_piled = matches!(diagnosis.cause, Cause::Leak | Cause::Growth);
        let piled = diagnosis.piled.first().filter(|_| has_piled);
        let is_covered = |other: &&mut Draft| {
            let is_cause = other.site.zip(piled).is_some_and(|(site, piled)| piled.has(site));
            other.device == Some(dev) && (other.kind == KIND || other.kind.piles_up() && is_cause)
        };
        findings.drafts.iter_mut().filter(is_covered).for_each(|it| it.part_of = Some(KIND));
        let members = piled.into_iter().flat_map(|piled| &piled.members);
        findings.note_piling(Some(dev), members.map(|member| member.site));
        findings.stopped.insert(dev);
    }
    findings.push(draft);
}

/// The line behind the cause.
fn culprit(diagnosis: &Diagnosis) -> Option<(&'static str, StackId)> {
    let largest = diagnosis.holders.first().map(|holder| ("largest holder", holder.stack));
    match diagnosis.cause {
        Cause::Leak => Some(("piled up by", diagnosis.piled.first()?.lead().stack)),
        Cause::Growth => Some(("grown by", diagnosis.piled.first()?.lead().stack)),
        Cause::DeadBlocks => Some(("left over from", diagnosis.dead.as_ref()?.holders[0].stack)),
        Cause::Fragmentation => {
            diagnosis.pinners.first().map(|it| ("pinned by", it.stack)).or(largest)
        }
        _ => largest,
    }
}

/// The sites of the blocks that are to blame, where some are.
fn culprits(diagnosis: &Diagnosis) -> Vec<SiteId> {
    match (diagnosis.cause, diagnosis.piled.first(), &diagnosis.dead) {
        (Cause::Leak | Cause::Growth, Some(piled), _) => {
            piled.members.iter().map(|it| it.site).collect()
        }
        (Cause::DeadBlocks, _, Some(dead)) => dead.holders.iter().map(|it| it.site).collect(),
        (Cause::Fragmentation, ..) => diagnosis.pinners.iter().take(1).map(|it| it.site).collect(),
        _ => Vec::new(),
    }
}

fn has_pool(diagnosis: &Diagnosis) -> bool {
    diagnosis.split.reserved_bytes > 0 || diagnosis.failure.pool.is_some()
}

fn title(diagnosis: &Diagnosis, trace: &Trace) -> String {
    let failure = &diagnosis.failure;
    let request = match (failure.size, &failure.call, failure.account) {
        (Some(size), _, Account::Device(_)) => format!("a request for {}", Bytes(size)),
        (Some(size), _, account) => {
            format!("a request for {} of {} memory", Bytes(size), account.word())
        }
        (None, call, _) => call.clone().unwrap_or_else(|| "a call".into()),
    };
    let step = trace.step_at(failure.at.seq).map(|step| format!(" in step {step}"));
    let phase = diagnosis.phase.map(|phase| format!(" during {phase}"));
    let when = String::from_iter(step.into_iter().chain(phase));
    let cause = match diagnosis.cause {
        Cause::Leak => "because of a leak",
        Cause::Growth if diagnosis.piled[0].kept == Kept::Pool => {
            "because an opaque pool kept growing"
        }
        Cause::Growth => "because one buffer kept growing",
        Cause::DeadBlocks => "while memory was held past its use",
        Cause::DriverPool => "while the driver's own pool held enough",
        Cause::Fragmentation => "because of fragmentation",
        Cause::Cache => "while the pool's cache held enough",
        Cause::GraphPools => "while CUDA graphs held enough",
        Cause::Limit => "at the pool's own limit",
        Cause::OtherProcesses => "because of memory that this process did not allocate",
        Cause::Demand if diagnosis.exceeds_the_device() => "as it is larger than the device",
        Cause::Demand => "from plain demand",
    };
    match (failure.survived, failure.count) {
        (false, _) => format!("Stopped{when}: {request} failed {cause}"),
        (true, 1) => format!("Survived{when}: {request} failed {cause}"),
        (true, count) => {
            format!("Survived {count} times: last, {request} failed {cause}")
        }
    }
}

struct Part {
    key: &'static str,
    words: &'static str,
    bytes: Option<u64>,
}

/// Those that are known add up to the device.
fn parts(diagnosis: &Diagnosis) -> Vec<Part> {
    let split = &diagnosis.split;
    let outside = if has_pool(diagnosis) {
        "other libraries, outside the pool"
    } else {
        "this process's blocks"
    };
    let unrecorded = match diagnosis.free {
        Some(_) => "the context and other processes",
        None => "free, the context and other processes",
    };
    let in_pool = |bytes| has_pool(diagnosis).then_some(bytes);
    let (idle_reserve, others) = diagnosis.unrecorded().unzip();
    let parts = [
        ("tensors", "tensors", in_pool(split.allocated_bytes)),
        ("free_fragments", "free fragments between tensors", in_pool(split.fragment_bytes)),
        ("cache", "the pool's idle cache", in_pool(split.cache_bytes)),
        ("graph_pools", "held for CUDA graphs", in_pool(split.graph_pool_bytes)),
        ("outside_pool", outside, Some(diagnosis.outside)),
        ("driver_pool", "idle in the driver's own pool", idle_reserve),
        ("unrecorded", unrecorded, others),
        ("free", "free", diagnosis.free),
    ];
    parts.into_iter().map(|(key, words, bytes)| Part { key, words, bytes }).collect()
}

fn evidence(diagnosis: &Diagnosis, parts: &[Part], trace: &Trace) -> Vec<Evidence> {
    let whole = parts.iter().filter_map(|part| part.bytes).fold(0, u64::saturating_add);
    let row = |bytes, words: &str| Evidence::row(bytes, Some(share(bytes, whole)), words);
    let mut lines = cause_in_words(diagnosis, trace);
    let is_sorted = diagnosis.categories.iter().any(|&(it, _)| it < Category::Other);
    let categories = diagnosis.categories.iter().filter(|&&(category, bytes)| {
        is_sorted && category != Category::Outside && share(bytes, whole) >= LEAST_SHOWN
    });
    let mut categories =
        Some(categories.map(|&(it, bytes)| row(bytes, &format!("  {}", it.word()))));
    let mut rows = Vec::new();
    for Part { words, bytes, .. } in parts.iter().filter(|part| part.bytes > Some(0)) {
        rows.push(row(bytes.unwrap_or(0), words));
        // Tensors are in the first part, with or without a pool.
        rows.extend(categories.take().into_iter().flatten());
    }
    let heading = match diagnosis.capacity {
        Some(_) => format!("The device's {} at that moment:", Bytes(whole)),
        None => format!("The {} that the process held at that moment:", Bytes(whole)),
    };
    lines.extend(Evidence::table(&heading, rows));
    let holders = diagnosis.holders.iter().take(HOLDERS_SHOWN);
    let holders =
        holders.filter(|it| share(it.amount.bytes, whole) >= LEAST_SHOWN).flat_map(|holder| {
            let (label, blocks) = (&trace.sites.get(holder.site).label, holder.amount.blocks);
            let caller =
                || Some(format!("called from {}", trace.stacks.called_from(holder.stack)?));
            let detail = holder.tensor.as_ref().map(ToString::to_string).or_else(caller);
            [row(holder.amount.bytes, &format!("{label}, {}", counted(blocks, "block")))]
                .into_iter()
                .chain(detail.as_deref().map(Evidence::under_row))
        });
    lines.extend(Evidence::table("By line:", holders));
    if diagnosis.failure.survived {
        lines.push(Sentence("The program went on working afterwards.".into()));
    } else if diagnosis.failure.is_deferred {
        let words = "The error is raised only when a result is read. Until then the loop went on, \
                     but this function did no more work.";
        lines.push(Sentence(words.into()));
    }
    lines
}

fn cause_in_words(diagnosis: &Diagnosis, trace: &Trace) -> Vec<Evidence> {
    let place = |site| trace.sites.get(site).label.as_str();
    let words = match (diagnosis.cause, diagnosis.piled.first(), &diagnosis.dead) {
        (Cause::Leak | Cause::Growth, Some(piled), _) => {
            let (bytes, from) = (Bytes(piled.amount().bytes), place(piled.lead().site));
            match (piled.is_in_blocks, piled.noun()) {
                _ if piled.kept == Kept::Pool => format!("By then {from} had grown to {bytes}."),
                _ if piled.queue().is_some() => {
                    format!("A queue was still filling from {from}, and held {bytes} by then.")
                }
                (true, noun) => format!(
                    "Turn after turn left {} behind at {from}: {bytes} by then.",
                    noun.unwrap_or("memory")
                ),
                (false, noun) => format!(
                    "At each turn {from} replaced {} by a larger one, and held {bytes} by then.",
                    noun.unwrap_or("a buffer")
                ),
            }
        }
        (Cause::DeadBlocks, _, Some(dead)) => format!(
            "{} was in blocks whose work had ended, most of it from {}. {}",
            Bytes(dead.bytes),
            place(dead.holders[0].site),
            dead.evidence()
        ),
        (Cause::Fragmentation, ..) => format!(
            "{} lay free between tensors, but the largest free block was {}.",
            Bytes(diagnosis.split.fragment_bytes),
            Bytes(diagnosis.split.largest_free_block_bytes)
        ),
        (Cause::Demand, ..) => return Vec::from_iter(shortage(diagnosis).map(Sentence)),
        _ => return Vec::new(),
    };
    vec![Sentence(words)]
}

fn shortage(diagnosis: &Diagnosis) -> Option<String> {
    let split = diagnosis.split;
    let beside = if diagnosis.is_preallocated { diagnosis.free? } else { split.cache_bytes };
    let idle = split.fragment_bytes.saturating_add(beside);
    let short =
        diagnosis.free.and(diagnosis.shortfall())?.checked_sub(idle).filter(|&it| it > 0)?;
    Some(format!("The program needs at least {} more than the device has.", Bytes(short)))
}

fn suggestions(
    diagnosis: &Diagnosis,
    levers: &[Lever],
    adviser: &mut Adviser,
) -> Result<Vec<String>> {
    let Diagnosis { failure, split, .. } = diagnosis;
    let trace = adviser.trace;
    let pool = diagnosis.pool.map(|pool| pool.id).unwrap_or_default();
    let pools_fix = |situation| frameworks::of_pool(trace, pool).fix(situation);
    let mut suggestions = match diagnosis.cause {
        Cause::Leak | Cause::Growth => diagnosis.piled.iter().take(1).flat_map(|it| it.fixes(trace)).collect(),
        Cause::DeadBlocks => Vec::from_iter(diagnosis.dead.as_ref().map(|dead| dead.fix(trace))),
        Cause::DriverPool => vec![trim_the_drivers_pool(trace)],
        Cause::Fragmentation => vec![match diagnosis.pinners.first() {
            Some(pinner) => keep_apart(pinner, trace),
            None => "Pad or bucket the sizes that vary, so that freed segments fit later requests.".into(),
        }],
        Cause::Cache if failure.in_capture => vec![pools_fix(Situation::CacheInCapture)],
        Cause::Cache => vec![pools_fix(Situation::IdleCache(Bytes(split.cache_bytes)))],
        Cause::GraphPools => vec![pools_fix(Situation::GraphPools)],
        Cause::Limit => vec![pools_fix(Situation::PoolLimit(Bytes(split.reserved_bytes)))],
        Cause::OtherProcesses => vec!["Look for other processes on this device. `memtrace-analyze record` samples them during the run.".into()],
        Cause::Demand if diagnosis.levers.is_empty() => reduce_demand(diagnosis, trace),
        Cause::Demand => levers::words(levers, trace),
    };
    // A larger pool makes room for this request, and perhaps not for the next.
    if diagnosis.cause == Cause::Limit && diagnosis.is_preallocated {
        suggestions.extend(reduce_demand(diagnosis, trace));
    }
    // For plain demand a setting only makes room for this one request, and the next would fail.
    let is_worth_a_replay = diagnosis.cause == Cause::Fragmentation && !failure.survived;
    if let Some(pool) = diagnosis.pool.filter(|_| is_worth_a_replay) {
        let advice = adviser.advise(pool)?;
        if advice.alloc_conf.is_some() {
            suggestions.insert(0, advice.sentence);
        }
    }
    if let Some(first) = suggestions.first_mut().filter(|_| failure.survived) {
        first.insert_str(0, "None, if the program probes for what fits. Otherwise: ");
    }
    Ok(suggestions)
}

fn trim_the_drivers_pool(trace: &Trace) -> String {
    let api = if trace.totals.is_hip() { "hip" } else { "cuda" };
    format!(
        "The driver's pool keeps freed memory up to its release threshold. Wait for the frees and \
         call `{api}MemPoolTrimTo` before this request, or lower `{api}MemPoolAttrReleaseThreshold`."
    )
}

/// For memory whose categories are not known.
fn reduce_demand(diagnosis: &Diagnosis, trace: &Trace) -> Vec<String> {
    let Failure { size, stack, pool, scope, .. } = diagnosis.failure;
    let has_twin = diagnosis.largest.iter().any(|block| Some(block.requested) == size);
    let topics = has_twin.then_some(Topic::ResultBesideInput).into_iter().chain([Topic::Demand]);
    // A compiled function takes all its temporaries in one request, so its size is no slip.
    let is_compiled = trace.scopes.get(scope).source == ScopeSource::Execution;
    let may_be_a_slip = diagnosis.exceeds_the_device() && !is_compiled;
    let topics = topics.filter(|_| pool.is_some() && !may_be_a_slip);
    let fixes: Vec<_> =
        topics.filter_map(|topic| frameworks::advice(trace, stack, topic)).collect();
    if fixes.is_empty() { vec![reduce_any_demand(diagnosis, trace)] } else { fixes }
}

fn reduce_any_demand(diagnosis: &Diagnosis, trace: &Trace) -> String {
    if diagnosis.failure.account.device().is_none() {
        return "The host refused more memory: check its free RAM and the job's memory limit."
            .into();
    }
    if diagnosis.exceeds_the_device() {
        return "Nothing that is freed can make room for this request. Check the size that this line computes, or do the work in pieces.".into();
    }
    let asked = diagnosis.failure.size.unwrap_or(0);
    let ways = "make the buffers smaller, free them sooner, or do the work in pieces";
    match diagnosis.holders.first().filter(|holder| holder.amount.bytes > asked) {
        Some(holder) => format!(
            "Start with {}, which holds {}: {ways}.",
            trace.sites.get(holder.site).own_label(),
            Bytes(holder.amount.bytes)
        ),
        None => format!("This request is as large as what any line holds, so start here: {ways}."),
    }
}
