"""A caught OOM halves the batch, and training goes on (RIG_CAPACITY_MB=81920)."""

import torch
from torch import nn


def build():
    with torch.device("cuda"):
        return nn.Sequential(
            *[
                nn.Sequential(
                    nn.LayerNorm(1024), nn.Linear(1024, 4096), nn.GELU(), nn.Linear(4096, 1024)
                )
                for _ in range(4)
            ]
        )


model = build()
optimizer = torch.optim.AdamW(model.parameters())


def train(batch):
    for _step in range(10):
        model(torch.randn(batch, 1024, 1024, device="cuda")).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()


batch = 1024
while True:
    try:
        train(batch)
        break
    except torch.OutOfMemoryError:
        batch //= 2
    torch.cuda.empty_cache()
print("batch", batch)
