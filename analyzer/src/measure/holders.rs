//! Who holds memory at a moment, by site.

use std::collections::BTreeMap;

use memtrace_format::StackId;

use super::tensors::{Description, Kinds};
use crate::replay::{Account, Amount, Block, Trace};
use crate::symbols::{SiteId, Sites};

/// The live blocks of one site.
#[derive(Clone, Debug)]
pub(crate) struct Holder {
    pub site: SiteId,
    /// The first of its stacks.
    pub stack: StackId,
    pub amount: Amount,
    /// Known only where the blocks themselves were at hand.
    pub tensor: Option<Description>,
}

/// The most bytes first. Equal ones go by label, which is the same in every rank and run.
pub(crate) fn by_site(
    sites: &Sites,
    held: impl IntoIterator<Item = (StackId, Amount)>,
) -> Vec<Holder> {
    let mut holders = BTreeMap::new();
    for (stack, amount) in held.into_iter().filter(|(_, amount)| amount.blocks > 0) {
        let site = sites.of(stack);
        let none = Holder { site, stack, amount: Amount::default(), tensor: None };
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
    let mut facts = BTreeMap::<_, Kinds>::new();
    let held = blocks.into_iter().map(|block| {
        facts.entry(trace.sites.of(block.stack())).or_default().add(block);
        (block.stack(), Amount::of(block))
    });
    let mut holders = by_site(&trace.sites, held);
    if !trace.shapes.is_empty() || !trace.layers.is_empty() {
        for holder in &mut holders {
            holder.tensor = Description::of_most(&facts[&holder.site], trace);
        }
    }
    holders
}

/// At the peak of what the account has in use.
pub(crate) fn at_peak(trace: &Trace, account: Account) -> Vec<Holder> {
    let own = trace.usages.rows().iter().filter(|usage| usage.account == account);
    by_site(&trace.sites, own.map(|usage| (usage.stack, usage.at_peak)))
}
