"""A generator and a discriminator, each with its own optimizer."""

import torch
from torch import nn

generator = nn.Sequential(nn.Linear(128, 2048), nn.ReLU(), nn.Linear(2048, 2048)).cuda()
critic = nn.Sequential(nn.Linear(2048, 2048), nn.LeakyReLU(), nn.Linear(2048, 1)).cuda()
generator_optimizer = torch.optim.Adam(generator.parameters())
critic_optimizer = torch.optim.Adam(critic.parameters())
for _ in range(14):
    real = torch.randn(2048, 2048, device="cuda")
    fake = generator(torch.randn(2048, 128, device="cuda"))
    critic_optimizer.zero_grad()
    (critic(fake.detach()).mean() - critic(real).mean()).backward()
    critic_optimizer.step()
    generator_optimizer.zero_grad()
    (-critic(fake).mean()).backward()
    generator_optimizer.step()
