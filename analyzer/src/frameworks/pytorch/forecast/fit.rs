//! The largest size at which a program fits, from runs of it at smaller ones.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use super::pairing::{Sample, Scaling};
use super::reductions::{Processors, Reductions};
use super::script::{Score, Script};
use super::{card, changes, recorded_conf};
use crate::base::units::{Bytes, Count, MIB, percent};
use crate::frameworks::forecast::{AtSize, DeviceFit, Question};
use crate::frameworks::pytorch::allocator::{Card, Model, Settings};
use crate::frameworks::{Change, Workload};
use crate::measure::pools::{DevicePool, PoolWatch};
use crate::replay::Trace;

/// What a context takes where the log does not say.
const USUAL_CONTEXT: u64 = 600 * MIB;
/// One part in this many of the card is left unused, since the driver's addresses are a guess.
const MARGIN: u64 = 500;
/// The same after a change that is only estimated.
const MARGIN_FOR_ESTIMATES: u64 = 25;
/// Each round of the search plays about this many needs.
const NEEDS_A_ROUND: usize = 4_000_000;
const SPREAD: u64 = 32;
const LARGEST_SIZE: u64 = 1 << 32;

/// All that `fit` needs of one device in one run.
pub(crate) struct SizedRun {
    sample: Sample,
    device: u32,
    card: Card,
    has_context: bool,
    conf: String,
    processors: Processors,
    assumptions: Vec<String>,
}

impl SizedRun {
    pub fn new(
        size: u64,
        trace: &Trace,
        pool: DevicePool,
        (watch, workload, reductions): (&PoolWatch, &Workload, &Reductions),
        question: &Question,
    ) -> Result<Self> {
        let (conf, processors) = (recorded_conf(trace), Processors::of(pool.dev, trace));
        let mut script = Script::of(trace, pool, watch, workload)?;
        reductions.mark(&mut script, processors);
        let mut assumptions = match script.failure.is_some() {
            true => Vec::new(),
            false => changes::apply(&mut script, &question.changes, trace)?,
        };
        assumptions.extend(super::other_pools(trace));
        let label = |stack| (stack, trace.sites.get(trace.sites.of(stack)).label.clone());
        let stacks: BTreeSet<_> = script.needs.iter().map(|need| need.facts.stack).collect();
        Ok(Self {
            sample: Sample { size, script, labels: stacks.into_iter().map(label).collect() },
            device: pool.dev,
            card: card(trace, watch, pool, &Settings::recorded(&conf)?),
            has_context: watch.events.of(pool.dev).unrecorded.is_some(),
            conf,
            processors,
            assumptions,
        })
    }

    pub fn has_died(&self) -> bool {
        self.sample.script.failure.is_some()
    }
}

struct Search<'a> {
    script: &'a Script,
    score: Score,
    scaling: Scaling,
    card: Card,
}

/// `runs` are those of one device, in rising size.
pub(crate) fn fit(
    runs: Vec<SizedRun>,
    question: &Question,
    size: Option<u64>,
) -> Result<DeviceFit> {
    let (died, mut runs): (Vec<_>, Vec<_>) = runs.into_iter().partition(SizedRun::has_died);
    let died: Vec<_> = died.iter().map(|run| Count(run.sample.size).to_string()).collect();
    let left_out =
        format!("ran out of memory at {}, and so shows only part of a step", died.join(" and "));
    ensure!(
        runs.len() >= 2,
        "two whole runs are needed, but the program {left_out}. Record a smaller size"
    );
    let overhead = runs.iter().map(|run| run.card.overhead).max().unwrap_or(0);
    let last = runs.last_mut().context("there are no runs")?;
    let overhead = if last.has_context { overhead } else { USUAL_CONTEXT };
    let card = Card { overhead, ..last.card.resized(question.capacity) };
    let capacity =
        card.total.context("the input does not give the card's size: pass --capacity")?;
    let conf = question.alloc_conf.clone().unwrap_or_else(|| last.conf.clone());
    let (settings, mut notes) = (Settings::recorded(&conf)?, std::mem::take(&mut last.assumptions));
    let (device, processors, has_context) = (last.device, last.processors, last.has_context);

    let samples: Vec<_> = runs.into_iter().map(|run| run.sample).collect();
    let scaling = Scaling::of(&samples, processors).context("the runs do not pair up")?;
    let recorded: Vec<_> = samples.iter().map(|sample| sample.size).collect();
    let script = &samples[samples.len() - 1].script;
    let is_estimate = question.changes.iter().any(|it| !matches!(it, Change::Optimizer(_)));
    let margin = capacity / if is_estimate { MARGIN_FOR_ESTIMATES } else { MARGIN };
    let card = Card { overhead: overhead.saturating_add(margin), ..card };
    let search = Search { script, score: script.score(), scaling, card };
    let largest = search.largest(&settings)?;
    let mut expandable = settings.clone();
    let could_expand = !std::mem::replace(&mut expandable.expandable, true);

    let shown = recorded.iter().copied().chain([largest / 2, largest, largest + 1]).chain(size);
    let shown: BTreeSet<_> = shown.filter(|&size| size > 0).collect();
    let at_size = |size| search.at_size(size, &settings, recorded.contains(&size));
    let most_recorded = recorded[recorded.len() - 1];
    let remarks = [
        is_estimate.then(|| format!("{} of the card is left unused, for the error of that.", Bytes(margin))),
        (!died.is_empty()).then(|| format!("The program {left_out}. That is left out.")),
        (search.scaling.unpaired > 0.01).then(|| format!("{} of the bytes are only in the largest run. They are taken to grow as tensors of their shape do, or else with the size.", percent(search.scaling.unpaired))),
        (largest / 10 > most_recorded).then(|| format!("That is over ten times the largest recorded size. A run at {} would make it surer.", Count(largest / 2))),
        script.is_excerpt.then(|| "The largest run is long, so only the part around its peak is replayed.".into()),
        (!has_context).then(|| format!("The context's own memory was not measured, so {} is left for it.", Bytes(USUAL_CONTEXT))),
        Some("Each tensor's dims follow the size as they do between the runs, and the program takes the same steps. A real card's cuDNN and cuBLAS may pick larger workspaces at a larger size.".into()),
    ];
    notes.extend(remarks.into_iter().flatten());
    Ok(DeviceFit {
        device,
        capacity_bytes: capacity,
        overhead_bytes: overhead,
        alloc_conf: conf,
        largest,
        largest_with_expandable_segments: could_expand
            .then(|| search.largest(&expandable))
            .transpose()?,
        sizes: shown.into_iter().map(at_size).collect(),
        notes,
    })
}

impl Search<'_> {
    fn fails(&self, size: u64, settings: &Settings) -> bool {
        let model = Model::new(settings.clone(), self.card);
        self.script.play(&self.score, &self.scaling.sizes(size), model).failure.is_some()
    }

    /// A size can fail between two that fit. So all are tried, or if they are too many, those just
    /// below the lowest failure and a spread of the rest.
    fn largest(&self, settings: &Settings) -> Result<u64> {
        let mut doubling = std::iter::successors(Some(1), |size| Some(2 * size))
            .take_while(|&it| it <= LARGEST_SIZE);
        let failure = doubling.find(|&size| self.fails(size, settings));
        let mut lowest = failure.context("next to nothing grows with the size: every size fits")?;
        let (mut tried, dense) =
            (BTreeSet::new(), (NEEDS_A_ROUND / self.script.needs.len().max(1)).max(16) as u64);
        // Bisection finds some edge quickly, and there is none that matters above it.
        let mut fitting = lowest / 2;
        while fitting + 1 < lowest {
            let middle = fitting.midpoint(lowest);
            *if self.fails(middle, settings) { &mut lowest } else { &mut fitting } = middle;
        }
        loop {
            let spread = (1..SPREAD).map(|part| lowest * part / SPREAD);
            let sizes = (lowest.saturating_sub(dense)..lowest).chain(spread);
            let sizes: Vec<_> = sizes.filter(|&size| size > 0 && tried.insert(size)).collect();
            match sizes.into_par_iter().filter(|&size| self.fails(size, settings)).min() {
                Some(size) => lowest = size,
                None => return Ok(lowest - 1),
            }
        }
    }

    fn at_size(&self, size: u64, settings: &Settings, recorded: bool) -> AtSize {
        let sizes = self.scaling.sizes(size);
        let outcome = self.script.play_through(&self.score, &sizes, settings, self.card);
        AtSize {
            size,
            recorded,
            fits: outcome.failure.is_none(),
            peak_in_use_bytes: outcome.peak_in_use.0,
            peak_reserved_bytes: outcome.stats.peak_reserved,
            categories: self.script.categories(&self.score, &sizes, &outcome).into_iter().collect(),
        }
    }
}
