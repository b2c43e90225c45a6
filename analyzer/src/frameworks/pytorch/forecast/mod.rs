//! Answers a `Question` with the model of the allocator, once that reproduces the run.

mod actions;
mod changes;
mod fit;
mod laws;
mod pairing;
mod private_pools;
mod reductions;
mod rerun;
mod runner;
mod script;

use std::collections::BTreeSet;

use anyhow::Result;

use self::rerun::rerun;
use self::runner::Outcome;
use self::script::Script;
use super::allocator::{Card, Model, Settings};
use crate::base::units::{Bytes, MIB, counted, percent, share};
use crate::frameworks::forecast::{Forecast, Outlook, Question, Scenario};
use crate::frameworks::{Change, Workload};
use crate::measure::pools::{DevicePool, PoolWatch};
use crate::replay::{Account, Trace};
pub(crate) use fit::{SizedRun, fit};
pub(crate) use reductions::Reductions;

/// Past this error on the recorded settings, the model's other answers are not to be relied on.
const MAX_ERROR: f64 = 0.05;
/// A setting that only lowers the peak must lower it by both of these to be worth a change.
const MIN_SAVING: (f64, u64) = (0.05, 32 * MIB);

const USUAL: [&str; 7] = [
    "expandable_segments:True",
    "",
    "max_split_size_mb:128",
    "max_split_size_mb:512",
    "roundup_power2_divisions:4",
    "roundup_power2_divisions:16",
    "garbage_collection_threshold:0.8",
];

pub(super) fn forecast(
    trace: &Trace,
    (watch, workload): (&PoolWatch, Option<&Workload>),
    which: DevicePool,
    question: &Question,
) -> Result<Option<Forecast>> {
    let dev = which.dev;
    let Some(pool) = trace.accounts.pool(dev, which.id) else {
        return Ok(None);
    };
    let conf = recorded_conf(trace);
    let parsed = Settings::recorded(&conf);
    let settings = parsed.as_ref().cloned().unwrap_or_default();
    let recorded_card = card(trace, watch, which, &settings);
    let card = recorded_card.resized(question.capacity);

    let mut confs = vec![conf.clone()];
    let others = question
        .alloc_conf
        .clone()
        .map_or_else(|| usual(&settings, card, question.is_quick), |it| vec![it]);
    confs.extend(
        others.into_iter().filter(|other| other.parse().ok().as_ref() != parsed.as_ref().ok()),
    );
    let all: Result<Vec<_>> = confs[1..].iter().map(|conf| conf.parse()).collect();
    let all = [vec![settings.clone()], all?].concat();
    let workload = workload.filter(|_| !question.changes.is_empty());
    let is_changed = workload.is_some();
    // The first checks the model. With changes, the others play a script.
    let mut models = vec![Model::new(settings, recorded_card)];
    let first_scenario = usize::from(card != recorded_card || is_changed);
    let others = all.iter().skip(1 - first_scenario).filter(|_| !is_changed);
    models.extend(others.map(|settings| Model::new(settings.clone(), card)));
    let mut outcomes = rerun(trace, which, watch, models)?;
    let (mut assumptions, mut categories, mut is_partial) = Default::default();
    if let Some(workload) = workload {
        let mut script = Script::of(trace, which, watch, workload)?;
        assumptions = changes::apply(&mut script, &question.changes, trace)?;
        let (score, sizes) = (script.score(), script.sizes());
        outcomes.extend(all.iter().map(|it| script.play_through(&score, &sizes, it, card)));
        let answer = &outcomes[if question.alloc_conf.is_some() { all.len() } else { 1 }];
        categories = script.categories(&score, &sizes, answer).into_iter().collect();
        is_partial = script.failure.is_some();
    }

    let fatal = watch.events.failures.fatal_on(dev).filter(|failure| failure.size.is_some());
    let check = outcomes[0];
    let distance = check.stats.peak_reserved.abs_diff(pool.peak_reserved);
    let model_error = (pool.peak_reserved > 0).then(|| share(distance, pool.peak_reserved));
    let doubt = match (&parsed, model_error, check.failure, fatal) {
        (Err(why), ..) => Some(format!("The model cannot follow the recorded settings: {why}")),
        (_, Some(error), ..) if error > MAX_ERROR => {
            Some(format!("The model's error is over {}", percent(MAX_ERROR)))
        }
        (_, _, Some(_), None) => {
            Some("On the recorded settings the model runs out of memory and the run did not".into())
        }
        (_, _, None, Some(_)) => {
            Some("On the recorded settings the run ran out of memory and the model does not".into())
        }
        _ => None,
    };
    // A card of unknown size holds at least what the run had.
    let can_tell = |it: &Outcome| {
        doubt.is_none()
            && (!is_partial || it.failure.is_some())
            && (card.total.is_some()
                || it.stats.peak_reserved <= pool.peak_reserved.max(check.stats.peak_reserved))
    };
    let scenario = |(conf, outcome)| Scenario::new(conf, outcome, can_tell(outcome), trace);
    let mut scenarios: Vec<_> =
        confs.into_iter().zip(&outcomes[first_scenario..]).map(scenario).collect();
    let baseline = scenarios[0].clone();
    let answer =
        scenarios.last().filter(|_| question.alloc_conf.is_some()).unwrap_or(&baseline).clone();
    scenarios.sort_by_key(Scenario::rank);
    let best =
        scenarios.iter().find(|it| doubt.is_none() && !is_partial && it.improves_on(&baseline));

    let mut forecast = Forecast {
        variable: "PYTORCH_CUDA_ALLOC_CONF",
        device: dev,
        capacity_bytes: card.total,
        overhead_bytes: card.overhead,
        recorded_alloc_conf: conf,
        recorded_peak_reserved_bytes: pool.peak_reserved,
        died: fatal.is_some(),
        model_error,
        trusted: doubt.is_none(),
        answer,
        recommended: best.map(|best| best.alloc_conf.clone()),
        scenarios,
        changes: question.changes.iter().map(Change::to_string).collect(),
        categories,
        recorded_peak_in_use_bytes: trace.accounts.in_use(Account::Device(dev)).peak,
        notes: Vec::from_iter(doubt.map(|doubt| format!("{doubt}, so it gives no verdict."))),
    };
    forecast.notes.extend::<Vec<_>>(assumptions);
    forecast.notes.extend(other_pools(trace));
    forecast.add_notes(trace, watch, card, !is_changed || is_partial);
    Ok(Some(forecast))
}

fn other_pools(trace: &Trace) -> Option<String> {
    let why = crate::frameworks::without_a_model(trace)?;
    Some(format!("Only PyTorch's pool is replayed: {why}, so that takes what it took in the run."))
}

pub(super) fn outlooks(
    trace: &Trace,
    (watch, workload): (&PoolWatch, &Workload),
    pool: DevicePool,
    changes: &[Change],
) -> Result<Vec<Option<Outlook>>> {
    let settings = Settings::recorded(&recorded_conf(trace)).unwrap_or_default();
    let (recorded, card) =
        (Script::of(trace, pool, watch, workload)?, card(trace, watch, pool, &settings));
    let outlook = |&change: &Change| {
        let mut script = recorded.clone();
        changes::apply(&mut script, &[change], trace).ok().filter(|_| card.total.is_some())?;
        let outcome = script.play_through(&script.score(), &script.sizes(), &settings, card);
        let (is_whole, fits) = (script.failure.is_none(), outcome.failure.is_none());
        Some(Outlook { peak_in_use_bytes: outcome.peak_in_use.0, is_whole, fits })
    };
    Ok(changes.iter().map(outlook).collect())
}

impl Forecast {
    fn add_notes(&mut self, trace: &Trace, watch: &PoolWatch, card: Card, stops_short: bool) {
        let events = watch.events.of(self.device);
        let failures = watch.events.failures.on(self.device);
        let survived: u64 =
            failures.map(|failure| failure.count - u64::from(!failure.survived)).sum();
        let asked = Settings::recorded(&self.answer.alloc_conf).unwrap_or_default();
        let confs = [&self.recorded_alloc_conf, &self.answer.alloc_conf];
        let left_out: BTreeSet<_> =
            confs.into_iter().flat_map(|conf| Settings::unmodelled_keys(conf)).collect();
        let has_limit = card.limit.is_some() || asked.memory_fraction.is_some();
        let notes = [
            (!left_out.is_empty()).then(|| format!("The model leaves out {}, and follows the other settings.", Vec::from_iter(left_out).join(", "))),
            (self.died && stops_short).then(|| "The run died, so only its requests up to and including the failed one are known. Later ones may need more.".into()),
            (!self.died && trace.health.ending.is_none()).then(|| "The log stops before the run's end, so only the requests up to then are known.".into()),
            (survived > 0).then(|| format!("The program caught {} and went on. Such a request does not count against a fit.", counted(survived, "out-of-memory error"))),
            (trace.start.seq > 0).then(|| format!("The replay covers only {}. It starts from the pool as it was then, so a whole run may go better or worse under other settings.", trace.stretch_in_words())),
            card.total.is_none().then(|| "The input does not give the card's size. Pass --capacity for a verdict on anything that needs more than the run had.".into()),
            trace.coverage.is_snapshot().then(|| "A snapshot shows neither the context's memory nor other libraries'.".into()),
            (!trace.coverage.is_snapshot() && events.unrecorded.is_none() && card.overhead == 0).then(|| "The context's own memory was not measured. Leave a few hundred MiB for it.".into()),
            card.limit.map(|limit| format!("The program limited its pool, as set_per_process_memory_fraction does. The model keeps a limit of {}, the most that the pool reached.", Bytes(limit))),
            (asked.gc_threshold.is_some() && !has_limit).then(|| "garbage_collection_threshold does nothing without a per_process_memory_fraction below 1.".into()),
        ];
        self.notes.extend(notes.into_iter().flatten());
    }
}

impl Scenario {
    fn new(alloc_conf: String, outcome: &Outcome, can_tell: bool, trace: &Trace) -> Self {
        let Outcome { stats, failure, peak_in_use } = *outcome;
        Self {
            alloc_conf,
            fits: can_tell.then_some(failure.is_none()),
            peak_reserved_bytes: stats.peak_reserved,
            peak_allocated_bytes: stats.peak_allocated,
            peak_in_use_bytes: peak_in_use.0,
            misses: stats.misses,
            retries: stats.retries,
            failed_request_bytes: failure.map(|(_, size)| size),
            failed_step: failure.and_then(|(seq, _)| trace.step_at(seq)),
            failed_at: failure.map(|(seq, _)| seq),
        }
    }

    /// Lower is better: lasting longer, then stalling less, then reserving less.
    fn rank(&self) -> impl Ord + use<> {
        (
            std::cmp::Reverse(self.failed_at.unwrap_or(u64::MAX)),
            self.retries,
            self.peak_reserved_bytes,
        )
    }

    fn improves_on(&self, baseline: &Self) -> bool {
        let saving = baseline.peak_reserved_bytes.saturating_sub(self.peak_reserved_bytes);
        let saves =
            saving >= MIN_SAVING.1 && share(saving, baseline.peak_reserved_bytes) >= MIN_SAVING.0;
        let stalls_less = baseline.retries > 0 && 2 * self.retries <= baseline.retries;
        let is_better = stalls_less || (saves && self.retries <= baseline.retries);
        self.failed_at.is_none() && (baseline.failed_at.is_some() || is_better)
    }
}

/// A recorded limit is the program's own choice, so every candidate keeps it.
fn usual(recorded: &Settings, card: Card, is_quick: bool) -> Vec<String> {
    let with_limit = |conf: &&str| {
        let needs_one = conf.starts_with("garbage") && card.limit.is_none();
        match recorded.memory_fraction.or(needs_one.then_some(0.99)) {
            Some(fraction) if conf.is_empty() => format!("per_process_memory_fraction:{fraction}"),
            Some(fraction) => format!("{conf},per_process_memory_fraction:{fraction}"),
            None => (*conf).to_owned(),
        }
    };
    let can_try = |conf: &&&str| card.total.is_some() || !conf.starts_with("garbage");
    USUAL
        .iter()
        .take(if is_quick { 1 } else { USUAL.len() })
        .filter(can_try)
        .map(with_limit)
        .collect()
}

/// The recorded card. What the driver granted and refused bounds the overhead that readings give.
fn card(trace: &Trace, watch: &PoolWatch, pool: DevicePool, settings: &Settings) -> Card {
    let dev = pool.dev;
    let (events, totals) =
        (watch.events.of(dev), trace.accounts.device(dev).cloned().unwrap_or_default());
    let overhead = events.capacity.map_or(0, |total| {
        let least = events
            .least_refused
            .map_or(0, |refused| total.saturating_add(1).saturating_sub(refused));
        events.unrecorded.unwrap_or(0).min(total.saturating_sub(totals.driver.peak)).max(least)
    });
    let has_hidden_limit = events.hit_own_limit && settings.memory_fraction.is_none();
    Card {
        total: events.capacity,
        overhead,
        limit: totals
            .pools
            .get(&pool.id)
            .filter(|_| has_hidden_limit)
            .map(|pool| pool.peak_reserved),
        descending: watch.stats.of(pool).is_some_and(|stats| stats.is_descending()),
    }
}

/// The allocator's settings in the run: the variable's, then what the program last set.
pub(super) fn recorded_conf(trace: &Trace) -> String {
    let variable = Settings::text_in(&trace.header.env);
    match trace.health.facts.get("alloc_conf").map(String::as_str) {
        None | Some("") => variable.into(),
        Some(later) if variable.is_empty() || later == variable => later.into(),
        Some(later) => format!("{variable},{later}"),
    }
}
