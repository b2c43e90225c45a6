"""Keeps each step's gradient, to plot it later."""

import torch
from torch import nn

model = nn.Linear(1024, 1024).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
history = []
for _ in range(16):
    optimizer.zero_grad()
    model(torch.randn(64, 1024).cuda()).sum().backward()  # culprit
    optimizer.step()
    history.append(model.weight.grad)
