"""Healthy: five folds of a train/val loop, each with a new model; one best copy of the weights is
replaced."""

import copy

import torch
from torch import nn


def fold():
    with torch.device("cuda"):
        net = nn.Sequential(
            nn.Linear(512, 2048), nn.ReLU(), nn.Linear(2048, 2048), nn.ReLU(), nn.Linear(2048, 10)
        )
    optimizer = torch.optim.SGD(net.parameters(), lr=0.1, momentum=0.9)
    for _epoch in range(2):
        for phase in ("train", "val"):
            losses = []
            for _ in range(6):
                with torch.set_grad_enabled(phase == "train"):
                    loss = net(torch.randn(4096, 512, device="cuda")).square().mean()
                if phase == "train":
                    optimizer.zero_grad()
                    loss.backward()
                    optimizer.step()
                losses.append(loss.detach())
    return torch.stack(losses).mean(), copy.deepcopy(net.state_dict())


scores = []
for _ in range(5):
    score, best = fold()
    scores.append(score)
