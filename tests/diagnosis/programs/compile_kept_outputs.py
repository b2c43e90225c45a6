"""Outputs of a compiled model are kept for a metric; the backend is the first argument."""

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
predictions = []
for _step in range(14):
    output = compiled(torch.randn(4096, 1024, device="cuda"))
    output.square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
    predictions.append(output.detach())
