//! `out_of_memory`: a request that finally failed, with who held the memory and why.

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::Config;
use super::advice::Adviser;
use super::diagnosis::{Cause, Diagnosis};
use crate::base::units::{Bytes, counted, share};
use crate::findings::Evidence::{self, Sentence};
use crate::findings::{Draft, Kind, Saving, Severity, Subject};
use crate::frameworks::{self, Situation};
use crate::measure::holders::Holder;
use crate::measure::tensors::Facts;
use crate::replay::{Account, Block, Trace};

pub(super) const KIND: Kind = Kind::OutOfMemory;

/// The text names this many holders; `metrics` has `top`.
const HOLDERS_SHOWN: usize = 5;

pub(super) fn draft(
    diagnosis: &Diagnosis,
    config: &Config,
    adviser: &mut Adviser,
) -> Result<Draft> {
    let (trace, failure) = (adviser.trace, &diagnosis.failure);
    let label = |site| trace.sites.get(site).label.as_str();
    let block = |block: &Block| {
        let (site, address) = (label(trace.site_of(block)), format!("{:#x}", block.ptr().0));
        json!({ "site": site, "bytes": block.size, "address": address, "time_ns": block.born.t })
    };
    let holder = |it: &Holder| json!({ "site": label(it.site), "bytes": it.amount.bytes, "blocks": it.amount.blocks });
    let parts = parts(diagnosis);
    let by_key: Map<_, _> =
        parts.iter().map(|part| (part.key.to_owned(), Value::from(part.bytes))).collect();
    let related = diagnosis.holders.first().map(|holder| ("largest holder", holder.stack));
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
        related: related.into_iter().collect(),
        evidence: evidence(diagnosis, &parts, trace),
        subject: Subject::memory(failure.account),
        metrics: json!({
            "requested_bytes": failure.size,
            "call": failure.call,
            "step": trace.step_at(failure.at.seq),
            "survived": failure.survived,
            "cause": diagnosis.cause,
            "capacity_bytes": diagnosis.capacity,
            "parts": by_key,
            "largest_free_block_bytes": has_pool(diagnosis).then_some(diagnosis.split.largest_free_block_bytes),
            "holders": Vec::from_iter(diagnosis.holders.iter().take(config.top).map(holder)),
            "largest_blocks": Vec::from_iter(diagnosis.largest.iter().map(block)),
            "newest_blocks": Vec::from_iter(diagnosis.newest.iter().map(block)),
        }),
        suggestions: suggestions(diagnosis, adviser)?,
        saving: Saving::NotMeasured,
        ..Draft::new(KIND, title(diagnosis, trace))
    };
    Ok(draft.at(trace, failure.account, failure.stack))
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
    let when =
        trace.step_at(failure.at.seq).map_or(String::new(), |step| format!(" in step {step}"));
    let cause = match diagnosis.cause {
        Cause::Leak => "because of a leak",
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
    let parts = [
        ("tensors", "tensors", in_pool(split.allocated_bytes)),
        ("free_fragments", "free fragments between tensors", in_pool(split.fragment_bytes)),
        ("cache", "the pool's idle cache", in_pool(split.cache_bytes)),
        ("graph_pools", "held for CUDA graphs", in_pool(split.graph_pool_bytes)),
        ("outside_pool", outside, Some(diagnosis.outside)),
        ("unrecorded", unrecorded, diagnosis.unrecorded()),
        ("free", "free", diagnosis.free),
    ];
    parts.into_iter().map(|(key, words, bytes)| Part { key, words, bytes }).collect()
}

fn evidence(diagnosis: &Diagnosis, parts: &[Part], trace: &Trace) -> Vec<Evidence> {
    let whole = parts.iter().filter_map(|part| part.bytes).fold(0, u64::saturating_add);
    let row = |bytes, words: &str| Evidence::row(bytes, Some(share(bytes, whole)), words);
    let mut lines = Vec::new();
    if diagnosis.capacity.is_some() {
        let shown = parts.iter().filter_map(|it| Some(row(it.bytes.filter(|&n| n > 0)?, it.words)));
        let heading = format!("The device's {} at that moment:", Bytes(whole));
        lines.extend(Evidence::table(&heading, shown));
    }
    if diagnosis.cause == Cause::Fragmentation {
        let largest = Bytes(diagnosis.split.largest_free_block_bytes);
        lines.push(Sentence(format!("The largest free block in the pool was {largest}.")));
    }
    let holders = diagnosis.holders.iter().take(HOLDERS_SHOWN).flat_map(|holder| {
        let (label, blocks) = (&trace.sites.get(holder.site).label, holder.amount.blocks);
        let tensor = holder.tensor.as_ref().map(|tensor| Evidence::under_row(&tensor.to_string()));
        [row(holder.amount.bytes, &format!("{label}, {}", counted(blocks, "block")))]
            .into_iter()
            .chain(tensor)
    });
    lines.extend(Evidence::table("Held by:", holders));
    if diagnosis.failure.survived {
        lines.push(Sentence("The program went on working afterwards.".into()));
    }
    lines
}

fn suggestions(diagnosis: &Diagnosis, adviser: &mut Adviser) -> Result<Vec<String>> {
    let Diagnosis { failure, split, .. } = diagnosis;
    let trace = adviser.trace;
    let pool = diagnosis.pool.map(|pool| pool.id).unwrap_or_default();
    let pools_fix = |situation| frameworks::of_pool(trace, pool).fix(situation);
    let fix = match diagnosis.cause {
        Cause::Leak => {
            let Some(accumulation) = &diagnosis.accumulation else { return Ok(Vec::new()) };
            let (site, bytes) = (&trace.sites.get(accumulation.site).label, Bytes(accumulation.bytes));
            match accumulation.kind {
                Some(kind) => format!("Fix the `{kind}` at {site}. Memory that piled up held {bytes} by then."),
                None => format!("Every step left memory behind, {bytes} in all and most of it from {site}. Find what keeps it, such as a list of outputs or a loss that is not detached."),
            }
        }
        Cause::Fragmentation => "Change the lines that the `fragmentation` finding names.".into(),
        Cause::Cache if failure.in_capture => pools_fix(Situation::CacheInCapture),
        Cause::Cache => pools_fix(Situation::IdleCache(Bytes(split.cache_bytes))),
        Cause::GraphPools => pools_fix(Situation::GraphPools),
        Cause::Limit => pools_fix(Situation::PoolLimit(Bytes(split.reserved_bytes))),
        Cause::OtherProcesses => "Look for other processes on this device. `memtrace-analyze record` samples them during the run.".into(),
        Cause::Demand => reduce_demand(diagnosis, trace),
    };
    let mut suggestions = vec![fix];
    let may_be_the_pools_doing = matches!(diagnosis.cause, Cause::Fragmentation | Cause::Demand);
    let is_worth_a_replay =
        !failure.survived && has_pool(diagnosis) && !diagnosis.exceeds_the_device();
    if let Some(pool) = diagnosis.pool.filter(|_| may_be_the_pools_doing && is_worth_a_replay) {
        let advice = adviser.advise(pool)?;
        match (advice.alloc_conf.is_some(), diagnosis.cause) {
            (true, Cause::Fragmentation) => suggestions.insert(0, advice.sentence),
            (true, _) => suggestions.push(advice.sentence),
            (false, _) => {}
        }
    }
    if failure.survived {
        suggestions[0].insert_str(0, "None, if the program probes for what fits. Otherwise: ");
    }
    Ok(suggestions)
}

fn reduce_demand(diagnosis: &Diagnosis, trace: &Trace) -> String {
    if diagnosis.exceeds_the_device() {
        return "Nothing that is freed can make room for this request. Check the size that this line computes, or do the work in pieces.".into();
    }
    let split = &diagnosis.split;
    let idle = split.fragment_bytes.saturating_add(split.cache_bytes);
    let short = diagnosis
        .shortfall()
        .filter(|_| diagnosis.free.is_some())
        .map(|it| it.saturating_sub(idle));
    let lead = match (short, diagnosis.failure.account) {
        (_, Account::Pinned | Account::Managed) => {
            "The host refused more memory: check its free RAM and the job's memory limit.".into()
        }
        (Some(short @ 1..), _) => {
            format!("The program needs at least {} more than the device has.", Bytes(short))
        }
        _ => "The program's own blocks leave no room for it.".into(),
    };
    let ways = match has_pool(diagnosis) {
        true => "try a smaller batch, activation checkpointing or a narrower dtype",
        false => "make the buffers smaller, or free them sooner",
    };
    let asked = diagnosis.failure.size.unwrap_or(0);
    match diagnosis.holders.first().filter(|holder| holder.amount.bytes > asked) {
        Some(holder) => format!(
            "{lead} Start with {}, which holds {}: {ways}.",
            trace.sites.get(holder.site).label,
            Bytes(holder.amount.bytes)
        ),
        None => format!(
            "{lead} This request is as large as what any line holds, so start here: {ways}."
        ),
    }
}
