"""Validation runs without no_grad, and sets the peak."""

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
for _epoch in range(4):
    for _step in range(6):
        model(torch.randn(2048, 1024, device="cuda")).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
    model.eval()
    total = 0
    for _step in range(10):
        total += model(torch.randn(2048, 1024, device="cuda")).square().mean()
    print(float(total.detach()))
    model.train()
