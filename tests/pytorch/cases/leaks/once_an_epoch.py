"""Keeps a copy of the weights after each epoch, so most steps add nothing."""

import torch
from torch import nn

model = nn.Sequential(nn.Linear(1024, 2048), nn.ReLU(), nn.Linear(2048, 1024)).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
checkpoints = []
for _epoch in range(5):
    for _ in range(30):
        optimizer.zero_grad()
        model(torch.randn(8, 1024).cuda()).sum().backward()
        optimizer.step()
    checkpoints.append([weight.detach().clone() for weight in model.parameters()])  # culprit
