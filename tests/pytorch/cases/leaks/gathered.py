"""Inference that gathers every output on the GPU, and joins them at the end."""

import torch
from torch import nn

model = nn.Sequential(nn.Linear(1024, 2048), nn.ReLU(), nn.Linear(2048, 1024)).cuda()
outputs = []
with torch.no_grad():
    for _ in range(30):
        outputs.append(model(torch.randn(1024, 1024).cuda()))  # culprit
print(torch.cat(outputs).mean().item())
