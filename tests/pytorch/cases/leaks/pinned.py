"""Keeps a pinned copy of every batch. PyTorch rounds each 3 MiB up to 4."""

import torch
from torch import nn

model = nn.Linear(1024, 16).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
history = []
for _ in range(16):
    batch = torch.zeros(768, 1024).pin_memory()  # culprit
    history.append(batch)
    optimizer.zero_grad()
    model(batch.cuda(non_blocking=True)).sum().backward()
    optimizer.step()
