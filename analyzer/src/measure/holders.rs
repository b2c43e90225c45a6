//! Who holds memory at a moment, by site.

use std::collections::BTreeMap;

use memtrace_format::StackId;

use crate::replay::{Account, Amount, Block, Trace};
use crate::symbols::{SiteId, Sites};

/// The live blocks of one site.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Holder {
    pub site: SiteId,
    /// The first of its stacks.
    pub stack: StackId,
    pub amount: Amount,
}

/// The most bytes first. Equal ones go by label, which is the same in every rank and run.
pub(crate) fn by_site(
    sites: &Sites,
    held: impl IntoIterator<Item = (StackId, Amount)>,
) -> Vec<Holder> {
    let mut holders = BTreeMap::new();
    for (stack, amount) in held.into_iter().filter(|(_, amount)| amount.blocks > 0) {
        let site = sites.of(stack);
        let none = Holder { site, stack, amount: Amount::default() };
        holders.entry(site).or_insert(none).amount += amount;
    }
    let mut holders: Vec<_> = holders.into_values().collect();
    holders.sort_by_key(|holder| (!holder.amount.bytes, &sites.get(holder.site).label));
    holders
}

pub(crate) fn of_blocks<'a>(
    trace: &Trace,
    blocks: impl IntoIterator<Item = &'a Block>,
) -> Vec<Holder> {
    by_site(&trace.sites, blocks.into_iter().map(|block| (block.stack(), Amount::of(block))))
}

/// At the peak of what the account has in use.
pub(crate) fn at_peak(trace: &Trace, account: Account) -> Vec<Holder> {
    let own = trace.usages.rows().iter().filter(|usage| usage.account == account);
    by_site(&trace.sites, own.map(|usage| (usage.stack, usage.at_peak)))
}
