//! Gives a model's floating-point tensors another dtype, as `model.to(dtype)` does.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use memtrace_format::StackId;
use rustc_hash::FxHashMap;

use crate::frameworks::pytorch::forecast::script::{Need, Script};
use crate::frameworks::{Category, Dtype};
use crate::replay::Trace;
use crate::symbols::{Origin, source_line};

/// How much of a float32 tensor's bytes its line needs in a 16-bit model, in sixths.
#[derive(Clone, Copy, PartialEq)]
enum Narrowing {
    Half = 3,
    /// A norm that works in float32 keeps that copy of its input, and two narrow results.
    Norm = 4,
    None = 6,
    /// It works in float32, and its result is then copied to the model's dtype.
    CastBack = 9,
}

pub(super) fn convert(script: &mut Script, to: Dtype, trace: &Trace) -> Result<String> {
    let mut bytes = BTreeMap::<Dtype, u128>::new();
    for need in script.needs.iter().filter(|need| need.category == Category::Parameters) {
        // A model may be built in float32 and then converted.
        let weight =
            u128::from(need.size()) * u128::from(need.dies.0.min(trace.end.seq) - need.born.0);
        dtype_of(need).into_iter().for_each(|dtype| *bytes.entry(dtype).or_default() += weight);
    }
    let from = bytes.into_iter().max_by_key(|&(_, bytes)| bytes).map(|(dtype, _)| dtype);
    let from = from.context("the log has no parameters with a dtype of 16 or 32 bits")?;
    if from.bytes() == to.bytes() {
        return Ok(format!("The parameters are {} already, so no size changes.", from.name()));
    }
    let (mut known, has_wide_loss) = (FxHashMap::default(), has_wide_loss(script, trace));
    for need in &mut script.needs {
        let is_the_models = need.category <= Category::OptimizerState && need.shape.is_none();
        if dtype_of(need) != Some(from) && !is_the_models {
            continue;
        }
        let stack = need.facts.stack;
        let sixths = match need.category {
            _ if to == Dtype::Float32 => 12,
            Category::Activations | Category::Temporaries => {
                *known.entry(stack).or_insert_with(|| narrowing(stack, has_wide_loss, trace)) as u64
            }
            _ => Narrowing::Half as u64,
        };
        need.request.size = need.size().saturating_mul(sixths) / 6;
    }
    // Autocast has nothing left to cast.
    let count = script.needs.len();
    script.needs.retain(|need| to == Dtype::Float32 || need.category != Category::AutocastWeights);
    let autocast = match script.needs.len() < count {
        true => " Autocast is turned off: it would keep norms and losses in float32.",
        false => "",
    };
    Ok(format!(
        "The model is converted from {} with `.to(torch.{})`. Its gradients, optimizer state, inputs \
         and activations follow, except where its code asks for float32. The kernels stay the same.{autocast}",
        from.name(),
        to.name()
    ))
}

fn dtype_of(need: &Need) -> Option<Dtype> {
    need.shape.as_ref()?.dtype.parse().ok()
}

/// transformers converts the logits to float32 for its loss.
fn is_in_wide_loss(stack: StackId, trace: &Trace) -> bool {
    let mut files = trace.stacks.python_frames(stack).filter_map(|frame| frame.file.as_deref());
    files.any(|file| file.contains("/transformers/loss/"))
}

fn has_wide_loss(script: &Script, trace: &Trace) -> bool {
    let mut stacks: Vec<_> = script.needs.iter().map(|need| need.facts.stack).collect();
    stacks.sort_unstable();
    stacks.dedup();
    stacks.into_iter().any(|stack| is_in_wide_loss(stack, trace))
}

fn narrowing(stack: StackId, has_wide_loss: bool, trace: &Trace) -> Narrowing {
    if let Some(node) = &trace.sites.get(trace.sites.of(stack)).node {
        let is_of_loss = ["NllLoss", "LogSoftmax"].iter().any(|name| node.starts_with(name));
        return if is_of_loss && has_wide_loss { Narrowing::None } else { Narrowing::Half };
    }
    let own = trace.stacks.python_frames(stack).find(|frame| frame.origin != Origin::Library);
    let line = own.and_then(|frame| source_line(frame, &trace.header)).unwrap_or_default();
    let is_norm = trace
        .stacks
        .tags(stack)
        .module_class
        .is_some_and(|it| it.ends_with("RMSNorm") && &*it != "RMSNorm");
    match (line.contains("float32") || line.contains(".float()"), line.contains(".dtype)")) {
        _ if is_in_wide_loss(stack, trace) => Narrowing::None,
        _ if is_norm => Narrowing::Norm,
        (true, true) => Narrowing::CastBack,
        (true, false) => Narrowing::None,
        _ => Narrowing::Half,
    }
}
