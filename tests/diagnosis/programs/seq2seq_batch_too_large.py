"""Seq2SeqTrainer fine-tunes BART on long documents.
The fault: one batch's activations are more than the card holds."""

import sys

import torch
from transformers import (
    BartConfig,
    BartForConditionalGeneration,
    Seq2SeqTrainer,
    Seq2SeqTrainingArguments,
)

config = BartConfig(vocab_size=8000, encoder_layers=4, decoder_layers=2)
with torch.device("cuda"):
    model = BartForConditionalGeneration(config)

batch_size, accumulation = (4, 8) if "fixed" in sys.argv else (32, 1)
row = {"input_ids": torch.full((1024,), 5), "labels": torch.full((128,), 5)}
arguments = Seq2SeqTrainingArguments(
    output_dir="output",
    report_to="none",
    save_strategy="no",
    disable_tqdm=True,
    max_steps=4,
    per_device_train_batch_size=batch_size,
    gradient_accumulation_steps=accumulation,
)
trainer = Seq2SeqTrainer(model, arguments, train_dataset=[row] * 128)
trainer.train()
