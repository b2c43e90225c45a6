"""torch.compile; the backend is the first argument, aot_eager by default."""

import sys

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
compiled = torch.compile(model, backend=(sys.argv[1:] or ["aot_eager"])[0])
for _step in range(10):
    loss = compiled(torch.randn(4096, 1024, device="cuda")).square().mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
