//! `fragmentation` with no pool. The driver's addresses are virtual, so gaps between them mean
//! nothing. What can be estimated is the unused end of each block's last page.

use std::collections::BTreeMap;

use memtrace_format::{Memory, StackId};
use serde_json::json;

use super::Config;
use super::fragments::KIND;
use crate::base::units::{Bytes, counted, percent, share};
use crate::findings::Evidence::Sentence;
use crate::findings::{Draft, Findings, Saving, Subject};
use crate::measure::card::page_rounding;
use crate::replay::{Account, Amount, Block, Flag, Trace};
use crate::symbols::SiteId;

#[derive(Default)]
pub(super) struct Granularity {
    /// Of the blocks that were live at the peak.
    sites: BTreeMap<(Account, SiteId), Loss>,
}

#[derive(Default)]
struct Loss {
    amount: Amount,
    lost: u64,
    stack: StackId,
}

impl Granularity {
    #[inline]
    pub fn on_alloc(&mut self, block: &Block, trace: &Trace) {
        if block.has(Flag::Tensor) || block.kind() != Memory::Device {
            return;
        }
        let Some((account, lost)) = block.account().zip(page_rounding(block.size)) else { return };
        if block.is_live_at(trace.accounts.in_use(account).peak_at.seq) {
            let loss = self.sites.entry((account, trace.site_of(block))).or_default();
            loss.amount += Amount::of(block);
            loss.lost += lost;
            loss.stack = block.stack();
        }
    }

    pub fn finish(self, trace: &Trace, config: &Config, findings: &mut Findings) {
        for ((account, _), Loss { amount, lost, stack }) in self.sites {
            if lost < config.min_page_waste.0.max(1) {
                continue;
            }
            let ratio = share(lost, amount.bytes.saturating_add(lost));
            let title = format!("About {} are lost to the driver's 2 MiB pages", Bytes(lost));
            let draft = Draft {
                confidence: 0.6,
                bytes: Some(lost),
                count: amount.blocks,
                evidence: vec![Sentence(format!(
                    "At the peak, {} of {} in all leave {} of their pages unused. This is an estimate: the driver does not say what it maps.",
                    counted(amount.blocks, "block"),
                    Bytes(amount.bytes),
                    percent(ratio),
                ))],
                subject: Subject::class("granularity"),
 metrics: json!({ "ratio": ratio, "requested_bytes": amount.bytes }),
                suggestions: vec!["Carve these blocks out of one allocation, or use stream-ordered allocation, whose pool packs them.".into()],
                saving: Saving::NotMeasured,
                ..Draft::new(KIND, title)
            };
            findings.push(draft.at(trace, account, stack));
        }
        let is_bare = |(account, totals): (Account, &crate::replay::AccountTotals)| {
            account.device().is_some() && !totals.has_pool() && totals.driver.peak > 0
        };
        if trace.accounts.iter().any(is_bare) {
            findings.not_measured(
                "fragmentation inside the driver",
                "there is no framework pool, and the driver's addresses are virtual: only the waste in its 2 MiB pages is estimated",
            );
        }
    }
}
