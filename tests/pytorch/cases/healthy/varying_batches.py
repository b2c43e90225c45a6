"""Batches of random size, then of rising size, as when data is sorted by length."""

import random

import torch
from torch import nn

random.seed(0)
model = nn.Sequential(nn.Linear(1024, 2048), nn.ReLU(), nn.Linear(2048, 1024)).cuda()
optimizer = torch.optim.Adam(model.parameters())
for rows in [*(random.randrange(64, 4096) for _ in range(15)), *range(1000, 16000, 600)]:
    x = torch.randn(rows, 1024, device="cuda")
    optimizer.zero_grad()
    output = model(x)
    output.square().mean().backward()
    optimizer.step()
