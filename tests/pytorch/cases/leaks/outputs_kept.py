"""Keeps each step's output for a metric at the end of the epoch."""

import torch
from torch import nn

model = nn.Sequential(nn.Linear(1024, 2048), nn.ReLU(), nn.Linear(2048, 1024)).cuda()
optimizer = torch.optim.Adam(model.parameters())
predictions = []
for _ in range(20):
    optimizer.zero_grad()
    output = model(torch.randn(1024, 1024).cuda())  # culprit
    output.square().mean().backward()
    optimizer.step()
    predictions.append(output)
