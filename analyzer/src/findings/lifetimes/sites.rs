//! What the lifetime rules know of each site, and how they count their cases.

use memtrace_format::Memory;

use crate::base::units::Duration;
use crate::replay::{Account, Block, Flag, Point, Trace};
use crate::symbols::SiteId;

pub(super) const COMMUNICATION: &str = "a communication library owns it";

/// Why a block may be used with no access in the log.
const UNSEEN: &[(Flag, &str)] = &[
    (Flag::InPointerTable, "its address was copied to the device"),
    (Flag::Exported, "it was exported to another process"),
    (Flag::SawCommunication, "it was live during a communication kernel that names no buffer"),
    (Flag::SawBlindLaunch, "it was live during a launch whose arguments could not be read"),
];

pub(super) fn unseen_reason(block: &Block) -> Option<&'static str> {
    let flagged = UNSEEN.iter().find(|(flag, _)| block.has(*flag)).map(|(_, reason)| *reason);
    (block.kind() == Memory::Managed).then_some("the host can touch managed memory").or(flagged)
}

/// An index in `SiteFacts`.
pub(super) type SiteIndex = usize;

pub(super) struct LifetimeSite {
    pub account: Account,
    pub id: SiteId,
    /// In how many steps it allocates.
    pub steps: u64,
    pub blocks_at_peak: u64,
    pub unseen: Option<&'static str>,
    /// The moment of its account's peak.
    pub peak: u64,
    holds_peak: bool,
    last_step: Option<u64>,
}

#[derive(Default)]
pub(super) struct SiteFacts {
    sites: Vec<LifetimeSite>,
    by_row: Vec<SiteIndex>,
}

impl SiteFacts {
    pub fn new(trace: &Trace) -> Self {
        let (sites, by_row) = trace.site_index();
        let new = |(account, id)| {
            let (steps, blocks_at_peak, unseen, holds_peak, last_step) = Default::default();
            let peak = trace.accounts.in_use(account).peak_at.seq;
            LifetimeSite { account, id, steps, blocks_at_peak, unseen, peak, holds_peak, last_step }
        };
        let mut sites: Vec<_> = sites.into_iter().map(new).collect();
        for (usage, &at) in trace.usages.rows().iter().zip(&by_row) {
            sites[at].blocks_at_peak += usage.at_peak.blocks;
            sites[at].holds_peak |= usage.at_peak.blocks > 0 || trace.fold.is_some();
        }
        Self { sites, by_row }
    }

    pub fn get(&self, site: SiteIndex) -> &LifetimeSite {
        &self.sites[site]
    }

    pub fn index_of(&self, block: &Block, trace: &Trace) -> SiteIndex {
        self.by_row[trace.usages.row_of(block)]
    }

    pub fn holds_peak(&self, site: SiteIndex) -> bool {
        self.sites[site].holds_peak
    }

    /// Returns the block's site and step.
    #[inline]
    pub fn on_alloc(&mut self, block: &Block, trace: &Trace) -> (SiteIndex, u64) {
        let (index, step) = (self.index_of(block, trace), trace.steps.of(block.born.seq));
        let site = &mut self.sites[index];
        site.steps += u64::from(site.last_step.replace(step) != Some(step));
        site.unseen = site.unseen.or_else(|| unseen_reason(block));
        (index, step)
    }
}

/// The blocks of one site that a rule caught.
#[derive(Clone, Copy)]
pub(super) struct Cases {
    pub site: SiteIndex,
    pub count: u64,
    /// How often the site began anew, after some of its cases had ended or in another step.
    pub batches: u64,
    pub largest: Block,
    /// The verdict on a block depends on its not being used after the log's end.
    pub has_open_life: bool,
    /// The latest blocks that were all live at once: their step, their bytes, and the first end.
    step: u64,
    step_bytes: u64,
    together_until: u64,
    most_bytes: u64,
    pub bytes_at_peak: u64,
}

impl Cases {
    pub fn new(site: SiteIndex, block: &Block) -> Self {
        let (count, step, step_bytes, most_bytes, bytes_at_peak) = Default::default();
        Self {
            site,
            count,
            batches: 0,
            largest: *block,
            has_open_life: false,
            step,
            step_bytes,
            together_until: 0,
            most_bytes,
            bytes_at_peak,
        }
    }

    pub fn add(&mut self, block: &Block, step: u64) {
        if step != self.step || block.born.seq >= self.together_until {
            (self.step, self.step_bytes, self.together_until) = (step, 0, u64::MAX);
            self.batches += 1;
        }
        self.together_until = self.together_until.min(block.died.seq);
        self.count += 1;
        self.step_bytes = self.step_bytes.saturating_add(block.size);
        self.most_bytes = self.most_bytes.max(self.step_bytes);
        if block.size > self.largest.size {
            self.largest = *block;
        }
    }

    /// The most that was live at once. A sum over time would only say how long the run was.
    pub fn bytes(&self) -> u64 {
        self.most_bytes.max(self.bytes_at_peak)
    }
}

/// `in step 3`, or the time where the run has no steps.
pub(super) fn when(at: Point, trace: &Trace) -> String {
    match trace.steps.of(at.seq) {
        _ if trace.steps.count() == 0 => format!("at {}", Duration(at.t)),
        0 => "before the first step".into(),
        step if step > trace.steps.last => "after the last step".into(),
        step => format!("in step {step}"),
    }
}
