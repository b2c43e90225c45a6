"""A long run whose peak is in its third step."""

import torch
from torch import nn

model = nn.Sequential(nn.Linear(1024, 4096, False), nn.ReLU(), nn.Linear(4096, 1024, False)).cuda()
optimizer = torch.optim.Adam(model.parameters())
for step in range(1, 301):
    optimizer.zero_grad()
    model(torch.zeros(16384 if step == 3 else 64, 1024).cuda()).sum().backward()
    optimizer.step()
