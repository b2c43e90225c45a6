//! `early_allocation`, `late_deallocation` and `unused_allocation`: waste at the ends of a life.

use rustc_hash::FxHashMap;
use serde_json::json;

use super::Verdict;
use super::sites::{Cases, SiteIndex, when};
use crate::base::units::{Bytes, counted};
use crate::findings::Evidence::Sentence;
use crate::findings::{Draft, Kind, Saving};
use crate::replay::savings::{Remedy, is_seen};
use crate::replay::{Block, Flag, Trace};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum End {
    Early,
    Late,
    Unused,
}

#[derive(Default)]
pub(super) struct Ends {
    cases: FxHashMap<(SiteIndex, End), Cases>,
}

impl Ends {
    #[inline]
    pub fn on_alloc(&mut self, block: &Block, site: SiteIndex, step: u64, peak: u64) {
        if !is_seen(block) {
            return;
        }
        if block.has(Flag::Early) {
            self.count(End::Early, block, site, step, peak);
        }
        if block.has(Flag::Late) {
            self.count(End::Late, block, site, step, peak);
        }
        if block.first_use().is_none() {
            self.count(End::Unused, block, site, step, peak);
        }
    }

    fn count(&mut self, end: End, block: &Block, site: SiteIndex, step: u64, peak: u64) {
        let cases = self.cases.entry((site, end)).or_insert_with(|| Cases::new(site, block));
        cases.add(block, step);
        if block.is_live_at(peak) {
            cases.bytes_at_peak = cases.bytes_at_peak.saturating_add(block.size);
        }
        cases.has_open_life |= end != End::Early && !block.is_freed();
    }

    pub fn verdicts(self, trace: &Trace) -> Vec<Verdict> {
        let verdict =
            |((_, end), cases)| Verdict { draft: draft(end, &cases, trace), cases, may_warn: true };
        self.cases.into_iter().map(verdict).collect()
    }
}

fn draft(end: End, cases: &Cases, trace: &Trace) -> Draft {
    let (block, size) = (&cases.largest, Bytes(cases.bytes()));
    let is_python = trace.stacks.has_python(block.stack());
    let subject = match cases.count {
        1 => "The block".to_owned(),
        count => format!("The largest of {}", counted(count, "such block")),
    };
    let at = |point: Option<_>| point.map_or(String::new(), |point| when(point, trace));
    let born = when(block.born, trace);
    let (kind, title, story, fix, remedy, is_inferred) = match end {
        End::Early => (
            Kind::EarlyAllocation,
            format!("{size} allocated long before its first use"),
            format!(
                "was allocated {born} and first used {}; other memory was freed in between",
                at(block.first_use())
            ),
            "Allocate it just before its first use.",
            Remedy::AllocateLater,
            block.has(Flag::FirstUseInferred),
        ),
        End::Late => (
            Kind::LateDeallocation,
            format!("{size} kept after its last use"),
            format!(
                "was last used {} and {}; other memory was allocated in between",
                at(block.last_use()),
                if block.is_freed() {
                    format!("freed {}", when(block.died, trace))
                } else {
                    "kept to the end".into()
                }
            ),
            if is_python {
                "Drop the variable that holds it after its last use, with `del` or by ending its function."
            } else {
                "Free it just after its last use."
            },
            Remedy::FreeSooner,
            block.has(Flag::LastUseInferred),
        ),
        End::Unused => (
            Kind::UnusedAllocation,
            format!("{size} allocated and never used"),
            format!("was allocated {born}, and no kernel, copy or memset names it"),
            "Remove the allocation, or make it only on the path that needs it.",
            Remedy::DropUnused,
            true,
        ),
    };
    Draft {
        confidence: if is_inferred { 0.8 } else { 0.95 },
        evidence: vec![Sentence(format!("{subject} {story}."))],
        metrics: json!({
            "largest_bytes": block.size,
            "allocated_ns": block.born.t,
            "first_use_ns": block.first_use().map(|at| at.t),
            "last_use_ns": block.last_use().map(|at| at.t),
            "freed_ns": block.is_freed().then_some(block.died.t),
        }),
        related: Vec::from_iter((end == End::Late).then_some(("freed at", block.free_stack()))),
        suggestions: vec![fix.into()],
        saving: Saving::Replay(remedy),
        ..Draft::new(kind, title)
    }
}
