"""A finder doubles the batch until it fails, and keeps the error. Training then dies at a size that
had fitted."""

import torch
from torch import nn

net = nn.Sequential(*[m for _ in range(8) for m in (nn.Linear(1024, 1024), nn.GELU())]).cuda()
optimizer = torch.optim.SGD(net.parameters(), lr=0.1)


def step(rows):
    optimizer.zero_grad()
    hidden = net(torch.randn(rows, 1024, device="cuda"))
    hidden.square().mean().backward()
    optimizer.step()


def search():
    rows = 512
    while True:
        try:
            step(2 * rows)
        except torch.OutOfMemoryError as error:
            return rows, error
        rows *= 2


rows, reason = search()
torch.cuda.empty_cache()
print("batch", rows, "since", str(reason)[:18], flush=True)
for _ in range(10):
    step(rows)
