//! Who holds memory at a moment, by site.

use std::collections::BTreeMap;

use memtrace_format::StackId;

use super::tensors::{Description, Kinds};
use crate::replay::{Account, Amount, Block, Trace};
use crate::symbols::{Frame, SiteId, Sites};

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

/// The innermost line of the user's own code in a stack, else its site's, with a label for it.
pub(crate) fn own_line(stack: StackId, trace: &Trace) -> (String, Option<Frame>) {
    let site = trace.sites.get(trace.sites.of(stack));
    let frame = trace
        .stacks
        .called_from(stack)
        .filter(|_| !site.is_opaque_pool)
        .or_else(|| site.frame.clone());
    (frame.as_ref().map_or_else(|| site.label.clone(), Frame::to_string), frame)
}

/// The holders at an account's peak, under each of the user's own lines. The most bytes first.
pub(crate) fn lines_at_peak(trace: &Trace, account: Account) -> Vec<(Amount, Vec<Holder>)> {
    let mut lines = BTreeMap::<_, Vec<_>>::new();
    let own =
        trace.usages.rows().iter().filter(|it| it.account == account && it.at_peak.blocks > 0);
    for usage in own {
        let (label, frame) = own_line(usage.stack, trace);
        let key = (label, frame.and_then(|frame| frame.file));
        lines.entry(key).or_default().push((usage.stack, usage.at_peak));
    }
    let line = |held: Vec<(StackId, Amount)>| {
        (held.iter().map(|&(_, amount)| amount).sum::<Amount>(), by_site(&trace.sites, held))
    };
    let mut lines: Vec<_> = lines.into_values().map(line).collect();
    lines.sort_by_key(|(amount, _)| !amount.bytes);
    lines
}
