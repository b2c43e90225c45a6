"""Keeps each validation loss with its graph. With an argument, it keeps only the number."""

import sys

import torch
from torch import nn

is_fixed = len(sys.argv) > 1
model = nn.Sequential(nn.Linear(64, 2048), nn.ReLU(), nn.Linear(2048, 8)).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
batch = torch.randn(1024, 64, device="cuda")
losses = []
for _ in range(20):
    optimizer.zero_grad()
    model(batch).sum().backward()
    optimizer.step()
    losses.append(model(batch).sum())  # fault
    if is_fixed:
        losses[-1] = losses[-1].item()
print(torch.cuda.max_memory_allocated())
