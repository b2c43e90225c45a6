"""Gradient descent written out, with a plain tensor for its weights and no optimizer."""

import torch

weights = torch.randn(2048, 2048, device="cuda", requires_grad=True)
for _ in range(12):
    (torch.randn(512, 2048, device="cuda") @ weights).square().mean().backward()
    with torch.no_grad():
        weights -= 0.1 * weights.grad
    weights.grad = None
