//! Infers the main loop of a program that states none, from the allocations that recur.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;

use memtrace_format::StackId;
use rustc_hash::FxHashMap;

use super::folded::join_windows;
use super::spill::Spill;
use super::steps::{StepSource, Steps};
use super::{Block, Flag, Fold, Passes, Point, Usage};
use crate::symbols::{Marks, Sites, Stacks};

/// An allocation must recur this often for the loop to be inferred from it.
pub(super) const MIN_RECURRENCES: u64 = 4;
/// Each costs a pass over the blocks.
const MOST_LOOPS_TRIED: usize = 4;

/// What the loop is inferred from.
pub(super) struct Allocations<'a> {
    pub usages: &'a [Usage],
    pub blocks: &'a Spill,
    pub stacks: &'a Stacks,
    pub sites: &'a Sites,
    pub passes: &'a Passes,
    /// The stacks of the requests that failed.
    pub refused: &'a [StackId],
    /// The first and last allocation or op.
    pub first: Point,
    pub last: Point,
    pub end: Point,
    pub fold: Option<&'a Fold>,
}

/// Which native allocations count as one that recurs.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Alike {
    Stacks,
    /// The turns of an unrolled loop share only their source lines.
    Lines,
    /// In a stripped program they share only the site, as calls of a helper do too.
    Sites,
}

struct Recurrence {
    rows: Vec<usize>,
    count: u64,
    first: Point,
    last: Point,
}

impl Allocations<'_> {
    pub fn infer(&self) -> io::Result<Steps> {
        let tries = [Alike::Stacks, Alike::Lines, Alike::Sites].into_iter();
        let rarest = tries.filter_map(|alike| self.rarest(alike).transpose()).next().transpose()?;
        let Some(rarest) = rarest else { return Ok(Steps::default()) };
        let site = self.sites.get(self.sites.of(self.usages[rarest.rows[0]].stack));
        let mut steps = Steps::recording(StepSource::Allocation(site.label.clone()));
        let begins_a_step = |block: &Block| {
            block.account().is_some()
                && !block.has(Flag::Woken)
                && rarest.rows.contains(&(block.usage as usize))
        };
        // If a fold has kept all these blocks, as it does a leak's, no step need be estimated.
        let mut kept = 0;
        if self.fold.is_some() {
            self.blocks.each(|block| kept += u64::from(begins_a_step(block)))?;
        }
        let fold = self.fold.filter(|_| kept != rarest.count);
        self.blocks.each(|block| {
            if begins_a_step(block) && !(fold.is_some() && block.has(Flag::BornInFold)) {
                steps.begin(block.born);
            }
        })?;
        if let Some(fold) = fold {
            let (folded, mut counts) = (rarest.count.saturating_sub(steps.last), Vec::new());
            for &row in &rarest.rows {
                join_windows(&mut counts, fold.counts(row).iter().copied(), u64::saturating_add);
            }
            // Those that the log does not place in a window are taken to be warm-up.
            let placed = counts.iter().fold(0, |sum: u64, &count| sum.saturating_add(count));
            let (first, unplaced) = (rarest.first.t, folded.saturating_sub(placed));
            let until = if placed == 0 { fold.end().t } else { first };
            let stretches =
                [vec![(unplaced, first, until)], fold.stretches(counts, first)].concat();
            steps.prepend(&stretches, fold.end(), &fold.clock);
        }
        steps.end = self.end;
        Ok(steps)
    }

    /// Of nested loops the outer one recurs least.
    fn rarest(&self, alike: Alike) -> io::Result<Option<Recurrence>> {
        let first = self.usages.iter().map(|usage| usage.first).fold(self.first, Point::min);
        let mut steady = self.recurrences(alike);
        steady.retain(|recurrence| {
            recurrence.count >= MIN_RECURRENCES
                && covers_half(recurrence.first, recurrence.last, first, self.last)
                && !self.follows_layers(recurrence)
        });
        // A few turns of an outer loop say less than those of the loop inside it.
        steady.sort_by_key(|it| (it.count == MIN_RECURRENCES, it.count, it.first));
        for recurrence in steady.into_iter().take(MOST_LOOPS_TRIED) {
            let is_a_loop = alike != Alike::Sites || self.frees_between(&recurrence)?;
            if is_a_loop && !self.only_builds(&recurrence)? {
                return Ok(Some(recurrence));
            }
        }
        Ok(None)
    }

    /// Whether its blocks are of one size, and each is freed before the next is made.
    fn frees_between(&self, recurrence: &Recurrence) -> io::Result<bool> {
        let (mut last, mut holds) = (None::<(u64, Point)>, true);
        self.blocks.each(|block| {
            if recurrence.rows.contains(&(block.usage as usize)) {
                let before = last.replace((block.size, block.died));
                holds &= before.is_none_or(|(size, died)| size == block.size && died < block.born);
            }
        })?;
        Ok(holds)
    }

    /// Whether it recurs with the layers or the parameters of a model, and not with its calls.
    fn follows_layers(&self, recurrence: &Recurrence) -> bool {
        let stack = self.usages[recurrence.rows[0]].stack;
        let has_mark = |mark| self.stacks.has_python(stack) && self.stacks.has_mark(stack, mark);
        let known = recurrence.rows.iter().filter_map(|&row| self.passes.follows_layers(row));
        let is_backward = self.sites.get(self.sites.of(stack)).node.is_some();
        known.max().unwrap_or(is_backward || has_mark(Marks::COPIES_WEIGHTS | Marks::EACH_LAYER))
    }

    /// A loop builds something if the program goes on after it, and it works on no older block and
    /// has no temporaries but those of its own line.
    fn only_builds(&self, Recurrence { rows, first, last, .. }: &Recurrence) -> io::Result<bool> {
        let site_of = |usage: &Usage| self.sites.of(usage.stack);
        let owning = self.usages.iter().filter(|usage| usage.has_blocks());
        let is_new =
            |&stack: &StackId| owning.clone().all(|it| site_of(it) != self.sites.of(stack));
        // Then no later use can show what the blocks were for, so temporaries prove nothing.
        let fails_after = self.refused.iter().any(is_new);
        let goes_on = fails_after || owning.clone().any(|usage| usage.first > *last);
        if !goes_on || self.fold.is_some() || self.passes.round_of(last.seq) > 1 {
            return Ok(false);
        }
        let (own, mut works) = (site_of(&self.usages[rows[0]]), false);
        self.blocks.each(|block| {
            let (first_use, last_use) = (block.first_use(), block.last_use());
            works |= match block.account() {
                None => false,
                Some(_) if block.born < *first && block.died > *last => {
                    first_use.is_some_and(|at| at < *last) && last_use > Some(*first)
                }
                Some(_) if fails_after || block.born > *last => false,
                Some(_) if block.died < *last => {
                    block.died > *first && site_of(&self.usages[block.usage as usize]) != own
                }
                Some(_) => first_use != last_use && last_use < Some(*last),
            };
        })?;
        Ok(!works)
    }

    /// One for each stack. The interpreter changes its own frames as it specialises hot code, so
    /// Python stacks that read the same are one.
    fn recurrences(&self, alike: Alike) -> Vec<Recurrence> {
        let mut recurrences: Vec<Recurrence> = Vec::new();
        let mut known = FxHashMap::default();
        for (row, usage) in self.usages.iter().enumerate() {
            let is_a_pools = self.sites.is_opaque_pool(usage.stack);
            if usage.allocated.blocks == 0 || usage.stack == StackId::NONE || is_a_pools {
                continue;
            }
            let mut index = recurrences.len();
            let is_python = self.stacks.has_python(usage.stack);
            if is_python || alike != Alike::Stacks {
                let mut frames = self.stacks.frames(usage.stack).to_vec();
                for frame in frames.iter_mut().filter(|frame| !is_python && frame.line.is_some()) {
                    frame.offset = None;
                }
                let site = self.sites.get(self.sites.of(usage.stack)).frame.as_ref();
                if let Some(site) = site.filter(|it| alike == Alike::Sites && it.line.is_none()) {
                    frames = vec![site.clone()];
                }
                // A run may have a million stacks, so a hash stands for the frames.
                let frames = BuildHasherDefault::<DefaultHasher>::default().hash_one(frames);
                index = *known.entry((frames, usage.account)).or_insert(index);
            }
            if index == recurrences.len() {
                let (first, last) = (usage.first, usage.last);
                recurrences.push(Recurrence { rows: Vec::new(), count: 0, first, last });
            }
            let recurrence = &mut recurrences[index];
            recurrence.rows.push(row);
            recurrence.count += usage.allocated.blocks;
            recurrence.last = recurrence.last.max(usage.last);
        }
        recurrences
    }
}

pub(super) fn covers_half(from: Point, to: Point, first: Point, last: Point) -> bool {
    2 * to.seq.saturating_sub(from.seq) >= last.seq.saturating_sub(first.seq)
}
