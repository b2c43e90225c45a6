//! `collector_delay`: tensors in a reference cycle, which wait for Python's collector.

use anyhow::Result;
use serde_json::json;

use crate::base::units::{Bytes, Count, counted};
use crate::findings::Evidence::Sentence;
use crate::findings::{Draft, Kind, Saving, Subject, WarningThreshold};
use crate::frameworks::{Holding, Tally, Workload};
use crate::measure::growth::{SiteGrowth, Track};
use crate::replay::savings::Remedy;
use crate::replay::{Flag, Trace};

const FIXES: [&str; 2] = [
    "Break the reference cycle that holds these tensors: use `weakref` for the link back, or clear \
     the attribute at the end of the step.",
    "Until then, call `gc.collect()` every step.",
];

/// One finding for the sites of an account, the largest first: a cycle holds many lines' tensors.
pub(super) fn draft(
    sites: &[&SiteGrowth],
    worth: WarningThreshold,
    trace: &Trace,
    workload: &Workload,
) -> Result<Draft> {
    let sum =
        |of: fn(&Track) -> u64| sites.iter().map(|it| of(&it.track)).fold(0, u64::saturating_add);
    let (blocks, bytes) = (sum(|it| it.collected.blocks), sum(|it| it.collected.bytes));
    let stack_of = |site: &SiteGrowth| {
        let rows = site.rows.iter().map(|&row| &trace.usages.rows()[row]);
        rows.max_by_key(|usage| usage.allocated).map(|usage| usage.stack).unwrap_or_default()
    };
    let (lead, others) = (sites[0], &sites[1..]);
    let title = "Tensors wait for Python's cycle collector after their last use".into();
    let draft = Draft {
        confidence: 0.9,
        bytes: Some(bytes),
        count: blocks,
        scope: lead.track.kept_scope,
        other_sites: others.iter().map(|site| site.id).collect(),
        related: others.iter().take(3).map(|site| ("collected with it:", stack_of(site))).collect(),
        evidence: vec![Sentence(format!(
            "Only the collector freed {} ({} summed over the run), so a reference cycle holds them. {} were live at the end.",
            counted(blocks, "block"),
            Bytes(bytes),
            Count(sum(|it| it.kept.blocks)),
        ))],
        holding: holding(sites, trace, workload)?,
        subject: Subject::memory(lead.account),
        metrics: json!({ "collected_bytes": bytes, "uncollected_bytes": sum(|it| it.kept.bytes) }),
        suggestions: FIXES.map(Into::into).into(),
        saving: Saving::Replay(Remedy::BreakCycles),
        warn_if: Some(worth),
        ..Draft::new(Kind::CollectorDelay, title)
    };
    Ok(draft.at(trace, lead.account, stack_of(lead)))
}

fn holding(sites: &[&SiteGrowth], trace: &Trace, workload: &Workload) -> Result<Option<Holding>> {
    let mut tally = Tally::default();
    if !trace.censuses.is_empty() {
        trace.each_allocation(|block| {
            let is_its = |it: &&SiteGrowth| {
                block.account() == Some(it.account) && trace.site_of(block) == it.id
            };
            if (block.has(Flag::Collected) || !block.is_freed()) && sites.iter().any(is_its) {
                tally.add(block, trace, workload);
            }
        })?;
    }
    Ok(tally.holding(false, trace))
}
