"""Keeps each subgraph's normalised adjacency. The line indexes a tensor, and keeps no view."""

import torch

normalised = {}
for subgraph in range(20):
    adjacency = torch.rand(1200, 1200, device="cuda")
    degree = adjacency.sum(1).rsqrt()
    normalised[subgraph] = torch.mul(adjacency, degree[:, None])
