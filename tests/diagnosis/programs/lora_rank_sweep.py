"""Tries several LoRA ranks and rates, each on a new copy of the base model.
The fault: each trial's result holds its model, until the card is full."""

import itertools
import sys

import torch
from peft import LoraConfig, get_peft_model
from transformers import RobertaConfig, RobertaForMaskedLM

config = RobertaConfig(hidden_size=1024, num_attention_heads=16, num_hidden_layers=2)


def run_trial(rank, rate):
    with torch.device("cuda"):
        base = RobertaForMaskedLM(config)
    model = get_peft_model(base, LoraConfig(r=rank, target_modules=["query", "value"]))
    optimizer = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad], lr=rate)
    for _ in range(5):
        tokens = torch.randint(5, 1000, (4, 128)).cuda()
        loss = model(input_ids=tokens, labels=tokens).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    return {"rank": rank, "rate": rate, "loss": loss.item(), "model": model}


results = []
for rank, rate in itertools.product((4, 8, 16, 32), (1e-4, 3e-4, 1e-3)):
    results.append(run_trial(rank, rate))
    if "fixed" in sys.argv:
        del results[-1]["model"]
print(min(results, key=lambda result: result["loss"])["rank"])
