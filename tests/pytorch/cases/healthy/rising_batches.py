"""Data sorted by length, so the batch that the loop holds is larger at every step."""

import torch
from torch import nn

model = nn.Linear(4096, 256).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for rows in range(500, 10000, 500):
    x = torch.randn(rows, 4096, device="cuda")
    optimizer.zero_grad()
    model(x).square().mean().backward()
    optimizer.step()
