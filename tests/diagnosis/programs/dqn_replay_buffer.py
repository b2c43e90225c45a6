"""DQN with a target network and a replay buffer on the device.
Healthy: the buffer fills in the first 40% of the run, and then drops its oldest entries."""

import copy
import random
from collections import deque

import torch
from torch import nn

random.seed(0)
with torch.device("cuda"):
    online = nn.Sequential(
        nn.Conv2d(4, 32, 8, 4),
        nn.ReLU(),
        nn.Conv2d(32, 64, 4, 2),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(64 * 9 * 9, 512),
        nn.ReLU(),
        nn.Linear(512, 6),
    )
target = copy.deepcopy(online).requires_grad_(False)
optimizer = torch.optim.Adam(online.parameters(), lr=1e-4)
replay = deque(maxlen=240)
screens = torch.zeros(16, 4, 84, 84, dtype=torch.uint8)


def observe():
    return screens.cuda().float() / 255


def learn():
    states, actions, rewards, following = map(torch.cat, zip(*random.sample(replay, 4)))
    with torch.no_grad():
        wanted = rewards + 0.99 * target(following).amax(1)
    loss = nn.functional.smooth_l1_loss(online(states).gather(1, actions).squeeze(1), wanted)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


state = observe()
for step in range(600):
    with torch.no_grad():
        action = online(state).argmax(1, keepdim=True)
    following = observe()
    replay.append((state, action, torch.ones(16).cuda(), following))
    state = following
    if step >= 50 and step % 4 == 0:
        learn()
    if step % 100 == 0:
        target.load_state_dict(online.state_dict())
