"""Gradients accumulate over eight batches for each optimizer step."""

import torch
from torch import nn

model = nn.Sequential(nn.Linear(1024, 2048), nn.ReLU(), nn.Linear(2048, 1024)).cuda()
optimizer = torch.optim.AdamW(model.parameters())
for batch in range(84):
    (model(torch.randn(2048, 1024, device="cuda")).square().mean() / 8).backward()
    if batch % 8 == 7:
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
