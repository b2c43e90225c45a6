//! `temporary_idleness`: a block that waits long between two uses.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde_json::json;

use super::Verdict;
use super::sites::{Cases, SiteFacts, when};
use crate::base::units::{Bytes, counted};
use crate::findings::Evidence::Sentence;
use crate::findings::{Draft, Kind, Saving};
use crate::replay::savings::{Remedy, Waste, is_seen};
use crate::replay::{Block, Point, Replay, Slot, Trace};

/// Past this many waits, a stack with more than a few is still counted, but its saving is not
/// measured. Blocks that wait across whole steps have few.
const MAX_WAITS: usize = 1 << 16;
const FEW_WAITS: usize = 256;

#[derive(Default)]
pub(super) struct Idleness {
    /// By row of the usages, since sites are not known yet.
    rows: FxHashMap<usize, Waits>,
    kept: usize,
    /// An op may name a block twice.
    counted: Vec<(Point, Slot)>,
}

struct Waits {
    longest: Wait,
    count: u64,
    /// `None` once there were too many.
    wastes: Option<Vec<Waste>>,
}

#[derive(Clone, Copy)]
struct Wait {
    block: Block,
    ops: u64,
    from: Point,
    to: Point,
}

impl Wait {
    fn weight(&self) -> u128 {
        u128::from(self.ops) * u128::from(self.block.size)
    }
}

impl Idleness {
    /// The op that is being applied uses a block after `ops` that did not.
    pub fn waited(&mut self, slot: Slot, ops: u64, replay: &Replay) {
        let (block, to) = (replay.block(slot), replay.now());
        self.counted.retain(|(at, _)| *at == to);
        let (Some(from), true) = (block.last_use(), is_seen(block)) else { return };
        if self.counted.contains(&(to, slot)) {
            return;
        }
        self.counted.push((to, slot));
        let wait = Wait { block: *block, ops, from, to };
        let new = || Waits { longest: wait, count: 0, wastes: Some(Vec::new()) };
        let waits = self.rows.entry(replay.usages.row_of(block)).or_insert_with(new);
        waits.count += 1;
        waits.keep_longer(wait);
        self.kept += 1;
        match &mut waits.wastes {
            Some(wastes) if self.kept <= MAX_WAITS || wastes.len() < FEW_WAITS => {
                wastes.push(Waste { moments: from.seq + 1..to.seq, bytes: block.size });
            }
            wastes => *wastes = None,
        }
    }

    pub fn verdicts(self, sites: &SiteFacts, trace: &Trace) -> Vec<Verdict> {
        let mut by_site = BTreeMap::<_, Waits>::new();
        for waits in BTreeMap::from_iter(self.rows).into_values() {
            let site = sites.index_of(&waits.longest.block, trace);
            let Some(known) = by_site.get_mut(&site) else {
                by_site.insert(site, waits);
                continue;
            };
            known.count += waits.count;
            known.keep_longer(waits.longest);
            known.wastes = known.wastes.take().zip(waits.wastes).map(|(a, b)| [a, b].concat());
        }
        by_site.into_iter().map(|(site, waits)| waits.verdict(site, trace)).collect()
    }
}

impl Waits {
    fn keep_longer(&mut self, wait: Wait) {
        if wait.weight() > self.longest.weight() {
            self.longest = wait;
        }
    }

    fn verdict(self, site: usize, trace: &Trace) -> Verdict {
        let Wait { block, ops, from, to } = self.longest;
        let whole_steps = trace.steps.of(to.seq).saturating_sub(trace.steps.of(from.seq) + 1);
        let mut cases = Cases::new(site, &block);
        cases.add(&block, 0);
        cases.count = self.count;
        let (size, wait) = (Bytes(block.size), counted(ops, "op"));
        let draft = Draft {
            confidence: 0.8,
            evidence: vec![Sentence(format!(
                "Of {}, the costliest lasts from a use {} to the next {}. An op is a launch, copy or memset.",
                counted(self.count, "idle stretch"),
                when(from, trace),
                when(to, trace),
            ))],
            metrics: json!({ "idle_ops": ops, "idle_ns": to.t - from.t, "idle_steps": whole_steps }),
            suggestions: vec![if whole_steps > 0 {
                "Move it to the host while it waits, or free it and build it again when it is needed.".into()
            } else {
                "If the peak matters more than time, recompute it (activation checkpointing) or offload it while it waits.".into()
            }],
            saving: self
                .wastes
                .map_or(Saving::NotMeasured, |all| Saving::Replay(Remedy::Remove(all))),
            ..Draft::new(
                Kind::TemporaryIdleness,
                format!("{size} idle for {wait} between two uses"),
            )
        };
        Verdict { cases, draft, may_warn: whole_steps > 0 }
    }
}
