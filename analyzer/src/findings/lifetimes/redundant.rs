//! `redundant_allocation`: a block that could have reused a same-sized one past its last use.

use std::collections::BTreeMap;

use memtrace_format::StackId;
use rustc_hash::FxHashMap;
use serde_json::json;

use super::Verdict;
use super::sites::{Cases, SiteFacts, SiteIndex, unseen_reason};
use crate::base::units::{Bytes, counted};
use crate::findings::Evidence::Sentence;
use crate::findings::{Draft, Findings, Kind, Saving};
use crate::replay::savings::{Remedy, Waste, is_seen};
use crate::replay::{Block, Flag, Trace};

/// Past this many cases, they are still counted but their savings are not measured.
const MAX_WASTES: usize = 1 << 16;
const SPARE_CLASSES: usize = 256;

/// A device and a size.
type Class = (u32, u64);
/// Last use and birth, so that the first of a class is the one whose use ended first.
type Turn = (u64, u64);

#[derive(Default)]
pub(super) struct Redundant {
    /// Live blocks that will outlast their last use.
    donors: FxHashMap<Class, BTreeMap<Turn, Donor>>,
    /// By the new block's site and the donor's.
    pairs: FxHashMap<(SiteIndex, SiteIndex), Pair>,
    wastes: usize,
}

struct Donor {
    site: SiteIndex,
    stack: StackId,
    died: u64,
}

struct Pair {
    cases: Cases,
    donor: StackId,
    wastes: Option<Vec<Waste>>,
}

#[inline]
fn turn_as_donor(block: &Block) -> Option<Turn> {
    let is_donor = block.has(Flag::Late) && is_seen(block) && unseen_reason(block).is_none();
    is_donor.then_some((block.last_use()?.seq, block.born.seq))
}

impl Redundant {
    #[inline]
    pub fn on_alloc(&mut self, block: &Block, site: SiteIndex, step: u64, holds_peak: bool) {
        let (dev, size, born) = (block.dev, block.size, block.born.seq);
        if block.first_use().is_some()
            && is_seen(block)
            && let Some(class) = self.donors.get_mut(&(dev, size))
            && let Some(first) = class.first_entry().filter(|first| first.key().0 < born)
        {
            let donor = first.remove();
            let pair = self.pairs.entry((site, donor.site)).or_insert_with(|| Pair {
                cases: Cases::new(site, block),
                donor: donor.stack,
                wastes: Some(Vec::new()),
            });
            pair.cases.add(block, step);
            pair.cases.has_open_life |= donor.died == u64::MAX;
            self.wastes += usize::from(holds_peak);
            match &mut pair.wastes {
                _ if !holds_peak => {}
                Some(wastes) if self.wastes <= MAX_WASTES => {
                    wastes
                        .push(Waste { moments: born..donor.died.min(block.died.seq), bytes: size });
                }
                wastes => *wastes = None,
            }
        }
        if let Some(turn) = turn_as_donor(block) {
            // An empty class mostly fills again, so it goes only when the table would have to grow.
            if self.donors.len() == self.donors.capacity() {
                self.donors.retain(|_, class| !class.is_empty());
                self.donors.reserve(self.donors.len() + SPARE_CLASSES);
            }
            let donor = Donor { site, stack: block.stack(), died: block.died.seq };
            self.donors.entry((dev, size)).or_default().insert(turn, donor);
        }
    }

    #[inline]
    pub fn on_free(&mut self, block: &Block) {
        if let Some(turn) = turn_as_donor(block)
            && let Some(class) = self.donors.get_mut(&(block.dev, block.size))
        {
            class.remove(&turn);
        }
    }

    /// One for each site, with the donor that matters most to it.
    pub fn verdicts(self, sites: &SiteFacts, findings: &Findings, trace: &Trace) -> Vec<Verdict> {
        let mut pairs: Vec<_> = self.pairs.into_iter().collect();
        pairs.retain(|((_, donor), pair)| {
            let donor = sites.get(*donor);
            !findings.piles_up(donor.account, donor.id) && !trace.stacks.tags(pair.donor).workspace
        });
        pairs.sort_by_key(|((site, donor), pair)| (*site, !pair.cases.bytes(), *donor));
        pairs.dedup_by_key(|((site, _), _)| *site);
        pairs.into_iter().map(|(_, pair)| pair.verdict(trace)).collect()
    }
}

impl Pair {
    fn verdict(self, trace: &Trace) -> Verdict {
        let Self { cases, donor, wastes } = self;
        let (size, label) = (Bytes(cases.bytes()), &trace.sites.get(trace.sites.of(donor)).label);
        let draft = Draft {
            confidence: 0.7,
            related: vec![("could reuse", donor)],
            evidence: vec![Sentence(format!(
                "{}, a block of the same size from {label} was still live and was never used again.",
                if cases.count == 1 { "At the time".into() } else { counted(cases.count, "time") },
            ))],
            metrics: json!({ "reusable_site": label }),
            suggestions: vec![format!("Reuse the block from {label}, or free it first.")],
            saving: wastes
                .map_or(Saving::NotMeasured, |all| Saving::ReplayAlone(Remedy::Remove(all))),
            ..Draft::new(
                Kind::RedundantAllocation,
                format!("{size} allocated beside a spent block of the same size"),
            )
        };
        // Within one site, `late_deallocation` has already said it.
        let may_warn = trace.sites.of(donor) != trace.site_of(&cases.largest);
        Verdict { cases, draft, may_warn }
    }
}
