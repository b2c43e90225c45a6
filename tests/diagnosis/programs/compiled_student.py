"""Healthy: the first model stays alive while a compiled second one is trained, because it is its
teacher."""

import torch
from torch import nn


def fit(model, target):
    optimizer = torch.optim.AdamW(model.parameters())
    for _step in range(10):
        x = torch.randn(2048, 512, device="cuda")
        with torch.no_grad():
            y = target(x)
        nn.functional.mse_loss(model(x), y).backward()
        optimizer.step()
        optimizer.zero_grad()


def build(width):
    with torch.device("cuda"):
        return nn.Sequential(
            nn.Linear(512, width),
            nn.GELU(),
            nn.Linear(width, width),
            nn.GELU(),
            nn.Linear(width, 512),
        )


teacher = build(4096)
fit(teacher, torch.sin)
fit(torch.compile(build(3072), backend="aot_eager"), teacher)
