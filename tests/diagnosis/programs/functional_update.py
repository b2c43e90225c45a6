"""An update outside `no_grad`, so that the weights carry every step's graph and its gradients."""

import torch
from torch import nn
from torch.func import functional_call, grad

with torch.device("cuda"):
    model = nn.Sequential(nn.Linear(1024, 2048), nn.Tanh(), nn.Linear(2048, 10))


def loss(weights, batch):
    return functional_call(model, weights, batch).pow(2).mean()


weights = dict(model.named_parameters())
for _ in range(15):
    gradients = grad(loss)(weights, torch.randn(1024, 1024, device="cuda"))
    weights = {name: weight - 0.01 * gradients[name] for name, weight in weights.items()}
