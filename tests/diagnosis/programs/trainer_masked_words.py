"""Trainer gathers a masked language model's evaluation logits on the device. They set the peak, and
nothing fails."""

import torch
from accelerate import Accelerator
from transformers import BertConfig, BertForMaskedLM, Trainer, TrainingArguments

with torch.device("cuda"):
    model = BertForMaskedLM(
        BertConfig(
            vocab_size=8000,
            hidden_size=128,
            num_hidden_layers=2,
            num_attention_heads=2,
            intermediate_size=512,
        )
    )
Accelerator.pad_across_processes = lambda self, tensor, **kwargs: tensor  # simulator only
row = {"input_ids": torch.full((128,), 5), "labels": torch.full((128,), 5)}
args = TrainingArguments(
    output_dir="out",
    report_to="none",
    save_strategy="no",
    disable_tqdm=True,
    max_steps=8,
    per_device_train_batch_size=4,
    per_device_eval_batch_size=4,
)
trainer = Trainer(
    model,
    args,
    train_dataset=[row] * 32,
    eval_dataset=[row] * 120,
    compute_metrics=lambda p: {"n": len(p.predictions)},
)
trainer.train()
trainer.evaluate()
