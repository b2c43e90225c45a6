//! Each account's memory over time, by site and category, from the second pass.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use memtrace_format::Nanos;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::budget::Budget;
use crate::frameworks::Category;
use crate::measure::levels::Level;
use crate::measure::series::{Series, Thinned};
use crate::replay::{Account, Block, SiteUsage, Trace};
use crate::symbols::{SiteId, source_line};

const MAX_BLOCKS_OF_A_SITE: usize = 200;

/// A block's size, then when it was born, first used, last used and freed.
type Life = (u64, Nanos, Option<Nanos>, Option<Nanos>, Option<Nanos>);

#[derive(Serialize)]
pub(super) struct SiteRow {
    label: String,
    source: Option<String>,
    /// Each is bytes, then blocks.
    at_peak: [u64; 2],
    live: [u64; 2],
    allocated: [u64; 2],
    /// Its blocks with the most bytes times time.
    lives: Vec<Life>,
}

#[derive(Serialize)]
pub(super) struct Memory {
    sites: Vec<SiteRow>,
    omitted_sites: usize,
    /// An index into `sites`, or `None` for the omitted ones, and a category.
    holders: Vec<(Option<u32>, Option<String>)>,
    in_use: Option<Series>,
    reserved: Option<Series>,
    driver: Option<Series>,
}

pub(super) struct MemoryWatch {
    sites: Vec<SiteRow>,
    omitted_sites: usize,
    site_numbers: FxHashMap<SiteId, u32>,
    lives: Vec<BinaryHeap<Reverse<(u128, Life)>>>,
    lives_of_a_site: usize,
    holders: FxHashMap<(Option<u32>, Option<Category>), u32>,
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
            let mut watch = Self::new(sites, trace, budget);
            watch.add_fold(account, trace);
            (account, watch)
        };
        sites.into_iter().map(watch).collect()
    }

    /// The early part of a log that outgrew its budget has totals, and no holders.
    fn add_fold(&mut self, account: Account, trace: &Trace) {
        if trace.fold.is_none() {
            return;
        }
        self.holders.insert((None, None), 0);
        for (from, _, most) in Level::InUse.folded_highs(trace, account) {
            self.in_use.level(from, 0, most);
        }
        self.in_use.level(trace.start.t, 0, 0);
    }

    fn new(mut sites: Vec<(SiteId, SiteUsage)>, trace: &Trace, budget: Budget) -> Self {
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
        Self {
            site_numbers: sites.iter().map(|(site, _)| *site).zip(0..).collect(),
            lives: vec![BinaryHeap::new(); sites.len()],
            lives_of_a_site: (budget.blocks() / sites.len().max(1)).min(MAX_BLOCKS_OF_A_SITE),
            sites: sites.iter().map(row).collect(),
            omitted_sites,
            holders: FxHashMap::default(),
            in_use: Thinned::new(budget.memory()),
            reserved: Thinned::new(budget.points_of_a_line()),
            driver: Thinned::new(budget.points_of_a_line()),
        }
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
        let site = self.site_numbers.get(&trace.site_of(block)).copied();
        let next = self.holders.len() as u32;
        let holder = *self.holders.entry((site, category)).or_insert(next);
        self.in_use.change(t, Some(holder), block.size, sign);
        if let (Some(site), 1) = (site, sign) {
            self.consider(block, site, trace);
        }
    }

    fn consider(&mut self, block: &Block, site: u32, trace: &Trace) {
        let length = block.died.t.min(trace.end.t).saturating_sub(block.born.t);
        let weight = u128::from(block.size) * u128::from(length);
        let lives = &mut self.lives[site as usize];
        if lives.len() >= self.lives_of_a_site {
            if lives.peek().is_none_or(|Reverse((least, _))| *least >= weight) {
                return;
            }
            lives.pop();
        }
        let [first, last] = [block.first_use(), block.last_use()].map(|used| used.map(|at| at.t));
        let died = block.is_freed().then_some(block.died.t);
        lives.push(Reverse((weight, (block.size, block.born.t, first, last, died))));
    }

    pub fn finish(mut self, framework: Option<&str>) -> Memory {
        for (site, lives) in self.sites.iter_mut().zip(self.lives) {
            site.lives = lives.into_iter().map(|Reverse((_, life))| life).collect();
            site.lives.sort_by_key(|life| life.1);
        }
        let mut holders: Vec<_> = self.holders.into_iter().collect();
        holders.sort_by_key(|(_, number)| *number);
        Memory {
            sites: self.sites,
            omitted_sites: self.omitted_sites,
            holders: holders
                .into_iter()
                .map(|((site, category), _)| (site, category.map(|it| it.words(framework))))
                .collect(),
            in_use: self.in_use.finish(),
            reserved: self.reserved.finish(),
            driver: self.driver.finish(),
        }
    }
}
