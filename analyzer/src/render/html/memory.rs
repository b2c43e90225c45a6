//! Each account's memory over time, by line, site and category, from the second pass.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use memtrace_format::StackId;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::budget::Budget;
use super::lives::{Life, Lives};
use crate::frameworks::Category;
use crate::measure::holders::own_line;
use crate::measure::levels::Level;
use crate::measure::series::{Series, Thinned};
use crate::measure::tensors::{Description, Kinds};
use crate::replay::{Account, Amount, Block, SiteUsage, Trace};
use crate::symbols::{SiteId, source_line};

const MAX_BLOCKS_OF_A_SITE: usize = 200;

/// Holders, each with its bytes and blocks.
pub(super) type Held = Vec<(u32, u64, u64)>;

#[derive(Serialize)]
pub(super) struct SiteRow {
    label: String,
    source: Option<String>,
    /// Each is bytes, then blocks.
    at_peak: [u64; 2],
    live: [u64; 2],
    allocated: [u64; 2],
    lives: Vec<Life>,
}

/// One of the user's own lines.
#[derive(Serialize)]
struct Line {
    label: String,
    source: Option<String>,
}

/// Indexes into `lines` and `sites`, which are `None` for those left out.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize)]
struct Place {
    line: Option<u32>,
    site: Option<u32>,
}

#[derive(Serialize)]
struct Holder {
    #[serde(flatten)]
    place: Place,
    category: Option<String>,
    tensor: Option<String>,
}

#[derive(Serialize)]
pub(super) struct Memory {
    lines: Vec<Line>,
    sites: Vec<SiteRow>,
    omitted_sites: usize,
    holders: Vec<Holder>,
    /// Only where the peak lies in a log's folded part, and so is in no series.
    folded_peak: Option<Held>,
    in_use: Option<Series>,
    reserved: Option<Series>,
    driver: Option<Series>,
}

pub(super) struct MemoryWatch {
    lines: Vec<Line>,
    sites: Vec<SiteRow>,
    omitted_sites: usize,
    places: FxHashMap<StackId, Place>,
    lives: Vec<Lives>,
    holders: FxHashMap<(Place, Option<Category>), u32>,
    /// By holder.
    kinds: Vec<Kinds>,
    folded_peak: Option<Held>,
    /// Records whose holders are kept exactly, however the series is thinned.
    marks: Vec<(u64, BTreeMap<u32, Amount>)>,
    in_use: Thinned,
    reserved: Thinned,
    driver: Thinned,
}

impl MemoryWatch {
    pub fn for_each_account(trace: &Trace, budget: Budget) -> BTreeMap<Account, Self> {
        let mut sites: BTreeMap<_, Vec<_>> =
            trace.accounts.iter().map(|(account, _)| (account, Vec::new())).collect();
        for ((account, site), usage) in trace.by_site() {
            sites.entry(account).or_default().push((site, usage));
        }
        let watch = |(account, sites)| {
            let mut watch = Self::new(account, sites, trace, budget);
            watch.add_fold(account, trace);
            (account, watch)
        };
        sites.into_iter().map(watch).collect()
    }

    /// The early part of a log that outgrew its budget has totals, and holders only for its peak.
    fn add_fold(&mut self, account: Account, trace: &Trace) {
        if trace.fold.is_none() {
            return;
        }
        let nobody = self.holder_at(Place::default(), None);
        for (from, _, most) in Level::InUse.folded_highs(trace, account) {
            self.in_use.level(from, nobody, most);
        }
        self.in_use.level(trace.start.t, nobody, 0);
        if trace.accounts.in_use(account).peak_at < trace.start {
            let mut held = BTreeMap::<_, Amount>::new();
            for usage in trace
                .usages
                .rows()
                .iter()
                .filter(|it| it.account == account && it.at_peak.blocks > 0)
            {
                *held.entry(self.holder(usage.stack, None)).or_default() += usage.at_peak;
            }
            self.folded_peak = Some(listed(&held));
        }
    }

    fn new(
        account: Account,
        mut sites: Vec<(SiteId, SiteUsage)>,
        trace: &Trace,
        budget: Budget,
    ) -> Self {
        sites.sort_by_key(|(_, usage)| {
            let typical = usage.allocated.bytes / usage.allocated.blocks.max(1);
            Reverse(usage.at_peak.bytes.max(usage.live.bytes).max(typical))
        });
        let omitted_sites = sites.drain(budget.sites().min(sites.len())..).count();
        let row = |(site, usage): &(SiteId, SiteUsage)| {
            let site = trace.sites.get(*site);
            let [at_peak, live, allocated] =
                [usage.at_peak, usage.live, usage.allocated].map(|it| [it.bytes, it.blocks]);
            let source = site.frame.as_ref().and_then(|frame| source_line(frame, &trace.header));
            SiteRow {
                label: site.label.clone(),
                source,
                at_peak,
                live,
                allocated,
                lives: Vec::new(),
            }
        };
        let (lines, places) =
            places(account, sites.iter().map(|(site, _)| *site).zip(0..).collect(), trace, budget);
        let lives = Lives::new((budget.blocks() / sites.len().max(1)).min(MAX_BLOCKS_OF_A_SITE));
        Self {
            lines,
            lives: vec![lives; sites.len()],
            sites: sites.iter().map(row).collect(),
            omitted_sites,
            places,
            holders: FxHashMap::default(),
            kinds: Vec::new(),
            folded_peak: None,
            marks: Vec::new(),
            in_use: Thinned::new(budget.memory()),
            reserved: Thinned::new(budget.points_of_a_line()),
            driver: Thinned::new(budget.points_of_a_line()),
        }
    }

    pub fn mark(&mut self, seq: u64) {
        self.marks.push((seq, BTreeMap::new()));
    }

    pub fn held_at(&self, seq: u64) -> Option<Held> {
        self.marks.iter().find(|(mark, _)| *mark == seq).map(|(_, held)| listed(held))
    }

    fn holder(&mut self, stack: StackId, category: Option<Category>) -> u32 {
        self.holder_at(self.places.get(&stack).copied().unwrap_or_default(), category)
    }

    fn holder_at(&mut self, place: Place, category: Option<Category>) -> u32 {
        *self.holders.entry((place, category)).or_insert_with(|| {
            self.kinds.push(Kinds::default());
            self.kinds.len() as u32 - 1
        })
    }

    /// `sign` is 1 at the block's birth and -1 at its death.
    pub fn change(&mut self, block: &Block, category: Option<Category>, sign: i64, trace: &Trace) {
        let t = if sign > 0 { block.born.t } else { block.died.t }.max(trace.start.t);
        if Level::Driver.includes(block) {
            self.driver.change(t, None, block.size, sign);
        }
        if Level::Reserved.includes(block) {
            return self.reserved.change(t, None, block.size, sign);
        }
        let holder = self.holder(block.stack(), category);
        self.in_use.change(t, Some(holder), block.size, sign);
        if sign < 0 {
            return;
        }
        if !trace.shapes.is_empty() {
            self.kinds[holder as usize].add(block);
        }
        for (_, held) in self.marks.iter_mut().filter(|(seq, _)| block.is_live_at(*seq)) {
            *held.entry(holder).or_default() += Amount::of(block);
        }
        if let Some(site) = self.places.get(&block.stack()).and_then(|place| place.site) {
            self.lives[site as usize].consider(block, trace);
        }
    }

    pub fn finish(mut self, framework: Option<&str>, trace: &Trace) -> Memory {
        for (site, lives) in self.sites.iter_mut().zip(self.lives) {
            site.lives = lives.finish(trace);
        }
        let mut holders: Vec<_> = self.holders.into_iter().collect();
        holders.sort_by_key(|(_, number)| *number);
        let holder =
            |(((place, category), _), kinds): (((Place, Option<Category>), u32), &Kinds)| Holder {
                place,
                category: category.map(|it| it.words(framework)),
                tensor: Description::of_most(kinds, trace)
                    .filter(Description::is_worth_showing)
                    .map(|it| it.to_string()),
            };
        Memory {
            lines: self.lines,
            sites: self.sites,
            omitted_sites: self.omitted_sites,
            holders: holders.into_iter().zip(&self.kinds).map(holder).collect(),
            folded_peak: self.folded_peak,
            in_use: self.in_use.finish(),
            reserved: self.reserved.finish(),
            driver: self.driver.finish(),
        }
    }
}

fn listed(held: &BTreeMap<u32, Amount>) -> Held {
    held.iter().map(|(&holder, amount)| (holder, amount.bytes, amount.blocks)).collect()
}

/// The lines of the sites that are kept, and each stack's place among them.
fn places(
    account: Account,
    sites: FxHashMap<SiteId, u32>,
    trace: &Trace,
    budget: Budget,
) -> (Vec<Line>, FxHashMap<StackId, Place>) {
    let mut usages: Vec<_> =
        trace.usages.rows().iter().filter(|it| it.account == account && it.has_blocks()).collect();
    usages.sort_by_key(|usage| !usage.at_peak.bytes);
    let (mut lines, mut numbers, mut places) =
        (Vec::new(), FxHashMap::default(), FxHashMap::default());
    for stack in usages.into_iter().map(|usage| usage.stack) {
        let Some(&site) = sites.get(&trace.sites.of(stack)) else { continue };
        let (label, frame) = own_line(stack, trace);
        let key = (label.clone(), frame.as_ref().and_then(|it| it.file.clone()));
        let line = *numbers.entry(key).or_insert_with(|| {
            (lines.len() < budget.sites()).then(|| {
                lines.push(Line {
                    label,
                    source: frame.and_then(|it| source_line(&it, &trace.header)),
                });
                lines.len() as u32 - 1
            })
        });
        places.insert(stack, Place { line, site: Some(site) });
    }
    (lines, places)
}
