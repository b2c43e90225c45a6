"""Keeps a calibration set for the whole run. With an argument, it deletes it after use."""

import sys

import torch
from torch import nn

model = nn.Sequential(nn.Linear(64, 4096), nn.ReLU(), nn.Linear(4096, 8)).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
calibration = torch.randn(4096, 6144, device="cuda")  # fault
scale = calibration.mean().item()
if len(sys.argv) > 1:
    del calibration
for _ in range(6):
    optimizer.zero_grad()
    model(torch.randn(2048, 64, device="cuda")).sum().backward()
    optimizer.step()
print(torch.cuda.max_memory_allocated())
