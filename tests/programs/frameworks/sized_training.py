"""Three steps of a convolutional network, at the batch size in the argument. Exits with 3 if it
runs out of memory."""

import sys

import torch
from torch import nn

stages = [nn.Sequential(nn.Conv2d(width, 64, 3, padding=1), nn.GELU()) for width in (3, 64, 64, 64)]
model = nn.Sequential(*stages, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10)).cuda()
optimizer = torch.optim.AdamW(model.parameters())
try:
    for _ in range(3):
        model(torch.randn(int(sys.argv[1]), 3, 96, 96, device="cuda")).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
except torch.OutOfMemoryError:
    print("out of memory")
    sys.exit(3)
