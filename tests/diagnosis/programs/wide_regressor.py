"""The weights fit and the batch is tiny, but the gradients do not fit: it dies in the first
backward pass."""

import torch
from torch import nn

with torch.device("cuda"):
    net = nn.Sequential(*[m for _ in range(10) for m in (nn.Linear(4096, 4096), nn.Tanh())])
optimizer = torch.optim.SGD(net.parameters(), lr=0.01)
for _step in range(10):
    loss = net(torch.randn(8, 4096, device="cuda")).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
