//! What to change when a program simply needs more than there is: the levers of its largest parts.

use std::collections::BTreeMap;

use memtrace_format::StackId;

use crate::base::units::{Bytes, share};
use crate::frameworks::{self, Categories, Category, Phase, Topic, Workload};
use crate::measure::pools::Failure;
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

/// The best first. Empty where no framework has any.
pub(super) fn of(
    live: &[Block],
    failure: &Failure,
    trace: &Trace,
    workload: &Workload,
) -> Vec<String> {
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
        let topics = topics(part, held, phase).into_iter();
        let mut fixes: Vec<_> =
            topics.flat_map(|it| frameworks::advice(trace, stack, it)).collect();
        let lead = match asked(part) {
            asked if asked > held.bytes => format!("The request is for {}.", part.words()),
            _ => format!("{} is in {}.", Bytes(held.bytes), part.words()),
        };
        fixes.iter_mut().take(1).for_each(|first| *first = format!("{lead} {first}"));
        fixes
    });
    levers.collect()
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
