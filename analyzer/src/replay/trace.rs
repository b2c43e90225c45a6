//! A process whose replay has finished: sites and steps are known, and blocks can be swept again.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use memtrace_format::{Header, Memory, PoolId, StackId};

use super::censuses::{self, Census};
use super::inferred::Allocations;
use super::spill::Spill;
use super::{Account, Accounts, Amount, Block, Flag, Fold, Health, Kernels, Point, Replay, Scopes};
use super::{Layers, Passes, Shapes, Steps, Totals, Usage, Usages};
use crate::base::ProcessId;
use crate::base::units::Duration;
use crate::input::Coverage;
use crate::symbols::{SiteId, Sites, Stacks, opaque_pool};

const SPILL_TROUBLE: &str = "cannot keep block lifetimes in a temporary file; set TMPDIR to a \
                             folder with more room";

pub(crate) struct Trace {
    pub header: Header,
    pub process: ProcessId,
    pub coverage: Coverage,
    /// The stretch that is covered. `end` is before the interpreter's teardown.
    pub start: Point,
    pub end: Point,
    /// The last allocation or op. What follows is clean-up.
    pub last_work: Point,
    pub accounts: Accounts,
    /// The framework of each pool but the default one, as the log names it.
    pub pool_frameworks: BTreeMap<PoolId, String>,
    pub totals: Totals,
    pub usages: Usages,
    pub kernels: Kernels,
    pub scopes: Scopes,
    pub stacks: Stacks,
    pub sites: Sites,
    pub shapes: Shapes,
    pub layers: Layers,
    pub passes: Passes,
    pub steps: Steps,
    /// In order.
    pub censuses: Vec<Census>,
    pub health: Health,
    /// The stacks of the requests that failed.
    pub refused: Vec<StackId>,
    /// Their records, in order.
    refused_at: Vec<u64>,
    /// The run before `start`, if the log outgrew its budget. Totals, peaks and steps include it.
    pub fold: Option<Fold>,
    /// `--until` cut the run before its end.
    pub is_cut: bool,
    /// The site of each row of `usages`.
    usage_sites: Vec<SiteId>,
    blocks: Spill,
    /// Memory was unmapped under some tensor.
    pub(super) has_slept: bool,
}

/// The user blocks that one site allocated in one account.
#[derive(Clone, Debug, Default)]
pub(crate) struct SiteUsage {
    pub allocated: Amount,
    pub live: Amount,
    pub at_peak: Amount,
    pub api_ns: u64,
    /// Its stack with the most bytes at the peak, else the most allocated.
    pub stack: StackId,
    weight: (u64, u64),
}

impl Replay {
    /// Of the stacks that have had blocks, or were refused one.
    pub fn sites(&self) -> Sites {
        let usages = self.usages.rows();
        let owning = usages.iter().filter(|usage| usage.has_blocks());
        let allocating = owning.map(|usage| usage.stack).chain(self.refused.iter().copied());
        let allocating: Vec<_> = allocating.collect();
        let on_devices =
            usages.iter().filter(|it| it.has_blocks() && it.account != Account::Pinned);
        let opaque = on_devices.filter_map(|usage| {
            let is_stream_ordered = usage.driver_kind? == Memory::Pooled;
            Some((usage.stack, opaque_pool(&self.stacks, usage.stack, is_stream_ordered)?))
        });
        Sites::build(&self.stacks, &allocating).with_opaque_pools(opaque)
    }

    pub(super) fn finish(mut self, header: &Header) -> Result<Trace> {
        if self.stretch.start.is_none() {
            self.begin_stretch(self.now().t);
        }
        let freed = self.teardown.take().map(|teardown| teardown.count(&mut self.memory));
        for slot in freed.unwrap_or_default() {
            self.block_mut(slot).set(Flag::FreedInTeardown, true);
        }
        for slot in self.memory.live_slots().collect::<Vec<_>>() {
            self.close_life(slot);
        }
        let mut accounts = std::mem::take(&mut self.memory.accounts);
        accounts.take_peaks();
        self.usages.finish(&accounts);
        self.health.unknown_frees = self.memory.unknown_frees;
        self.health.missed_frees = self.memory.missed_frees;
        let sites = self.sites();
        let mut blocks = self.spill.unwrap_or_default();
        blocks.finish().context(SPILL_TROUBLE)?;

        let usages = self.usages.rows();
        let (start, (first, last)) =
            (self.stretch.start.unwrap_or_default(), self.stretch.work.unwrap_or_default());
        let end = Point { seq: self.memory.now.seq + 1, ..self.memory.now };
        let run = Allocations {
            usages,
            blocks: &blocks,
            stacks: &self.stacks,
            sites: &sites,
            passes: &self.passes,
            first,
            last,
            end,
            fold: self.fold.as_ref(),
            refused: &self.refused,
        };
        let steps = self.loops.finish(&run).context(SPILL_TROUBLE)?;
        let fold = self.fold.filter(|_| self.stretch.from == 0);
        Ok(Trace {
            header: header.clone(),
            process: ProcessId::of(header),
            coverage: Coverage { detail_from: fold.as_ref().map(|it| it.end().t), ..self.coverage },
            start,
            end,
            last_work: last,
            usage_sites: usages.iter().map(|usage| sites.of(usage.stack)).collect(),
            accounts,
            pool_frameworks: self.pool_frameworks,
            totals: self.totals,
            usages: self.usages,
            kernels: self.kernels,
            scopes: self.scopes,
            stacks: self.stacks,
            sites,
            shapes: self.shapes,
            layers: self.layers,
            passes: self.passes,
            steps,
            censuses: censuses::finished(self.censuses),
            health: self.health,
            refused: self.refused,
            refused_at: self.refused_at,
            fold,
            is_cut: self.stretch.until != u64::MAX,
            blocks,
            has_slept: self.sleepers.any_ever,
        })
    }
}

impl Trace {
    /// Most of the peak is in pools whose blocks cannot be seen.
    pub fn is_mostly_opaque(&self) -> bool {
        let sees_tensors = self.accounts.have_pools();
        let is_opaque = |usage: &&Usage| {
            self.sites.is_opaque_pool(usage.stack)
                || !sees_tensors && self.stacks.tags(usage.stack).framework_pool
        };
        let add = |sum: u64, usage: &Usage| sum.saturating_add(usage.at_peak.bytes);
        let rows = self.usages.rows().iter().filter(|usage| usage.at_peak.bytes > 0);
        rows.clone().filter(is_opaque).fold(0, add) > rows.fold(0, add) / 2
    }

    /// The site of a block that has an account.
    #[inline]
    pub fn site_of(&self, block: &Block) -> SiteId {
        self.usage_sites[self.usages.row_of(block)]
    }

    /// The part of the run that is known in full, as in "36.7 ms (step 744) to 50.7 ms".
    pub fn stretch_in_words(&self) -> String {
        let (from, to) = (Duration(self.start.t), Duration(self.end.t));
        match self.steps.of(self.start.seq) {
            0 => format!("{from} to {to}"),
            step => format!("{from} (step {step}) to {to}"),
        }
    }

    /// Each site of each account once, and for each row of `usages` the index of its own.
    pub fn site_index(&self) -> (Vec<(Account, SiteId)>, Vec<usize>) {
        let (mut sites, mut index) = (Vec::new(), BTreeMap::new());
        let rows = self.usages.rows().iter().zip(&self.usage_sites).map(|(usage, &site)| {
            *index.entry((usage.account, site)).or_insert_with_key(|&key| {
                sites.push(key);
                sites.len() - 1
            })
        });
        let rows = rows.collect();
        (sites, rows)
    }

    /// The step that a record is in, counting one that never finished. `None` before any loop.
    pub fn step_at(&self, seq: u64) -> Option<u64> {
        Some(self.steps.of(seq)).filter(|&step| step > 0)
    }

    /// The step that a record is in. `None` outside the loop, and in a folded part, whose steps are
    /// only spread evenly over it.
    pub fn exact_step(&self, seq: u64) -> Option<u64> {
        let is_folded = self.fold.as_ref().is_some_and(|fold| seq < fold.end().seq);
        Some(self.steps.of(seq)).filter(|step| !is_folded && (1..=self.steps.last).contains(step))
    }

    /// The first request that failed over these records.
    pub fn first_refusal(&self, from: u64, until: u64) -> Option<u64> {
        let next = self.refused_at.get(self.refused_at.partition_point(|&seq| seq < from));
        next.copied().filter(|&seq| seq < until)
    }

    /// Where the last step began that had ended by this record. The first has set-up in it.
    pub fn last_whole_step(&self, seq: u64) -> Option<u64> {
        let step = self.steps.of(seq).checked_sub(1).filter(|&step| step > 1)?;
        Some(self.steps.span(step)?.start.seq)
    }

    /// Where the totals begin: `start`, or the process's own start if a fold precedes it.
    pub fn origin(&self) -> Point {
        if self.fold.is_some() { Point::default() } else { self.start }
    }

    pub fn by_site(&self) -> BTreeMap<(Account, SiteId), SiteUsage> {
        let mut sites = BTreeMap::<_, SiteUsage>::new();
        for (usage, &site) in self.usages.rows().iter().zip(&self.usage_sites) {
            if !usage.has_blocks() {
                continue;
            }
            let total = sites.entry((usage.account, site)).or_default();
            total.allocated += usage.allocated;
            total.live += usage.live;
            total.at_peak += usage.at_peak;
            total.api_ns = total.api_ns.saturating_add(usage.api_ns);
            let weight = (usage.at_peak.bytes, usage.allocated.bytes);
            if weight >= total.weight {
                (total.stack, total.weight) = (usage.stack, weight);
            }
        }
        sites
    }

    /// Every block that lived during the stretch, segments too, in allocation order. A tensor that
    /// slept comes once for each stretch in which it had memory.
    pub fn each_block(&self, visit: impl FnMut(&Block)) -> Result<()> {
        self.each_block_after(self.start, None, visit)
    }

    /// The same with those that a fold has kept: all that were live at a peak.
    pub fn each_known_block(&self, visit: impl FnMut(&Block)) -> Result<()> {
        self.each_block_after(self.origin(), None, visit)
    }

    /// Those of them that are live at one record. It costs far less than a whole pass.
    pub fn each_live_at(&self, seq: u64, mut visit: impl FnMut(&Block)) -> Result<()> {
        self.each_block_after(self.origin(), Some(seq), |block| {
            if block.is_live_at(seq) {
                visit(block);
            }
        })
    }

    fn each_block_after(
        &self,
        start: Point,
        moment: Option<u64>,
        mut visit: impl FnMut(&Block),
    ) -> Result<()> {
        let in_stretch = |block: &Block| {
            let first_stretch;
            let block = if block.is_tensor_that_slept() {
                first_stretch = block.until_first_sleep();
                let Some(block) = &first_stretch else { return };
                block
            } else {
                block
            };
            if block.died.seq > start.seq {
                visit(block);
            }
        };
        self.blocks.each_for(moment, in_stretch).context(SPILL_TROUBLE)
    }

    /// The same as the program holds them: a tensor that slept comes once, with its whole life.
    pub fn each_allocation(&self, mut visit: impl FnMut(&Block)) -> Result<()> {
        let in_stretch = |block: &Block| match block.is_tensor_that_slept() {
            _ if block.died.seq <= self.start.seq || block.has(Flag::Woken) => {}
            true => visit(&block.through_its_sleeps()),
            false => visit(block),
        };
        self.blocks.each(in_stretch).context(SPILL_TROUBLE)
    }
}
