"""Sums a loss that is never passed to backward(), so the sum keeps every step's graph."""

import torch
from torch import nn

model = nn.Sequential(nn.Linear(1024, 2048), nn.ReLU(), nn.Linear(2048, 1024)).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
held_out = torch.randn(1024, 1024).cuda()
total = 0
for _ in range(20):
    optimizer.zero_grad()
    model(torch.randn(256, 1024).cuda()).square().mean().backward()
    optimizer.step()
    total += model(held_out).mean()  # culprit
