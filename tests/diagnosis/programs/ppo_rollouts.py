"""PPO collects a rollout, and learns from it for a few epochs.
Healthy: memory climbs through each rollout, and all of it is dropped before the next."""

import torch
from torch import nn
from torch.distributions import Normal

ENVIRONMENTS, FEATURES, HORIZON = 2048, 512, 48
with torch.device("cuda"):
    actor = nn.Sequential(nn.Linear(FEATURES, 1024), nn.Tanh(), nn.Linear(1024, 32))
    critic = nn.Sequential(nn.Linear(FEATURES, 1024), nn.Tanh(), nn.Linear(1024, 1))
    dynamics = torch.randn(32, FEATURES)
optimizer = torch.optim.Adam([*actor.parameters(), *critic.parameters()], lr=3e-4)


def policy(states):
    return Normal(actor(states), 0.5, validate_args=False)


@torch.no_grad()
def collect(state):
    rollout = []
    for _ in range(HORIZON):
        choices = policy(state)
        action = choices.rsample()
        reward = -state.square().mean(1)
        rollout.append((state, action, choices.log_prob(action).sum(1), reward))
        state = state + action @ dynamics
    return state, [torch.cat(column) for column in zip(*rollout)]


def update(states, actions, old_log_probs, returns):
    for _ in range(2):
        for rows in torch.randperm(len(states)).cuda().chunk(6):
            advantage = returns[rows] - critic(states[rows]).squeeze(1)
            log_probs = policy(states[rows]).log_prob(actions[rows]).sum(1)
            ratio = (log_probs - old_log_probs[rows]).exp().clamp(0.8, 1.2)
            loss = advantage.square().mean() - (ratio * advantage.detach()).mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()


state = torch.zeros(ENVIRONMENTS, FEATURES, device="cuda")
for _ in range(5):
    state, experience = collect(state)
    update(*experience)
    del experience
