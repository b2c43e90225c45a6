//! `memory_spike`, as a warning: an inner loop keeps what it need not, and that sets the peak.
//!
//! The program releases it when the loop ends, so it is no leak.

use anyhow::Result;
use serde_json::json;

use crate::base::units::Bytes;
use crate::findings::Evidence::Sentence;
use crate::findings::accumulation::{Accumulation, Gatherer, Kept};
use crate::findings::{Draft, Findings, Kind, Saving, Subject, WarningThreshold};
use crate::frameworks::{self, Category, Maker, Phase, Workload};
use crate::measure::growth::Climb;
use crate::replay::savings::{Remedy, Waste};
use crate::replay::{Account, Block, Trace};

/// What it takes to be a warning.
pub(super) struct Limits {
    pub graphs: WarningThreshold,
    /// Gathering results is a usual thing to do, so these need more.
    pub results: WarningThreshold,
}

/// For the largest on a device.
pub(super) fn draft(
    dev: u32,
    limits: &Limits,
    findings: &Findings,
    trace: &Trace,
    workload: &Workload,
) -> Result<Option<Draft>> {
    let (account, growths) = (Account::Device(dev), &findings.growths);
    let is_bounded = |climb: &Climb| {
        let (from, top) = (climb.from.seq, climb.top.seq);
        (climb.has_ended || trace.steps.of(top) < trace.steps.of(from) + 2)
            && workload.phases.at(top).is_some_and(|phase| phase != Phase::Setup)
            // Requests that are served side by side are no pile.
            && !trace.passes.overlap(from, top)
    };
    let sites = growths
        .sites
        .iter()
        .filter(|it| it.account == account && !findings.piles_up(account, it.id));
    let climbs: Vec<_> = sites
        .filter_map(|site| {
            let own = site.track.climbs.lasting(growths.windows.min_turns).filter(is_bounded);
            Some((site.id, own.max_by_key(|climb| climb.gained_bytes)?))
        })
        .collect();
    let gained = climbs.iter().map(|(_, climb)| climb.gained_bytes).fold(0, u64::saturating_add);
    let highest = climbs.iter().map(|&(_, climb)| climb).max_by_key(|climb| climb.gained_bytes);
    let Some(highest) = highest.filter(|_| gained >= limits.graphs.bytes.0) else {
        return Ok(None);
    };

    let mut gatherer = Gatherer::new(trace, workload);
    climbs.iter().for_each(|&(site, it)| gatherer.watch(account, site, 0, it.is_in_blocks()));
    // A site's other blocks, such as the last training step's, are no part of it.
    let moments = highest.from.seq.saturating_sub(round_length(highest))..=highest.top.seq;
    trace.each_block(|block| {
        if block.is_live_at(highest.top.seq) && moments.contains(&block.born.seq) {
            gatherer.add(block);
        }
    })?;
    let Some(pile) = gatherer.finish().into_iter().find(|it| is_needless(it, trace, workload))
    else {
        return Ok(None);
    };
    let Some(wastes) = wastes(&pile, highest, trace, workload)? else { return Ok(None) };

    let (amount, what) = (pile.amount(), pile.noun().unwrap_or("results"));
    let during = pile.phase.map(|phase| format!(" during {phase}")).unwrap_or_default();
    let how = match pile.is_in_blocks {
        true => "Each turn leaves its part behind",
        false => "Each turn replaces the buffer by a larger one",
    };
    let mut evidence = vec![Sentence(format!(
        "{how}. That ends with the loop, so it is no leak, but it grows with the data."
    ))];
    evidence.extend(pile.table(trace));
    let is_graphs = pile.kept == Kept::Graphs;
    let draft = Draft {
        confidence: 0.85,
        bytes: Some(amount.bytes),
        count: amount.blocks,
        other_sites: pile.other_sites(),
        related: pile.related(),
        holding: pile.holding.clone(),
        subject: Subject::class(if is_graphs { "kept_graphs" } else { "kept_results" }),
        evidence,
        metrics: json!({
            "step": trace.step_at(highest.top.seq),
            "phase": pile.phase,
        }),
        suggestions: pile.fixes_within_loop(trace),
        saving: Saving::ReplayAlone(Remedy::Remove(wastes)),
        warn_if: Some(if is_graphs { limits.graphs } else { limits.results }),
        ..Draft::new(
            Kind::MemorySpike,
            format!("A loop keeps {} of {what}{during}", Bytes(amount.bytes)),
        )
    };
    Ok(Some(draft.at(trace, account, pile.lead().stack)))
}

/// In records.
fn round_length(climb: Climb) -> u64 {
    (climb.top.seq - climb.from.seq) / climb.turns()
}

fn is_needless(pile: &Accumulation, trace: &Trace, workload: &Workload) -> bool {
    let lead = pile.lead();
    let is_results = pile.kept == Kept::Tensors
        && matches!(lead.category, Category::Activations | Category::Other)
        && (pile.is_in_blocks || lead.maker == Maker::Concatenation)
        // What a request has generated so far is its answer.
        && pile.phase != Some(Phase::Generation);
    (pile.kept == Kept::Graphs || is_results) && !pile.is_needed(trace, workload)
}

/// What the fix would spare, in this loop and in each other run of it. `None` if later passes work
/// on the results, as they do on cached features or on a policy's rollouts.
fn wastes(
    pile: &Accumulation,
    climb: Climb,
    trace: &Trace,
    workload: &Workload,
) -> Result<Option<Vec<Waste>>> {
    let (passes, bytes) = (&trace.passes, pile.amount().bytes);
    let round_after = |seq, rounds| passes.start_of(passes.round_of(seq) + rounds);
    let is_join = |block: &Block| {
        pile.is_in_blocks
            && (bytes / 2..=bytes.saturating_mul(2)).contains(&block.size)
            && frameworks::maker(trace, block.stack()) == Maker::Concatenation
    };
    let later = round_after(climb.top.seq, 2).unwrap_or(u64::MAX);
    let (mut wastes, mut put_to_work) = (Vec::new(), 0u64);
    trace.each_block(|block| {
        if block.account() != Some(pile.account) || workload.is_saved_for_backward(block) {
            return;
        }
        let (born, died, size) = (block.born.seq, block.died.seq, block.size);
        let waste = match pile.has(trace.site_of(block)) {
            _ if is_join(block) => Waste { moments: born..died, bytes: size },
            false => return,
            true if pile.is_in_blocks => {
                let next_step = trace.steps.span_after(trace.steps.of(born)).map(|it| it.start.seq);
                let next_turn = round_after(born, 1).into_iter().chain(next_step).min();
                Waste { moments: next_turn.unwrap_or(died)..died, bytes: size }
            }
            true => Waste { moments: born..died, bytes: size.saturating_sub(climb.first_size) },
        };
        let is_of_climb = (climb.from.seq..later).contains(&born);
        if is_of_climb && block.last_use().is_some_and(|used| used.seq > later) {
            put_to_work = put_to_work.saturating_add(size);
        }
        wastes.extend((!waste.moments.is_empty()).then_some(waste));
    })?;
    Ok((pile.kept == Kept::Graphs || put_to_work < bytes / 4).then_some(wastes))
}
