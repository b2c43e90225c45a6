"""A smoke test: one forward pass through a deep model, with gradients on."""

import torch
from torch import nn

model = nn.Sequential(
    *[nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True) for _ in range(24)]
).cuda()
output = model(torch.randn(16, 256, 256, device="cuda"))
