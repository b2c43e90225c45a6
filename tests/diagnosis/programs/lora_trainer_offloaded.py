"""Healthy: LoRA under Trainer with checkpointing; evaluation logits go to the host after each
batch."""

import torch
from accelerate import Accelerator
from peft import LoraConfig, get_peft_model
from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments

with torch.device("cuda"):
    base = LlamaForCausalLM(
        LlamaConfig(
            vocab_size=4000,
            hidden_size=1024,
            intermediate_size=2816,
            num_hidden_layers=2,
            num_attention_heads=8,
            use_cache=False,
        )
    )
model = get_peft_model(
    base, LoraConfig(task_type="CAUSAL_LM", r=16, target_modules=["q_proj", "v_proj"])
)
Accelerator.pad_across_processes = lambda self, tensor, **kwargs: tensor  # simulator only
row = {"input_ids": torch.full((256,), 5), "labels": torch.full((256,), 5)}
args = TrainingArguments(
    output_dir="out",
    report_to="none",
    save_strategy="no",
    disable_tqdm=True,
    max_steps=8,
    per_device_train_batch_size=4,
    per_device_eval_batch_size=2,
    gradient_checkpointing=True,
    eval_strategy="steps",
    eval_steps=4,
    eval_accumulation_steps=1,
)
Trainer(
    model,
    args,
    train_dataset=[row] * 32,
    eval_dataset=[row] * 16,
    compute_metrics=lambda p: {"n": len(p.predictions)},
).train()
