//! Which blocks a finding is about. Its site may have many others.

use super::{Draft, MemoryKind, Saving};
use crate::replay::savings::{Remedy, Waste};
use crate::replay::{Account, Block, Trace};
use crate::symbols::SiteId;

/// A block's own waste is among the first that begin in its life.
const WASTES_TRIED: usize = 64;

pub(crate) struct OwnBlocks {
    pub account: Account,
    pub sites: Vec<SiteId>,
    among: Among,
}

enum Among {
    All,
    LiveAt(u64),
    ChangedBy(Remedy),
    /// By their starts.
    Listed(Vec<Waste>),
}

impl OwnBlocks {
    pub(super) fn of(draft: &Draft, trace: &Trace) -> Option<Self> {
        let account = match (draft.device, draft.subject.memory) {
            (Some(dev), _) => Account::Device(dev),
            (_, Some(MemoryKind::Pinned)) => Account::Pinned,
            (_, Some(MemoryKind::Managed)) => Account::Managed,
            _ => return None,
        };
        let peak = draft.is_peak_holder.then(|| trace.accounts.in_use(account).peak_at.seq);
        let among = match (draft.moment.or(peak), &draft.saving) {
            (Some(seq), _) => Among::LiveAt(seq),
            (_, Saving::Replay(remedy) | Saving::ReplayAlone(remedy)) => match remedy.clone() {
                Remedy::Remove(mut wastes) => {
                    wastes.sort_by_key(|waste| waste.moments.start);
                    Among::Listed(wastes)
                }
                remedy => Among::ChangedBy(remedy),
            },
            _ => Among::All,
        };
        // The site of a failure only asked.
        let sites: Vec<_> = draft.sites().skip(draft.request.is_some().into()).collect();
        (!sites.is_empty()).then_some(Self { account, sites, among })
    }

    /// For a block of one of its sites.
    pub fn has(&self, block: &Block, trace: &Trace) -> bool {
        match &self.among {
            Among::All => true,
            Among::LiveAt(seq) => block.is_live_at(*seq),
            Among::ChangedBy(remedy) => remedy.waste(block, trace).is_some_and(|it| it.bytes > 0),
            Among::Listed(wastes) => {
                let later =
                    &wastes[wastes.partition_point(|it| it.moments.start < block.born.seq)..];
                let mut within = later.iter().take(WASTES_TRIED);
                within.any(|it| it.moments.end <= block.died.seq && it.bytes <= block.size)
            }
        }
    }
}
