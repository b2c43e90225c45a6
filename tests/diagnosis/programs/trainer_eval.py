"""Trainer, bf16, accumulation, evaluation with the logits reduced first."""

import tempfile

import torch
from accelerate import Accelerator
from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments

config = LlamaConfig(
    vocab_size=32000,
    hidden_size=1024,
    intermediate_size=2816,
    num_hidden_layers=2,
    num_attention_heads=8,
    pad_token_id=1,
)
with torch.device("cuda"):
    model = LlamaForCausalLM(config)
# It reads sizes back from the device, which on the simulator are 0.
Accelerator.pad_across_processes = lambda self, tensor, **kwargs: tensor
row = {"input_ids": torch.full((512,), 5), "labels": torch.full((512,), 5)}
quiet = {
    "output_dir": tempfile.mkdtemp(),
    "report_to": "none",
    "save_strategy": "no",
    "disable_tqdm": True,
    "per_device_train_batch_size": 4,
    "per_device_eval_batch_size": 4,
}
args = TrainingArguments(
    **quiet,
    max_steps=12,
    bf16=True,
    gradient_accumulation_steps=2,
    eval_strategy="steps",
    eval_steps=4,
)
trainer = Trainer(
    model,
    args,
    train_dataset=[row] * 96,
    eval_dataset=[row] * 24,
    compute_metrics=lambda p: {"n": len(p.predictions)},
    preprocess_logits_for_metrics=lambda logits, labels: logits.argmax(-1),
)
trainer.train()
