//! The fix for each cause, in the terms of the library that the program uses.
//!
//! `tests/diagnosis/test_advice.py` applies every row to the real library.

use super::libraries::Within;
use crate::frameworks::advice::Topic::{self, *};

const ANY: Within = Within::empty();

const TRAINER_PREDICTIONS: &str = "Trainer gathers every batch's predictions on the device. Set \
    `eval_accumulation_steps=1` to move them to the host, or pass `preprocess_logits_for_metrics` \
    to reduce them first.";
const UNRESET_METRIC: &str = "A torchmetrics metric such as AUROC keeps every batch that `update()` \
    gives it. Call its `reset()` at the end of each epoch, or build it with `compute_on_cpu=True`.";

/// Of a topic's rows, the first whose conditions all hold is the advice.
#[rustfmt::skip]
const ROWS: &[(Topic, Within, &str)] = &[
    (KeptGraphs, ANY, "«A result that is stored or summed» keeps each pass's autograd graph. Keep \
        `loss.item()` or `output.detach()` in its place, or run these passes under `torch.no_grad()`. \
        A recurrent state needs `.detach()` between steps."),
    (RetainedGraphs, ANY, "Each step's autograd graph outlives its backward pass. `.detach()` the \
        state that goes from one step to the next, and drop `retain_graph=True`."),
    (KeptKvCaches, ANY, "«Something, such as a `past_key_values` that is stored,» keeps each \
        request's KV cache. Drop it when the request ends, or keep only the latest few."),
    (KeptModels, ANY, "Each model outlives its turn, because «something, such as a list of \
        results, a callback or an `lru_cache` on one of its methods,» still refers to it. Drop that \
        reference. To keep a model, move it with `.cpu()`."),
    (KeptWeightCopies, ANY, "Each copy of the weights stays on the device, in «a list or the \
        like». Keep only the best one, or copy to the host: `{k: v.detach().cpu() for k, v in model.state_dict().items()}`."),
    (KeptGradients, ANY, "«Something» keeps each step's gradient. Keep `grad.norm().item()` or \
        `grad.cpu()` in its place."),
    (KeptPinned, ANY, "Something keeps each step's pinned tensor. Drop it once it is copied, or keep \
        a pageable copy. PyTorch rounds each pinned tensor up to a power of two, and keeps freed ones \
        for reuse."),
    (KeptByHook, ANY, "This module has hooks. If a forward hook stores its output, store \
        `output.detach().cpu()`, clear the store each step, or `remove()` the hook."),
    (MadeByMetric, Within::TORCHMETRICS, UNRESET_METRIC),
    (KeptByMetric, Within::BESIDE_METRIC, UNRESET_METRIC),
    (KeptByView, ANY, "If only a slice is kept, such as `x[:, 0]`, that view keeps the whole of `x`: \
        `.clone()` it."),
    (KeptResults, Within::TRAINER_EVALUATION, TRAINER_PREDICTIONS),
    (KeptResults, Within::LIGHTNING, "If a list on the module gathers each batch's outputs, append \
        `.detach().cpu()`, and `clear()` it in `on_validation_epoch_end` or `on_train_epoch_end`."),
    (KeptResults, ANY, "Something keeps each of these tensors, such as a list, a dict or a cache. \
        Keep `.detach().cpu()` or `.item()` in its place, or bound the container."),
    (GatheredResults, Within::TRAINER_EVALUATION, TRAINER_PREDICTIONS),
    (GatheredResults, ANY, "Gather each batch's result on the host, with `.detach().cpu()`, or reduce \
        it to what the metric needs first."),

    (HeldPlainly, Within::TRAINER_EVALUATION, TRAINER_PREDICTIONS),
    (HeldPlainly, ANY, "«Something» keeps each of these tensors. Store `.detach().cpu()` or `.item()` \
        there instead, or remove each entry once it has been used."),
    (HeldAsViews, ANY, "«Something» keeps small views, and each view keeps the whole tensor that it \
        was cut from. Store a `.clone()` of each."),
    (HeldByHook, ANY, "A hook keeps them, in «its closure». `remove()` the hook once it has done its \
        work, or have it store `.detach().cpu()`."),
    (HeldByCache, ANY, "The `lru_cache` of «a function» keeps each call's result and arguments, `self` \
        included. Call its `cache_clear()` after each turn, or remove the decorator."),
    (HeldByMetric, ANY, "«Its state» belongs to a metric, which keeps every batch that `update()` gives \
        it. Call its `reset()` at the end of each epoch, or build it with `compute_on_cpu=True`."),
    (HeldByTraceback, ANY, "«Something» keeps exceptions, and a traceback keeps the locals of every \
        frame that it passed through. Keep `str(error)` in the exception's place."),
    (HeldByGarbage, ANY, "Nothing refers to these objects but they themselves, so they wait for Python's \
        collector. Break the cycle, with `weakref` for the link back, or call `gc.collect()` each turn."),
    (HeldByQueue, ANY, "Give «the `deque`» a lower `maxlen`, or store `.cpu()` copies in it."),

    (Concatenated, Within::TRAINER_EVALUATION, TRAINER_PREDICTIONS),
    (Concatenated, ANY, "`torch.cat` in a loop copies all that it has gathered at each turn, and holds \
        it twice meanwhile. Collect the pieces in a list with `.detach().cpu()` and join them once, or \
        keep only the latest."),
    (LongKvCache, Within::GENERATE, "The KV cache grows with each token of each sequence. Give \
        `generate` a lower `max_new_tokens`, or fewer sequences at once."),
    (LongKvCache, ANY, "The KV cache grows with each token of each sequence. Run fewer sequences at \
        once, or keep only the latest tokens."),

    (LoadedCheckpoint, Within::SAFETENSORS, "The loaded file stays on the device beside the model. \
        Give `load_file` `device=\"cpu\"`: `load_state_dict` copies from there."),
    (LoadedCheckpoint, ANY, "The loaded checkpoint stays on the device beside the model. Give \
        `torch.load` `map_location=\"cpu\"`: `load_state_dict` copies from there."),
    (Traceback, ANY, "The traceback of «the earlier error» holds the failed attempt's tensors. Retry \
        after the `except` block has ended, and keep only `str(error)`."),
    (RetiredModel, ANY, "An earlier model is still on the device. Before the next is built, drop it \
        with its optimizer, or move it with `.cpu()`."),

    (NeedlessGraph, ANY, "Gradients are on, so autograd keeps every layer's activations, though \
        nothing here trains. Run this under `torch.no_grad()` or `torch.inference_mode()`."),
    (TrainingBatch, Within::TRAINER, "Lower `per_device_train_batch_size`, and raise \
        `gradient_accumulation_steps` by the same factor."),
    (TrainingBatch, Within::LIGHTNING, "Lower the DataLoader's `batch_size`, and raise the Trainer's \
        `accumulate_grad_batches` by the same factor."),
    (TrainingBatch, ANY, "Use a smaller batch. To train on as many samples, call `backward()` on several before \
        each `optimizer.step()`."),
    (Checkpointing, Within::TRAINER.union(Within::NO_CHECKPOINTS), "Set \
        `gradient_checkpointing=True`, so that backward computes most of them again."),
    (Checkpointing, Within::TRANSFORMERS.union(Within::NO_CHECKPOINTS), "Call \
        `model.gradient_checkpointing_enable()`, so that backward computes most of them again."),
    (Checkpointing, Within::NO_CHECKPOINTS, "Call each block of layers through \
        `torch.utils.checkpoint`, so that backward computes most of them again."),
    (InferenceBatch, Within::TRAINER_EVALUATION, "Lower `per_device_eval_batch_size`."),
    (InferenceBatch, ANY, "Run a smaller batch through the model, one piece after another."),
    (OptimizerState, Within::TRAINER, "Set `optim=\"adafactor\"`, whose state is small, or train \
        fewer parameters, as LoRA does."),
    (OptimizerState, ANY, "Use an optimizer with less state, such as `torch.optim.Adafactor` or SGD, \
        or train fewer parameters, as LoRA does."),
    (OptimizerTemporaries, ANY, "The optimizer makes a copy of all the parameters' size in each step. \
        Build it with `fused=True` or `foreach=False`."),
    (WideParameters, ANY, "They are float32. Build or load the model with `dtype=torch.bfloat16`, \
        which halves them."),

    (StreamForEachCall, ANY, "Make one `torch.cuda.Stream()` before the loop, and reuse it."),
    (DeferredFrees, ANY, "Drop the `record_stream`. Instead, call `wait_stream(side)` on the \
        tensor's own stream before the tensor is freed."),
];

pub(super) fn find(topic: Topic, within: Within) -> Option<&'static str> {
    let fits = |(own, needs, _): &&(Topic, Within, &str)| *own == topic && within.contains(*needs);
    ROWS.iter().find(fits).map(|&(.., words)| words)
}
