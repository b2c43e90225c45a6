"""An actor-critic loop logs its critic's mean value after each update.
The fault: the logged tensor has a graph that no backward pass frees."""

import sys

import torch
from torch import nn

with torch.device("cuda"):
    actor = nn.Sequential(nn.Linear(256, 1024), nn.ReLU(), nn.Linear(1024, 16), nn.Tanh())
    critic = nn.Sequential(
        nn.Linear(256 + 16, 1024), nn.ReLU(), nn.Linear(1024, 1024), nn.ReLU(), nn.Linear(1024, 1)
    )
    replay = torch.zeros(100_000, 256 + 16 + 1)
actor_optimizer = torch.optim.Adam(actor.parameters())
critic_optimizer = torch.optim.Adam(critic.parameters())


def value(states, actions):
    return critic(torch.cat([states, actions], dim=1))


def minimize(optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


history = {"mean_value": []}
for step in range(120):
    replay[step * 64 : (step + 1) * 64] = torch.zeros(64, 256 + 16 + 1).cuda()
    rows = torch.randint((step + 1) * 64, (1024,), device="cuda")
    states, actions, returns = replay[rows].split([256, 16, 1], dim=1)
    minimize(critic_optimizer, (value(states, actions) - returns).square().mean())
    minimize(actor_optimizer, -value(states, actor(states)).mean())
    mean_value = value(states, actions).mean()
    if "fixed" in sys.argv:
        mean_value = mean_value.item()
    history["mean_value"].append(mean_value)
