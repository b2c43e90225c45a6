//! `pool_inefficiency`, as a warning: streams make a pool reserve many times what is in use.

use anyhow::Result;
use memtrace_format::StackId;
use serde_json::json;

use super::Config;
use crate::base::units::{Bytes, counted, share};
use crate::findings::Evidence::Sentence;
use crate::findings::{Draft, Kind, Saving, Severity, Subject};
use crate::frameworks::{self, Topic};
use crate::measure::pools::{DevicePool, PoolWatch, streams};
use crate::replay::{Account, Trace};

/// Why reserved bytes lie idle.
struct Cause {
    class: &'static str,
    bytes: u64,
    count: u64,
    stack: StackId,
    evidence: String,
    topic: Topic,
    general_fix: &'static str,
}

pub(super) fn draft(
    pool: DevicePool,
    config: &Config,
    trace: &Trace,
    watch: &PoolWatch,
) -> Result<Option<Draft>> {
    let Some(totals) = trace.accounts.pool(pool.dev, pool.id) else { return Ok(None) };
    let (reserved, account) = (totals.peak_reserved, Account::Device(pool.dev));
    if reserved < config.warning_bytes.0 {
        return Ok(None);
    }
    // A library's workspace for each stream is a tensor, but none that the program asked for.
    let rows =
        trace.usages.rows().iter().filter(|it| it.account == account && it.at_peak.blocks > 0);
    let workspaces = rows.filter(|usage| trace.stacks.tags(usage.stack).workspace);
    let workspaces = workspaces.map(|usage| usage.at_peak.bytes).fold(0, u64::saturating_add);
    let needed = totals.tensors.peak.saturating_sub(workspaces);
    let excess = reserved.saturating_sub(needed);
    if share(reserved, needed.max(1)) < config.max_reserved_ratio || excess < config.warning_bytes.0
    {
        return Ok(None);
    }

    let causes = [many_streams(pool, config, trace)?, deferred_frees(pool, trace, watch)?];
    let cause = causes.into_iter().flatten().max_by_key(|cause| cause.bytes);
    let Some(cause) = cause.filter(|it| it.bytes >= (excess / 2).max(config.warning_bytes.0))
    else {
        return Ok(None);
    };
    let title = format!(
        "The pool reserved {} for at most {} that the program asked for",
        Bytes(reserved),
        Bytes(needed)
    );
    let fix = frameworks::advice(trace, cause.stack, cause.topic);
    let draft = Draft {
        severity: Severity::Warning,
        confidence: 0.9,
        bytes: Some(excess),
        count: cause.count,
        subject: Subject::class(cause.class),
        evidence: vec![Sentence(cause.evidence)],
        metrics: json!({
            "peak_reserved_bytes": reserved,
            "peak_allocated_bytes": totals.tensors.peak,
            "workspace_bytes": workspaces,
        }),
        suggestions: vec![fix.unwrap_or_else(|| cause.general_fix.into())],
        saving: Saving::Known(cause.bytes.min(excess)),
        ..Draft::new(Kind::PoolInefficiency, title)
    };
    Ok(Some(draft.at(trace, account, cause.stack)))
}

fn many_streams(pool: DevicePool, config: &Config, trace: &Trace) -> Result<Option<Cause>> {
    let all = streams::uses(trace, pool)?;
    // The program's main stream and one side stream would remain.
    let spare = all.get(2..).filter(|_| all.len() as u64 >= config.min_streams).unwrap_or_default();
    let Some(typical) = spare.get(spare.len() / 2) else { return Ok(None) };
    let (size, stack) = typical.largest;
    let tags = trace.stacks.tags(stack);
    let why = match tags.library.filter(|_| tags.workspace) {
        Some(library) => format!("{library} keeps a workspace of {} for each", Bytes(size)),
        None => format!(
            "a freed block serves only its own, so each keeps about {}",
            Bytes(typical.peak)
        ),
    };
    Ok(Some(Cause {
        class: "streams",
        bytes: spare.iter().map(|stream| stream.peak).fold(0, u64::saturating_add),
        count: all.len() as u64,
        stack,
        evidence: format!(
            "Tensors were made on {}, and {why}.",
            counted(all.len() as u64, "stream")
        ),
        topic: Topic::StreamForEachCall,
        general_fix: "Make one stream before the loop, and reuse it.",
    }))
}

fn deferred_frees(pool: DevicePool, trace: &Trace, watch: &PoolWatch) -> Result<Option<Cause>> {
    let waiting = streams::waiting(trace, pool, &watch.events.deferrals)?;
    Ok((waiting.blocks > 1).then(|| Cause {
        class: "record_stream",
        // One block would still be needed.
        bytes: waiting.bytes.saturating_sub(waiting.largest.0),
        count: waiting.blocks,
        stack: waiting.largest.1,
        evidence: format!(
            "Up to {} ({}) were freed, but could not serve again until another stream that lags had finished with them.",
            counted(waiting.blocks, "block"),
            Bytes(waiting.bytes)
        ),
        topic: Topic::DeferredFrees,
        general_fix: "Make the block's own stream wait for the other before the free, so that it can serve at once.",
    }))
}
