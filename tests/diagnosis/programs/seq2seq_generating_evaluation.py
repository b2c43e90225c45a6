"""Seq2SeqTrainer trains T5, and generates at each evaluation.
Healthy: a KV cache grows with each token, and goes when its batch is done."""

import itertools

import torch
from accelerate import Accelerator
from transformers import (
    Seq2SeqTrainer,
    Seq2SeqTrainingArguments,
    T5Config,
    T5ForConditionalGeneration,
)

LENGTH = 24
config = T5Config(d_model=1024, d_ff=4096, num_heads=16, num_layers=2, decoder_start_token_id=0)
with torch.device("cuda"):
    model = T5ForConditionalGeneration(config)

# For the simulator, where the stop flag and the sizes that are read from the device are all 0.
ticks = itertools.cycle(range(LENGTH - 1, -1, -1))
model._has_unfinished_sequences = lambda *args, **kwargs: next(ticks) > 0
Accelerator.pad_across_processes = lambda self, tensor, **kwargs: tensor

row = {"input_ids": torch.full((256,), 5), "labels": torch.full((LENGTH,), 5)}
arguments = Seq2SeqTrainingArguments(
    output_dir="output",
    report_to="none",
    save_strategy="no",
    disable_tqdm=True,
    per_device_train_batch_size=16,
    per_device_eval_batch_size=32,
    num_train_epochs=3,
    eval_strategy="epoch",
    predict_with_generate=True,
    generation_max_length=LENGTH,
)
trainer = Seq2SeqTrainer(
    model,
    arguments,
    train_dataset=[row] * 80,
    eval_dataset=[row] * 96,
    compute_metrics=lambda result: {"length": result.predictions.shape[1]},
)
trainer.train()
