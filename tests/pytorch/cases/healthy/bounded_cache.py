"""A queue of recent features, which is full after half of the run."""

import collections

import torch
from torch import nn

model = nn.Sequential(nn.Linear(1024, 2048), nn.ReLU(), nn.Linear(2048, 1024)).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
recent = collections.deque(maxlen=20)
for _ in range(40):
    optimizer.zero_grad()
    features = model(torch.randn(1024, 1024, device="cuda"))
    loss = sum((features * old).mean() for old in list(recent)[-2:]) + features.mean()
    loss.backward()
    optimizer.step()
    recent.append(features.detach().clone())
