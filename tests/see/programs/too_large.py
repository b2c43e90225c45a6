"""A healthy loop whose batch, in its third step, is too large. With `sorted` none is."""

import sys

import torch
from torch import nn

blocks = (nn.Sequential(nn.Linear(1024, 1024), nn.GELU()) for _ in range(8))
model = nn.Sequential(*blocks).cuda()
optimizer = torch.optim.Adam(model.parameters())
for rows in range(2048, 8192, 256) if "sorted" in sys.argv else (2048, 2048, 1 << 15):
    optimizer.zero_grad()
    batch = torch.randn(rows, 1024, device="cuda")
    model(batch).square().mean().backward()
    optimizer.step()
