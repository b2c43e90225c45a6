//! The libraries on top of PyTorch, as their frames show them.

use memtrace_format::StackId;

use super::frames::is_in;
use crate::frameworks::phase::Phase;
use crate::replay::Trace;
use crate::symbols::{Frame, Language, source_from, source_mentions};

bitflags::bitflags! {
    /// What a block was made under.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(super) struct Within: u16 {
        const TRANSFORMERS = 1;
        const TRAINER = 1 << 1;
        const TRAINER_EVALUATION = 1 << 2;
        const GENERATE = 1 << 3;
        const LIGHTNING = 1 << 4;
        const SAFETENSORS = 1 << 5;
        /// The program updates a metric of torchmetrics in the same function, or after the call.
        const BESIDE_METRIC = 1 << 6;
        /// No allocation of the run was under activation checkpointing.
        const NO_CHECKPOINTS = 1 << 7;
        const TORCHMETRICS = 1 << 8;
    }
}

/// Whether a Python frame's path has this part.
fn has(frame: &Frame, part: &str) -> bool {
    frame.language == Language::Python
        && frame.file.as_deref().is_some_and(|file| file.replace('\\', "/").contains(part))
}

fn within(frame: &Frame) -> Within {
    let function = frame.function.as_deref().unwrap_or_default();
    let is_trainer = has(frame, "/transformers/trainer.py");
    let is_lightning = has(frame, "/pytorch_lightning/") || has(frame, "/lightning/pytorch/");
    let signs = [
        (Within::TRANSFORMERS, has(frame, "/transformers/")),
        (Within::TRAINER, is_trainer),
        (Within::TRAINER_EVALUATION, is_trainer && function == "evaluation_loop"),
        (Within::GENERATE, has(frame, "/transformers/generation/")),
        (Within::LIGHTNING, is_lightning),
        (Within::TORCHMETRICS, has(frame, "/torchmetrics/")),
        (Within::SAFETENSORS, has(frame, "/safetensors/")),
    ];
    signs.into_iter().filter(|&(_, is_there)| is_there).map(|(sign, _)| sign).collect()
}

impl Within {
    pub fn of(stack: StackId, trace: &Trace) -> Self {
        let stacks = &trace.stacks;
        let mut all: Self = stacks.frames(stack).iter().map(within).collect();
        let function = |stack| stacks.own_frame(stack).map(|frame| (frame.file, frame.function));
        let (own, mut has_checkpoints) = (function(stack), false);
        for other in stacks.ids().filter(|&other| stacks.has_python(other)) {
            let mut frames = stacks.python_frames(other);
            if frames.clone().any(|frame| within(frame).contains(Self::TORCHMETRICS))
                && function(other) == own
            {
                all |= Self::BESIDE_METRIC;
            }
            has_checkpoints |= frames.any(|frame| is_in(frame, "utils/checkpoint.py"));
        }
        let updates_metric = |frame: &Frame| {
            source_from(frame, &trace.header).iter().any(|line| line.contains(".update("))
                && source_mentions(frame, &trace.header, &["torchmetrics"])
        };
        if stacks.outside_libraries(stack).any(updates_metric) {
            all |= Self::BESIDE_METRIC;
        }
        all.set(Self::NO_CHECKPOINTS, !has_checkpoints);
        all
    }
}

/// The innermost telling frame decides: an evaluation may generate, and runs inside `train()`.
pub(super) fn phase(frames: &[Frame]) -> Option<Phase> {
    let mut python = frames.iter().filter(|frame| frame.language == Language::Python);
    python.find_map(|frame| match frame.function.as_deref()? {
        "generate" if has(frame, "/transformers/generation/") => Some(Phase::Generation),
        "__call__" if has(frame, "/diffusers/pipelines/") => Some(Phase::Generation),
        "evaluation_loop" | "_evaluation_step" | "_predict_step" => Some(Phase::Evaluation),
        "training_step" => Some(Phase::Training),
        _ => None,
    })
}
