"""A correct loop (zero_grad after step) drives a ModuleList from a plain function, and dies in its
first forward pass."""

import torch
from torch import nn

ups = nn.ModuleList(nn.Linear(256, 1024) for _ in range(20)).cuda()
downs = nn.ModuleList(nn.Linear(1024, 256) for _ in range(20)).cuda()
optimizer = torch.optim.AdamW([*ups.parameters(), *downs.parameters()])


def run(x):
    for up, down in zip(ups, downs):
        x = x + down(nn.functional.gelu(up(x)))
    return x


for _step in range(20):
    loss = run(torch.randn(48, 256, 256, device="cuda")).square().mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
