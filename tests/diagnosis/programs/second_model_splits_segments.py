"""Trains a small model on large batches, and then loads a large one to score with.
The fault: each of its weights splits a cached segment, and no free piece is left large enough."""

import os
import sys

import torch
from torch import nn

if "fixed" in sys.argv:
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"


def train_proposer():
    with torch.device("cuda"):
        layers = [nn.Sequential(nn.Linear(512, 512), nn.Tanh()) for _ in range(4)]
    model = nn.Sequential(*layers)
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(8):
        model(torch.randn(250_000, 512, device="cuda")).sum().backward()
        optimizer.step()
        optimizer.zero_grad()
    return model


proposer = train_proposer()
scorer = nn.Sequential(*[nn.Linear(8192, 8192, device="cuda") for _ in range(7)])
with torch.no_grad():
    for _ in range(8):
        candidates = proposer(torch.randn(16 * 12_000, 512, device="cuda"))
        candidates = candidates.view(-1, 8192)
        print(scorer(candidates).mean().item())
        del candidates
