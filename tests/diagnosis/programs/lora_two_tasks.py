"""The first task's LoRA model is still alive, and never used again, while the second is trained.
That one dies."""

import torch
from peft import LoraConfig, get_peft_model
from torch import nn


def load():
    with torch.device("cuda"):
        base = nn.Sequential(*[m for _ in range(10) for m in (nn.Linear(4096, 4096), nn.GELU())])
    return get_peft_model(base, LoraConfig(r=8, target_modules=[str(2 * i) for i in range(10)]))


def tune(model):
    optimizer = torch.optim.AdamW(p for p in model.parameters() if p.requires_grad)
    for _step in range(6):
        model(torch.randn(1024, 4096, device="cuda")).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()


summarizer = load()
tune(summarizer)
print("first task done", flush=True)
translator = load()
tune(translator)
