"""Activation checkpointing, in both of its forms."""

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

blocks = nn.ModuleList(nn.Sequential(nn.Linear(1024, 1024), nn.GELU()) for _ in range(4)).cuda()
optimizer = torch.optim.Adam(blocks.parameters())
for _ in range(12):
    x = torch.randn(8192, 1024, device="cuda", requires_grad=True)
    for index, block in enumerate(blocks):
        x = checkpoint(block, x, use_reentrant=index % 2 == 0)
    optimizer.zero_grad()
    x.square().mean().backward()
    optimizer.step()
