//! What to change when a program simply needs more than there is: the levers of its largest parts.

use std::collections::BTreeMap;

use anyhow::Result;
use memtrace_format::StackId;

use crate::base::units::{Bytes, share};
use crate::findings::LeverForecast;
use crate::findings::command::python_command;
use crate::frameworks::forecast::Outlook;
use crate::frameworks::{
    self, Categories, Category, Change, Dtype, Optimizer, Phase, Topic, Workload,
};
use crate::measure::pools::{DevicePool, Failure, PoolWatch};
use crate::replay::{Block, Trace};

/// A part with less of the bytes than this has no lever worth pulling.
const MIN_SHARE: f64 = 0.15;
/// Checkpointing and `no_grad` help when the activations are those of many layers.
const MANY_BLOCKS: u64 = 4;

/// What one lever moves.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    /// All that scales with the batch.
    Activations,
    KvCache,
    OptimizerState,
    OptimizerTemporaries,
    Parameters,
}

#[derive(Clone, Copy, Default)]
struct Held {
    bytes: u64,
    /// Its largest block.
    largest: (u64, StackId),
    /// Those that were made with gradients on.
    graph_bytes: u64,
    float32_bytes: u64,
}

#[derive(Clone)]
pub(super) struct Lever {
    /// Where the memory is that it moves.
    part: String,
    fix: String,
    change: Option<Change>,
    outlook: Option<Outlook>,
}

/// Those of the largest part first. Empty where no framework has any.
pub(super) fn of(
    live: &[Block],
    failure: &Failure,
    trace: &Trace,
    workload: &Workload,
) -> Vec<Lever> {
    let in_optimizer = Categories::is_optimizers(failure.stack, trace);
    let part_of = |category| match category {
        Category::Temporaries if in_optimizer => Some(Part::OptimizerTemporaries),
        Category::Activations | Category::Inputs | Category::Temporaries => Some(Part::Activations),
        Category::KvCache => Some(Part::KvCache),
        Category::OptimizerState => Some(Part::OptimizerState),
        Category::Parameters | Category::Gradients => Some(Part::Parameters),
        _ => None,
    };
    let (mut parts, mut whole) = (BTreeMap::<Part, Held>::new(), failure.size.unwrap_or(0));
    for block in live {
        whole = whole.saturating_add(block.size);
        let category = workload.categories.of(block, trace);
        let Some(part) = part_of(category) else { continue };
        let held = parts.entry(part).or_default();
        let is_float32 = trace.shapes.get(block.shape()).is_some_and(|it| it.dtype == "float32");
        let add =
            |sum: &mut u64, counts: bool| *sum = sum.saturating_add(block.size * u64::from(counts));
        add(&mut held.bytes, true);
        add(
            &mut held.graph_bytes,
            part == Part::Activations && workload.may_be_in_a_graph(block, trace),
        );
        add(&mut held.float32_bytes, is_float32);
        held.largest = held.largest.max((block.size, block.stack()));
    }
    let requested = part_of(Categories::of_request(failure.stack, trace));
    let asked = |part| failure.size.filter(|_| requested == Some(part)).unwrap_or(0);
    parts.extend(requested.filter(|it| !parts.contains_key(it)).map(|it| (it, Held::default())));

    let mut parts: Vec<_> = parts.into_iter().collect();
    parts.retain(|&(part, held)| share(held.bytes.saturating_add(asked(part)), whole) >= MIN_SHARE);
    parts.sort_by_key(|&(part, held)| !held.bytes.saturating_add(asked(part)));
    let phase = workload.phases.at(failure.at.seq);
    let levers = parts.into_iter().flat_map(|(part, held)| {
        let stack = if part == Part::Activations && asked(part) > 0 {
            failure.stack
        } else {
            held.largest.1
        };
        let lead = match asked(part) {
            asked if asked > held.bytes => format!("The request is for {}.", part.words()),
            _ => format!("{} is in {}.", Bytes(held.bytes), part.words()),
        };
        topics(part, held, phase).into_iter().filter_map(move |topic| {
            let fix = frameworks::advice(trace, stack, topic)?;
            Some(Lever { part: lead.clone(), fix, change: change(topic), outlook: None })
        })
    });
    levers.collect()
}

fn change(topic: Topic) -> Option<Change> {
    Some(match topic {
        Topic::TrainingBatch | Topic::InferenceBatch | Topic::LongKvCache => Change::HalfBatch,
        Topic::Checkpointing => Change::Checkpointing,
        Topic::NeedlessGraph => Change::NoGradients,
        Topic::OptimizerState => Change::Optimizer(Optimizer::Adafactor),
        Topic::OptimizerTemporaries => Change::FusedOptimizer,
        Topic::WideParameters => Change::Dtype(Dtype::Bfloat16),
        _ => return None,
    })
}

/// Gives each its forecast, and puts the lowest peak first.
pub(super) fn ranked(
    levers: &[Lever],
    pool: DevicePool,
    trace: &Trace,
    seen: (&PoolWatch, &Workload),
) -> Result<Vec<Lever>> {
    let mut levers = levers.to_vec();
    let changes: Vec<_> = levers.iter().filter_map(|lever| lever.change).collect();
    if !changes.is_empty() {
        let outlooks = frameworks::of_pool(trace, pool.id).outlooks(trace, seen, pool, &changes)?;
        let changing = levers.iter_mut().filter(|lever| lever.change.is_some());
        changing.zip(outlooks).for_each(|(lever, outlook)| lever.outlook = outlook);
    }
    levers.sort_by_key(|lever| lever.outlook.map_or(u64::MAX, |it| it.peak_in_use_bytes));
    Ok(levers)
}

/// The suggestions, and last the command that finds the largest batch.
pub(super) fn words(levers: &[Lever], trace: &Trace) -> Vec<String> {
    let words = levers.iter().enumerate().map(|(at, Lever { part, fix, change, outlook })| {
        let lead = levers[..at].iter().all(|earlier| earlier.part != *part).then(|| part.clone());
        let forecast = change.zip(*outlook).map(|(change, outlook)| {
            let peak = Bytes(outlook.peak_in_use_bytes);
            match (outlook.is_whole, outlook.fits) {
                (true, true) => format!("Forecast for {change}: about {peak}, fits."),
                (true, false) => format!("Forecast for {change}: about {peak}, does not fit."),
                (false, true) => {
                    format!("Forecast for {change}: about {peak} up to the failure, fits that far.")
                }
                (false, false) => format!("Forecast for {change}: at least {peak}, does not fit."),
            }
        });
        Vec::from_iter(lead.into_iter().chain([fix.clone()]).chain(forecast)).join(" ")
    });
    let is_partial = levers.iter().any(|lever| lever.outlook.is_some_and(|it| !it.is_whole));
    let command = levers.iter().any(|lever| lever.outlook.is_some()).then(|| {
        format!(
            "{}To find the largest batch that fits, put `{{}}` where the script takes its batch size, \
             among any other arguments: \
             `memtrace-analyze fit --try 2,4 -- {} {{}}`",
            if is_partial { "The run died partway through a step, so the rest of it is unknown. " } else { "" },
            python_command(trace).unwrap_or_else(|| "COMMAND".into()),
        )
    });
    words.chain(command).collect()
}

pub(super) fn figures(levers: &[Lever]) -> Vec<LeverForecast> {
    let figures = levers.iter().filter_map(|lever| lever.change.zip(lever.outlook));
    let figures = figures.map(|(change, Outlook { peak_in_use_bytes, is_whole, fits })| {
        let fits = (is_whole || !fits).then_some(fits);
        LeverForecast { lever: change.to_string(), peak_in_use_bytes, whole: is_whole, fits }
    });
    figures.collect()
}

fn topics(part: Part, held: Held, phase: Option<Phase>) -> Vec<Topic> {
    let is_deep = held.graph_bytes / MANY_BLOCKS >= held.largest.0.max(1);
    let if_deep = |topic| is_deep.then_some(topic);
    match (part, phase) {
        (Part::Activations, None | Some(Phase::Setup)) => Vec::new(),
        (Part::Activations, Some(Phase::Training)) => {
            [Topic::TrainingBatch].into_iter().chain(if_deep(Topic::Checkpointing)).collect()
        }
        (Part::Activations, _) => {
            if_deep(Topic::NeedlessGraph).into_iter().chain([Topic::InferenceBatch]).collect()
        }
        (Part::KvCache, _) => vec![Topic::LongKvCache],
        (Part::OptimizerState, _) => vec![Topic::OptimizerState],
        (Part::OptimizerTemporaries, _) => vec![Topic::OptimizerTemporaries],
        (Part::Parameters, _) => {
            Vec::from_iter((held.float32_bytes > held.bytes / 2).then_some(Topic::WideParameters))
        }
    }
}

impl Part {
    fn words(self) -> &'static str {
        match self {
            Self::Activations => "activations",
            Self::KvCache => "the KV cache",
            Self::OptimizerState => "optimizer state",
            Self::OptimizerTemporaries => "the optimizer's temporaries",
            Self::Parameters => "the model's parameters, with any gradients",
        }
    }
}
