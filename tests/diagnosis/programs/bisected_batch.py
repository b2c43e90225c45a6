"""Healthy: a finder bisects the batch through several caught failures, keeps only their text, and
trains."""

import torch
from torch import nn

net = nn.Sequential(*[m for _ in range(8) for m in (nn.Linear(1024, 1024), nn.GELU())]).cuda()
optimizer = torch.optim.Adam(net.parameters())


def step(rows):
    optimizer.zero_grad()
    net(torch.randn(rows, 1024, device="cuda")).square().mean().backward()
    optimizer.step()


failures, low, high = [], 1024, 65536
while high - low > 1024:
    middle = (low + high) // 2
    try:
        step(middle)
        low = middle
    except torch.OutOfMemoryError as error:
        failures.append(str(error))
        high = middle
    optimizer.zero_grad()
    torch.cuda.empty_cache()
for _ in range(12):
    step(int(low * 0.8))
print(low, len(failures))
