//! A run's requests held in memory, so that they can be changed and played again.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use memtrace_format::StackId;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::actions::{self, Origin};
use super::runner::{Action, Outcome, Runner};
use crate::frameworks::pytorch::allocator::{Card, Model, Request, Settings, Stats};
use crate::frameworks::{Categories, Category, Workload};
use crate::measure::pools::{DevicePool, PoolWatch};
use crate::measure::tensors::Facts;
use crate::replay::{Account, Shape, Trace};

/// Of a longer run, only about this many records around its worst moment are kept.
const MOST_RECORDS: u64 = 600_000;

/// A record, and a place among what a change has added after it.
pub(super) type Tick = (u64, u32);
pub(super) const NEVER: Tick = (u64::MAX, 0);

/// One block's life.
#[derive(Clone, Debug)]
pub(super) struct Need {
    pub request: Request,
    pub born: Tick,
    pub dies: Tick,
    /// As in `Action::Give`.
    pub release: Option<u64>,
    pub last_use: Option<u64>,
    pub category: Category,
    pub facts: Facts,
    pub shape: Option<Arc<Shape>>,
    pub slot: Slot,
    pub is_outside: bool,
    /// An optimizer made it.
    pub is_optimizers: bool,
}

/// What a need is known by in another step, or in another run of the program.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Slot {
    /// A digest of its source lines, operator, layer and dtype.
    pub origin: u64,
    /// Among those of that origin in its step.
    pub nth: u32,
    pub step: u64,
}

#[derive(Clone, Default)]
pub(super) struct Script {
    /// In the order of their births.
    pub needs: Vec<Need>,
    /// What else the pool is asked, with its record.
    pub interludes: Vec<(u64, Action)>,
    /// The first and last record of each such call.
    pub backward: Vec<(u64, u64)>,
    pub optimizer: Vec<(u64, u64)>,
    /// The request that ended the run, while the rest of its step is unknown.
    pub failure: Option<Need>,
    /// It leaves out some of the run.
    pub is_excerpt: bool,
}

/// A script in the order in which it is played.
pub(super) struct Score(Vec<(u64, Cue)>);

#[derive(Clone, Copy)]
enum Cue {
    Birth(usize),
    Death(usize),
    Interlude(usize),
}

impl Need {
    pub fn size(&self) -> u64 {
        self.request.size
    }

    pub fn is_live_at(&self, tick: Tick) -> bool {
        (self.born..self.dies).contains(&tick)
    }

    /// Another like it, which a change has made up. `salt` tells it from others of this one.
    pub fn derived(&self, salt: impl std::hash::Hash, life: Range<Tick>) -> Self {
        let slot = Slot { origin: FxBuildHasher.hash_one((self.slot.origin, salt)), ..self.slot };
        let request = Request { recorded: None, ..self.request };
        Self { request, born: life.start, dies: life.end, slot, release: None, ..self.clone() }
    }
}

/// Gives each need its slot and its shape.
struct Namer<'a> {
    trace: &'a Trace,
    stacks: FxHashMap<StackId, u64>,
    known: FxHashMap<Facts, (u64, Option<Arc<Shape>>)>,
    /// For each origin, its latest slot.
    latest: FxHashMap<u64, Slot>,
}

impl Namer<'_> {
    fn name(&mut self, facts: Facts, seq: u64) -> (Slot, Option<Arc<Shape>>) {
        let Self { trace, stacks, known, latest } = self;
        let (origin, shape) = known.entry(facts).or_insert_with(|| {
            let stack = *stacks.entry(facts.stack).or_insert_with(|| digest(facts.stack, trace));
            let shape = trace.shapes.get(facts.shape);
            let kind = shape.map(|shape| (&shape.dtype, shape.dims.len()));
            let origin = FxBuildHasher.hash_one((stack, trace.layers.path(facts.layer), kind));
            (origin, shape.cloned().map(Arc::new))
        });
        let first = Slot { origin: *origin, nth: 0, step: trace.steps.of(seq) };
        let next = |last: &mut Slot| {
            *last =
                if last.step == first.step { Slot { nth: last.nth + 1, ..first } } else { first }
        };
        (*latest.entry(*origin).and_modify(next).or_insert(first), shape.clone())
    }
}

/// Native frames are left out: they differ with the kernel that a size picks.
fn digest(stack: StackId, trace: &Trace) -> u64 {
    let (stacks, site) = (&trace.stacks, trace.sites.get(trace.sites.of(stack)));
    let lines: Vec<_> = stacks.python_frames(stack).map(|it| (&it.function, it.line)).collect();
    FxBuildHasher.hash_one((lines, stacks.tags(stack).operator, &site.label))
}

impl Script {
    pub fn of(
        trace: &Trace,
        pool: DevicePool,
        watch: &PoolWatch,
        workload: &Workload,
    ) -> Result<Self> {
        let worst = watch.worst_point(pool).map_or(0, |point| point.seq).max(trace.start.seq);
        let from = worst.saturating_sub(MOST_RECORDS * 2 / 3).max(trace.start.seq);
        let window = from..from.saturating_add(MOST_RECORDS);
        let within = |calls: &[(u64, u64)]| {
            calls.iter().copied().filter(|(_, end)| window.contains(end)).collect()
        };
        let mut script = Self {
            backward: within(workload.categories.backward.all()),
            optimizer: within(workload.categories.optimizer.all()),
            is_excerpt: window.start > 0 || window.end < trace.end.seq,
            ..Self::default()
        };
        let (stacks, known, latest) = Default::default();
        let mut namer = Namer { trace, stacks, known, latest };
        let mut by_optimizer = FxHashMap::default();
        let mut need = |request, facts: Facts, seq, category| {
            let ((slot, shape), born) = (namer.name(facts, seq), (seq, 0));
            let (dies, release, last_use, is_outside) = (NEVER, None, None, false);
            let is_optimizers = category == Category::OptimizerState
                || *by_optimizer
                    .entry(facts.stack)
                    .or_insert_with(|| Categories::is_optimizers(facts.stack, trace));
            Need {
                request,
                born,
                dies,
                release,
                last_use,
                category,
                facts,
                shape,
                slot,
                is_outside,
                is_optimizers,
            }
        };
        actions::each(trace, pool, watch, |seq, action, origin| match (action, origin) {
            _ if seq >= window.end => {}
            (Action::Give { .. } | Action::GiveOutside(_), _) => {}
            (_, Origin::Birth(block)) => {
                let is_own = block.account() == Some(Account::Device(pool.dev));
                let category = is_own.then(|| workload.categories.of(block, trace));
                let (request, is_outside) = match action {
                    Action::Take { request, .. } => (request, false),
                    _ => (Request { size: block.size, ..Request::default() }, true),
                };
                let need = Need {
                    dies: if block.died.seq < window.end { (block.died.seq, 0) } else { NEVER },
                    release: watch.events.deferrals.held_until(block),
                    last_use: block.last_use().map(|used| used.seq),
                    is_outside,
                    ..need(request, Facts::of(block), seq, category.unwrap_or(Category::Outside))
                };
                script.needs.extend((block.died.seq > window.start).then_some(need));
            }
            (Action::Attempt { request, is_own, was_caught: false }, Origin::Failure(failure)) => {
                let (stack, (shape, layer)) = (failure.stack, failure.tensor);
                let category = Categories::of_request(stack, trace);
                let need = need(request, Facts { stack, shape, layer }, seq, category);
                let need = Need { dies: (seq, u32::MAX), is_outside: !is_own, ..need };
                script.needs.push(need.clone());
                script.failure = Some(need);
            }
            _ => script.interludes.extend((seq >= window.start).then_some((seq, action))),
        })?;
        // What the error's unwinding freed, the rest of the step would have needed.
        if let Some(Need { born: end, .. }) = script.failure {
            script.needs.retain(|need| need.born <= end);
            let unwound = script.needs.iter_mut().filter(|need| need.dies > end && need.born < end);
            unwound.for_each(|need| need.dies = NEVER);
            script.interludes.retain(|&(seq, _)| seq < end.0);
        }
        Ok(script)
    }

    /// The backward pass that this record is in.
    pub fn backward_at(&self, seq: u64) -> Option<(u64, u64)> {
        let begun = self.backward.partition_point(|&(start, _)| start <= seq);
        self.backward[..begun].last().copied().filter(|&(_, end)| seq <= end)
    }

    pub fn add(&mut self, needs: impl IntoIterator<Item = Need>) {
        self.needs.extend(needs);
        self.needs.sort_by_key(|need| need.born);
    }

    pub fn score(&self) -> Score {
        let needs = self.needs.iter().enumerate();
        // At one tick, what dies makes room first, unless it has only just been born.
        let lives = needs.flat_map(|(at, need)| {
            let death = (need.dies.max(need.born), if need.dies > need.born { 0 } else { 2 });
            [((need.born, 1), Cue::Birth(at)), (death, Cue::Death(at))]
        });
        let interludes = self.interludes.iter().enumerate();
        let interludes = interludes.map(|(at, &(seq, _))| (((seq, 0), 1), Cue::Interlude(at)));
        let mut cues: Vec<_> =
            lives.chain(interludes).filter(|((tick, _), _)| *tick != NEVER).collect();
        cues.sort_by_key(|&(order, _)| order);
        Score(cues.into_iter().map(|(((seq, _), _), cue)| (seq, cue)).collect())
    }

    pub fn sizes(&self) -> Vec<u64> {
        self.needs.iter().map(Need::size).collect()
    }

    /// `sizes` has one for each need.
    pub fn play(&self, score: &Score, sizes: &[u64], model: Model) -> Outcome {
        let mut runner = Runner::new(model);
        for &(seq, cue) in &score.0 {
            let action = match cue {
                Cue::Birth(at) if self.needs[at].is_outside => Action::TakeOutside(sizes[at]),
                Cue::Death(at) if self.needs[at].is_outside => Action::GiveOutside(sizes[at]),
                Cue::Birth(at) => {
                    let request = Request { size: sizes[at], ..self.needs[at].request };
                    Action::Take { id: at as u64, request }
                }
                Cue::Death(at) => Action::Give { id: at as u64, release: self.needs[at].release },
                Cue::Interlude(at) => self.interludes[at].1,
            };
            if !runner.apply(seq, &action) {
                break;
            }
        }
        runner.outcome()
    }

    /// The same, but if it fails on this card, the peaks are those on a card without end.
    pub fn play_through(
        &self,
        score: &Score,
        sizes: &[u64],
        settings: &Settings,
        card: Card,
    ) -> Outcome {
        let play = |card| self.play(score, sizes, Model::new(settings.clone(), card));
        match play(card) {
            Outcome { failure: failure @ Some(_), stats, .. } => {
                let whole = play(Card { total: None, limit: None, ..card });
                Outcome { failure, stats: Stats { retries: stats.retries, ..whole.stats }, ..whole }
            }
            outcome => outcome,
        }
    }

    /// The bytes in use at an outcome's peak, in the order of the categories.
    pub fn categories(
        &self,
        score: &Score,
        sizes: &[u64],
        outcome: &Outcome,
    ) -> Vec<(Category, u64)> {
        let (peak, actions) = outcome.peak_in_use;
        let mut all = Category::ALL.map(|category| (category, 0u64));
        for &(_, cue) in score.0.iter().take(actions + 1) {
            let (Cue::Birth(at) | Cue::Death(at)) = cue else { continue };
            let bytes = &mut all[self.needs[at].category as usize].1;
            *bytes = match cue {
                Cue::Birth(_) => bytes.saturating_add(sizes[at]),
                _ => bytes.saturating_sub(sizes[at]),
            };
        }
        all[Category::Rounding as usize].1 =
            all.iter().fold(peak, |rest, it| rest.saturating_sub(it.1));
        all.into_iter().filter(|&(_, bytes)| bytes > 0).collect()
    }
}
