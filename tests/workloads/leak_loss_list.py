"""Keeps losses in lists. The training loss (after backward) leaks one small block a step;
the validation loss (no backward, no no_grad) keeps its whole graph of activations."""

import sys

import torch
from torch import nn

model = nn.Sequential(
    nn.Linear(1024, 2048), nn.ReLU(), nn.Linear(2048, 2048), nn.ReLU(), nn.Linear(2048, 10)
).cuda()
optimizer = torch.optim.Adam(model.parameters())
train_losses, val_losses = [], []
for step in range(int(sys.argv[1]) if len(sys.argv) > 1 else 20):
    x = torch.randn(512, 1024).cuda()
    y = torch.randint(10, (512,)).cuda()
    optimizer.zero_grad()
    loss = nn.functional.cross_entropy(model(x), y)
    loss.backward()
    optimizer.step()
    train_losses.append(loss)
    before = torch.cuda.memory_allocated()
    val_losses.append(nn.functional.cross_entropy(model(x), y))
    if step % 5 == 4:
        after = torch.cuda.memory_allocated()
        print(f"step {step}: allocated={after} (+{after - before} by validation)")
