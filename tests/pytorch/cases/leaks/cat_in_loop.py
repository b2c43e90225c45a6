"""Gathers features by concatenating onto one tensor."""

import torch
from torch import nn

model = nn.Sequential(nn.Linear(1024, 2048), nn.ReLU(), nn.Linear(2048, 1024)).cuda()
features = torch.empty(0, 1024, device="cuda")
with torch.no_grad():
    for _ in range(30):
        batch = model(torch.randn(1024, 1024).cuda())
        features = torch.cat([features, batch])  # culprit
