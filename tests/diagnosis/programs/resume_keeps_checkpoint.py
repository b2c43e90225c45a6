"""Resumes training from a checkpoint that was saved from the device.
The fault: it loads back onto the device and stays there, so the first step does not fit."""

import os
import sys

import torch
from torch import nn


def build():
    with torch.device("cuda"):
        return nn.Sequential(*[nn.Sequential(nn.Linear(4096, 4096), nn.GELU()) for _ in range(4)])


def save_an_earlier_run():
    weights = build().state_dict()
    average = {name: weight.clone() for name, weight in weights.items()}
    torch.save({"model": weights, "average": average, "step": 1000}, "last.pt")


save_an_earlier_run()
torch.cuda.empty_cache()

model = build()
if "fixed" in sys.argv:
    checkpoint = torch.load("last.pt", map_location="cpu")
else:
    checkpoint = torch.load("last.pt")
os.remove("last.pt")
model.load_state_dict(checkpoint["model"])
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
for _ in range(checkpoint["step"], 1012):
    model(torch.randn(512, 4096, device="cuda")).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
