"""A sampling loop that lacks `no_grad`, so that the sample carries every turn's graph."""

import torch
from torch import nn

with torch.device("cuda"):
    denoiser = nn.Sequential(
        nn.Linear(64, 2048), nn.LayerNorm(2048), nn.SiLU(), nn.Linear(2048, 64)
    )


def draw(sample):
    for _ in range(50):
        noise = denoiser(sample)
        sample = (sample - 0.02 * noise) / 0.99
    return sample


draw(torch.randn(4096, 64, device="cuda"))
