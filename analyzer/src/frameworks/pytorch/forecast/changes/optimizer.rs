//! Replaces an optimizer's state and temporaries by another's.

use std::sync::Arc;

use anyhow::{Result, ensure};
use memtrace_format::is_optimizer_step;
use rustc_hash::FxHashMap;

use crate::base::units::{Bytes, counted};
use crate::frameworks::category::Purpose;
use crate::frameworks::pytorch::forecast::script::{NEVER, Need, Script, Tick};
use crate::frameworks::pytorch::purpose::purpose;
use crate::frameworks::{Category, Optimizer};
use crate::replay::{Shape, Trace};

/// bitsandbytes keeps smaller parameters' state in float32, and a float32 scale for each block.
const FEWEST_8_BIT_ITEMS: u64 = 4096;
const ITEMS_OF_AN_8_BIT_BLOCK: u64 = 256;

/// The class of the run's last optimizer, if it is one that is known.
pub(super) fn recorded(trace: &Trace) -> Option<(String, Optimizer)> {
    let scope = trace.scopes.nodes().iter().rfind(|scope| is_optimizer_step(&scope.name))?;
    let class = scope.name.split_once('#')?.1.strip_suffix(".step")?;
    // It needs memory only for its momentum.
    let optimizer = if class == "SGD" { Optimizer::Momentum } else { class.parse().ok()? };
    Some((class.into(), optimizer))
}

pub(super) fn replace(script: &mut Script, optimizer: Optimizer, trace: &Trace) -> Result<String> {
    ensure!(!script.optimizer.is_empty(), "the run has no `optimizer.step()` to change");
    script.needs.retain(|need| !need.is_optimizers);
    let is_bucket =
        |need: &Need| purpose(&trace.stacks.frames(need.facts.stack)) == Purpose::GradientBuckets;
    let of = |category| script.needs.iter().filter(move |need| need.category == category);
    let (buckets, gradients): (Vec<_>, Vec<_>) =
        of(Category::Gradients).partition(|it| is_bucket(it));
    let parameters: Vec<_> = of(Category::Parameters).collect();

    let (mut added, mut most) = (Vec::new(), (0, 0));
    // For each size of parameter, when each one's state dies.
    let mut states = FxHashMap::<u64, Vec<Tick>>::default();
    for &(start, end) in &script.optimizer {
        let at = |place: u32| (end.min(script.failure.as_ref().map_or(end, |it| it.born.0)), place);
        let own = updated(&gradients, &buckets, start, at(0));
        states.values_mut().for_each(|deaths| deaths.retain(|&death| death > at(0)));
        let mut counts = FxHashMap::<u64, usize>::default();
        for (place, gradient) in (0..).step_by(2).zip(&own) {
            let (size, count) = (gradient.size(), counts.entry(gradient.size()).or_default());
            let deaths = states.entry(size).or_default();
            if deaths.len() <= *count {
                let mut alike =
                    parameters.iter().filter(|it| it.size() == size && it.is_live_at(at(0)));
                let dies = alike.nth(*count).map_or(NEVER, |parameter| parameter.dies);
                // A second step would have it beside its activations.
                let born = if script.optimizer.len() == 1 { first_pass(trace) } else { at(1) };
                added.extend(state(optimizer, gradient, born..dies));
                deaths.push(dies);
            }
            *count += 1;
            let life = match optimizer {
                Optimizer::Adam | Optimizer::RmsProp => Some(at(2)..at(u32::MAX)),
                // Each parameter's is still there as the next one's is made.
                Optimizer::Adafactor => Some(at(2 + place)..at(5 + place)),
                _ => None,
            };
            let temporary = life.map(|life| gradient.derived("temporary", life));
            added.extend(temporary.map(|it| Need { category: Category::Temporaries, ..it }));
        }
        most = most.max((own.iter().map(|it| it.size()).fold(0, u64::saturating_add), own.len()));
    }
    ensure!(most.1 > 0, "no gradient is live at the run's `optimizer.step()`");
    script.add(added.into_iter().map(|need| Need { is_optimizers: true, ..need }));
    let (bytes, count) = (Bytes(most.0), counted(most.1 as u64, "gradient"));
    Ok(format!("For the run's {count} ({bytes}), the optimizer {}.", habits(optimizer)))
}

fn first_pass(trace: &Trace) -> Tick {
    (trace.passes.all().first().map_or(0, |pass| pass.first - 1), 1)
}

/// The gradients that one call works on, in the order of their parameters.
fn updated<'a>(
    gradients: &[&'a Need],
    buckets: &[&'a Need],
    start: u64,
    end: Tick,
) -> Vec<&'a Need> {
    let live = |all: &[&'a Need]| {
        Vec::from_iter(all.iter().rev().copied().filter(|it| it.is_live_at(end)))
    };
    let mut own =
        Some(live(gradients)).filter(|own| !own.is_empty()).unwrap_or_else(|| live(buckets));
    // Another optimizer's gradients may be live too.
    if own.iter().any(|it| it.last_use >= Some(start)) && own.iter().all(|it| it.dies != NEVER) {
        own.retain(|it| it.last_use >= Some(start));
    }
    own
}

fn state(optimizer: Optimizer, gradient: &Need, life: std::ops::Range<Tick>) -> Vec<Need> {
    let (size, shape) = (gradient.size(), gradient.shape.as_deref());
    let items = shape.map_or(size / 4, Shape::items).max(1);
    let like_it = (size, gradient.shape.clone());
    let flat = |items: u64, width: u64, dtype: &str| {
        (
            items.saturating_mul(width),
            Some(Arc::new(Shape { dims: vec![items], dtype: dtype.into() })),
        )
    };
    let parts = match (optimizer, shape) {
        (Optimizer::Sgd, _) => Vec::new(),
        (Optimizer::Adam | Optimizer::FusedAdam, _) => vec![like_it; 2],
        (Optimizer::Adam8Bit, _) => {
            let (bytes, scales) = match items >= FEWEST_8_BIT_ITEMS {
                true => (items, 4 * items.div_ceil(ITEMS_OF_AN_8_BIT_BLOCK)),
                false => (4 * items, 0),
            };
            [bytes, bytes, scales, scales].map(|bytes| flat(bytes, 1, "uint8")).into()
        }
        (Optimizer::Adafactor, Some(Shape { dims, dtype })) if dims.len() > 1 => {
            let last_two = dims[dims.len() - 2..].iter();
            last_two.map(|&dim| flat(items / dim.max(1), size / items, dtype)).collect()
        }
        _ => vec![like_it],
    };
    let need = |(nth, (size, shape))| {
        let mut need = gradient.derived(("state", nth), life.clone());
        (need.request.size, need.shape, need.category) = (size, shape, Category::OptimizerState);
        need
    };
    parts.into_iter().enumerate().map(need).collect()
}

fn habits(optimizer: Optimizer) -> &'static str {
    match optimizer {
        Optimizer::Sgd => "keeps no state: SGD with no momentum and no weight decay",
        Optimizer::Momentum => "keeps as much again: SGD with momentum",
        Optimizer::Adam => {
            "keeps twice as much, and makes as much again in each step: Adam or AdamW"
        }
        Optimizer::FusedAdam => "keeps twice as much: Adam or AdamW with `fused=True`",
        Optimizer::Adam8Bit => "keeps two bytes an item, as the 8-bit Adam of bitsandbytes does",
        Optimizer::Adafactor => "keeps a row and a column of each: `torch.optim.Adafactor`",
        Optimizer::RmsProp => "keeps as much again, and makes as much in each step: RMSprop",
    }
}
